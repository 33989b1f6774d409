package config

import (
	"errors"
	"math"
	"regexp"
	"strconv"
	"time"
)

// A Unit is what an [Interval] counts.
type Unit uint8

// The units.
const (
	Updates Unit = iota
	Epochs
	Seconds
	Percent // of the run's length
)

// An Interval is a length of training: 100, 2epochs, 10m or 5%.
type Interval struct {
	Amount float64
	Unit   Unit
}

var intervalPattern = regexp.MustCompile(`^([0-9.]+(?:e[-+]?[0-9]+)?) *(steps?|updates?|epochs?|%)?$`)

// UnmarshalText parses an interval.
func (i *Interval) UnmarshalText(text []byte) error {
	if match := intervalPattern.FindStringSubmatch(string(text)); match != nil {
		amount, err := strconv.ParseFloat(match[1], 64)
		unit := map[string]Unit{"epoch": Epochs, "epochs": Epochs, "%": Percent}[match[2]]
		if err == nil && amount <= 1e12 && (unit != Updates || amount == math.Floor(amount)) {
			*i = Interval{amount, unit}
			return nil
		}
	} else if d, err := time.ParseDuration(string(text)); err == nil && d >= 0 {
		*i = Interval{d.Seconds(), Seconds}
		return nil
	}
	return errors.New("a whole number of updates, or a length such as 2epochs, 10m or 5%")
}

func (i Interval) String() string {
	if i.Unit == Seconds {
		return time.Duration(math.Round(i.Amount * 1e9)).String()
	}
	return strconv.FormatFloat(i.Amount, 'f', -1, 64) + map[Unit]string{Epochs: "epochs", Percent: "%"}[i.Unit]
}

// A Clock is a moment of a run in every unit, with the run's dimensions.
type Clock struct {
	Step    int     // updates made
	Epoch   float64 // passes made, with their fraction
	Seconds float64

	PerEpoch int     // updates
	Length   int     // updates, or 0 when only time limits the run
	MaxTime  float64 // seconds, or 0
}

// epsilon forgives the rounding in products such as 0.3 epochs × 10.
const epsilon = 1e-9

// Updates converts an interval to updates. Time is converted at the pace so far.
func (c Clock) Updates(i Interval) float64 {
	i = c.resolve(i)
	switch {
	case i.Amount == 0 || i.Unit == Updates:
		return i.Amount
	case i.Unit == Epochs:
		return max(math.Floor(i.Amount*float64(c.PerEpoch)+epsilon), 1)
	case c.Step == 0 || c.Seconds == 0:
		return math.MaxFloat32 * min(i.Amount*epsilon, 1) // far off, and in proportion
	}
	return i.Amount * float64(c.Step) / c.Seconds
}

// Reached reports whether the run has lasted for i.
func (c Clock) Reached(i Interval) bool { return i.Amount == 0 || c.count(i) >= 1 }

// Due reports whether a multiple of i has passed since an earlier moment. Zero is never due.
func (c Clock) Due(i Interval, since Clock) bool { return i.Amount > 0 && c.count(i) > since.count(i) }

func (c Clock) count(i Interval) float64 {
	i = c.resolve(i)
	passed := [...]float64{Updates: float64(c.Step), Epochs: c.Epoch, Seconds: c.Seconds}[i.Unit]
	return math.Floor(passed/i.Amount + epsilon/100)
}

// resolve turns a percentage into the unit of the run's length.
func (c Clock) resolve(i Interval) Interval {
	switch {
	case i.Unit != Percent || i.Amount == 0:
		return i
	case c.Length == 0:
		return Interval{i.Amount / 100 * c.MaxTime, Seconds}
	}
	return Interval{max(math.Round(i.Amount/100*float64(c.Length)), 1), Updates}
}
