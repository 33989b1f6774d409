package train

// A LossScale keeps fp16 gradients away from both ends of their range. It halves
// when they overflow, and doubles after a long run of updates in which they do not.
type LossScale struct {
	Scale         float64 `json:"scale"`
	GrowthTracker int     `json:"good"`
}

const (
	firstScale, largestScale = 1 << 16, 1 << 24
	updatesToGrow            = 2000
)

func (s *LossScale) value() float64 {
	if s.Scale == 0 {
		s.Scale = firstScale
	}
	return s.Scale
}

// UpdateScale moves the loss scale, once for each update whose results are in. It reports
// whether the scale is what made the update fail, which is then no fault.
func (u *Update) UpdateScale(s *LossScale) (overflowed bool) {
	switch {
	case !u.scaled:
	case u.Applied():
		s.GrowthTracker++
		if s.GrowthTracker == updatesToGrow {
			*s = LossScale{Scale: min(2*s.Scale, largestScale)}
		}
	case u.verdict[forwardOutput].Values[0] != 0 && s.Scale > 1:
		*s, overflowed = LossScale{Scale: s.Scale / 2}, true
	}
	return overflowed
}
