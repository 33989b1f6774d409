package optim

import (
	"math"

	"github.com/stipple-ml/stipple/internal/config"
	"github.com/stipple-ml/stipple/internal/ir/tensor"
)

// LearningRate is the learning rate of the next update. A skipped update does not advance
// a schedule, so applied counts only the others.
func LearningRate(o config.Optimiser, now config.Clock, applied int, plateau Plateau) float64 {
	s, peak, floor := o.Schedule, *o.LR, 0.0
	if s.MinLR != nil {
		floor = min(*s.MinLR, peak)
	}
	t, warmup := float64(applied), now.Updates(*s.Warmup)
	if *s.Name == "restarts" {
		return warmRestarts(s, peak, floor, byCadence(s, now, t), warmup, now.Updates(*s.Period))
	}
	// A warm-up rises with every update whatever the cadence, or its first epoch would have rate 0.
	if t < warmup {
		return peak * t / warmup
	}
	t = byCadence(s, now, t)
	length := now.Updates(config.Interval{Amount: 100, Unit: config.Percent})
	progress := min(max(t-warmup, 0)/max(length-warmup, 1), 1)
	switch *s.Name {
	case "step":
		return peak * math.Pow(*s.Gamma, math.Floor(periods(s, now, t)))
	case "exponential":
		return peak * math.Pow(*s.Gamma, periods(s, now, t))
	case "linear":
		return floor + (peak-floor)*(1-progress)
	case "polynomial":
		return floor + (peak-floor)*math.Pow(1-progress, *s.Power)
	case "cosine":
		return floor + (peak-floor)*halfCosine(progress)
	case "plateau":
		return max(peak*math.Pow(*s.Gamma, float64(plateau.Reductions)), floor)
	}
	return peak
}

// byCadence stops t at the start of the epoch, for a schedule that moves once per epoch.
func byCadence(s *config.Schedule, now config.Clock, t float64) float64 {
	if *s.Cadence == "epoch" {
		_, fraction := math.Modf(now.Epoch)
		return max(float64(now.Step)-math.Round(fraction*float64(now.PerEpoch)), 0)
	}
	return t
}

// periods counts epochs themselves where it can, since their length may have changed on resuming.
func periods(s *config.Schedule, now config.Clock, t float64) float64 {
	if *s.Cadence == "epoch" && s.Period.Unit == config.Epochs {
		return math.Floor(now.Epoch) / s.Period.Amount
	}
	return t / now.Updates(*s.Period)
}

func halfCosine(progress float64) float64 { return (1 + math.Cos(math.Pi*progress)) / 2 }

// warmRestarts is cosine annealing with warm restarts (SGDR), with a warm-up in every cycle. Each cycle's
// decay is mult times as long as the last, and its peak gamma times as high.
func warmRestarts(s *config.Schedule, peak, floor, t, warmup, cycle float64) float64 {
	for cycle = max(cycle, warmup+1); t >= cycle; {
		next := math.Floor((cycle-warmup)**s.Mult) + warmup
		cycles := 1.0
		if next == cycle {
			cycles = math.Floor(t / cycle)
		}
		t -= cycles * cycle
		cycle = next
		peak *= math.Pow(*s.Gamma, cycles)
	}
	if t < warmup {
		return floor + (peak-floor)*t/warmup
	}
	return floor + (peak-floor)*halfCosine((t-warmup)/(cycle-warmup))
}

// Plateau is the state of ReduceLROnPlateau, which lowers the rate when validation stalls.
type Plateau struct {
	Best       *float64 `json:"best"`
	NumBad     int      `json:"stale"`
	Cooldown   int      `json:"cooldown"`
	Reductions int      `json:"cuts"`
}

// Observe takes a fresh validation score, for which higher is better.
func (p *Plateau) Observe(s *config.Schedule, score float64) {
	if *s.Name != "plateau" {
		return
	}
	p.NumBad++
	if tensor.Finite(score) && (p.Best == nil || score > *p.Best+*s.Threshold*math.Abs(*p.Best)) {
		p.Best, p.NumBad = &score, 0
	}
	if p.Cooldown > 0 {
		p.Cooldown, p.NumBad = p.Cooldown-1, 0
	}
	if p.NumBad > *s.Patience {
		p.Reductions, p.Cooldown, p.NumBad = p.Reductions+1, *s.Cooldown, 0
	}
}
