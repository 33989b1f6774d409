package train

// A LossScale is dynamic loss scaling, as in PyTorch's GradScaler, which keeps fp16 gradients in range. It
// halves when they overflow, and doubles after growthInterval updates in which they do not.
type LossScale struct {
	Scale         float64 `json:"scale"`
	GrowthTracker int     `json:"good"`
}

const (
	initScale, maxScale = 1 << 16, 1 << 24
	growthInterval      = 2000
)

func (s *LossScale) value() float64 {
	if s.Scale == 0 {
		s.Scale = initScale
	}
	return s.Scale
}

// UpdateScale is GradScaler.update, called once for each update whose results are in. It reports
// whether the scale is what made the update fail, which is then no fault.
func (u *Update) UpdateScale(s *LossScale) (overflowed bool) {
	switch {
	case !u.scaled:
	case u.Applied():
		s.GrowthTracker++
		if s.GrowthTracker == growthInterval {
			*s = LossScale{Scale: min(2*s.Scale, maxScale)}
		}
	case u.stepOutputs[forwardOutput].Values[0] != 0 && s.Scale > 1:
		*s, overflowed = LossScale{Scale: s.Scale / 2}, true
	}
	return overflowed
}
