package optim

import (
	"math"
	"testing"

	"github.com/stipple-ml/stipple/internal/config"
	"github.com/stipple-ml/stipple/internal/testutil/golden"
	"github.com/stipple-ml/stipple/internal/testutil/testenv"
)

func withSchedule(schedule string) config.Optimiser {
	return testenv.Must(config.Parse("test", "optim: {lr: 1, schedule: {"+schedule+"}}")).Optim.Optimiser
}

// rates follows a run with 4 updates to an epoch.
func rates(schedule string, length int, losses []float64) (all []float64) {
	o := withSchedule(schedule)
	var plateau Plateau
	for step := range length {
		all = append(all, LearningRate(o, config.Clock{Step: step, Epoch: float64(step) / 4, PerEpoch: 4, Length: length}, step, plateau))
		if step < len(losses) {
			plateau.Observe(o.Schedule, -losses[step])
		}
	}
	return all
}

func TestSchedulesMatchPyTorch(t *testing.T) {
	for _, c := range golden.Cases[struct {
		Schedule        string
		Scalars, Losses []float64
	}](t, "testdata/schedules.json") {
		golden.Close(t, c.Schedule, rates(c.Schedule, len(c.Scalars), c.Losses), c.Scalars, 1e-12)
	}
}

func TestRestartsWarmUpAgain(t *testing.T) {
	want := []float64{0, 0.5, 1, 0.8536, 0.5, 0.1464, 0, 0.25, 0.5, 0.4810, 0.4268, 0.3457, 0.25, 0.1543, 0.0732, 0.0190, 0}
	for _, lengths := range []string{"period: 6, warmup: 2", "period: 1.6epochs, warmup: 0.5epochs"} {
		golden.Close(t, lengths, rates("name: restarts, mult: 2, gamma: 0.5, "+lengths, len(want), nil), want, 5e-5)
	}
}

func TestScheduleFollowsTimeWhenThatIsTheLength(t *testing.T) {
	o := withSchedule("name: linear, warmup: 10%")
	for seconds, want := range map[float64]float64{0: 0, 5: 0.5, 10: 1, 55: 0.5, 100: 0} {
		step := int(7 * seconds)
		if got := LearningRate(o, config.Clock{Step: step, Seconds: seconds, PerEpoch: 1, MaxTime: 100}, step, Plateau{}); !(math.Abs(got-want) < 1e-9) {
			t.Errorf("after %v of 100 seconds the rate is %v, want %v", seconds, got, want)
		}
	}
}

func TestPlateauTakesNoNaNForABest(t *testing.T) {
	got := rates("name: plateau, patience: 1, gamma: 0.5", 5, []float64{math.NaN(), 3, 2, 1})
	golden.Close(t, "rates", got, []float64{1, 1, 1, 1, 1}, 0)
}

func TestPatterns(t *testing.T) {
	for pattern, want := range map[string]bool{
		"encoder": true, "encoder.1": true, "*.bias": true, "*.norm*": true, "encoder.1.norm2.bias": true,
		"enc": false, "encoder.10": false, "norm2": false, "*.weight": false, "[": false,
	} {
		if Matches(pattern, "encoder.1.norm2.bias") != want {
			t.Errorf("%q should give %v", pattern, want)
		}
	}
}

func TestEpochCadenceSurvivesANewBatchSize(t *testing.T) {
	// 20 epochs of one update each, and now half-way through one of 8.
	now := config.Clock{Step: 24, Epoch: 20.5, PerEpoch: 8, Length: 80}
	got := []float64{LearningRate(withSchedule("name: linear, warmup: 0, cadence: epoch"), now, 24, Plateau{}), LearningRate(withSchedule("name: exponential"), now, 24, Plateau{})}
	golden.Close(t, "rates", got, []float64{0.75, math.Pow(0.95, 20)}, 1e-12)
}
