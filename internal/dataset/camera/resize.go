package camera

import (
	"fmt"
	"image"
	"math"

	"github.com/stipple-ml/stipple/internal/base/fault"
)

// A Calibration is intrinsics as they were given, which may be for images of another size.
type Calibration struct {
	Intrinsics
	Size   image.Point // of the images that it was made for, or zero if it does not say
	Source string      // a file or a key, for messages
	// StateSize says how to state a size in the source, with verbs for the width and the height.
	StateSize string
}

// A Warn tells of something that may be a mistake.
type Warn = func(format string, args ...any)

// For gives the intrinsics for images of a size, which is zero if unknown. A calibration that states its size is rescaled.
// One that does not must have its principal point near the middle, since otherwise the images have probably been resized.
func (c Calibration) For(size image.Point, warn Warn) (Intrinsics, error) {
	switch {
	case min(size.X, size.Y) < 1 || c.Size == size:
		return c.Intrinsics, nil
	case min(c.Size.X, c.Size.Y) < 1:
		return c.Intrinsics, c.checkCentre(size, warn)
	}
	x, y := float64(size.X)/float64(c.Size.X), float64(size.Y)/float64(c.Size.Y)
	if rounding := (1 + max(x, 1)) * (1/float64(size.X) + 1/float64(size.Y)) / 2; math.Abs(x/y-1) > rounding {
		return c.Intrinsics, fault.Input("%s is for images of %d×%d, whose proportions differ from %d×%d: "+
			"use the calibration of these images. If they were only stretched, %s",
			c.Source, c.Size.X, c.Size.Y, size.X, size.Y, c.scaled(x, y).advice())
	}
	return c.scaled(x, y), nil
}

func (k Intrinsics) scaled(x, y float64) Intrinsics {
	return Intrinsics{FX: k.FX * x, FY: k.FY * y, CX: (k.CX+0.5)*x - 0.5, CY: (k.CY+0.5)*y - 0.5}
}

func (k Intrinsics) advice() string {
	return fmt.Sprintf("fx, fy, cx and cy are %.5g, %.5g, %.5g and %.5g", k.FX, k.FY, k.CX, k.CY)
}

// checkCentre refuses a principal point that is outside the images or in their corner, or off in both axes as a resize
// leaves it. Real cameras, and stereo rigs after rectification, may be well off in one axis, so that is only a warning.
func (c Calibration) checkCentre(size image.Point, warn Warn) error {
	const suspect, wrong = 1.1, 1.2 // factors of resizing
	width, height := float64(size.X), float64(size.Y)
	x, y := (2*c.CX+1)/width, (2*c.CY+1)/height // how much larger images with that centre would be
	both := func(factor float64) bool { return min(x, y) > factor || max(x, y) < 1/factor }
	outside := min(x, y) <= 0 || max(x, y) >= 2
	// A pixel is allowed for, since conventions differ by half of one.
	if near := math.Abs(x-1)*width <= 2 && math.Abs(y-1)*height <= 2; near ||
		!both(suspect) && max(x, y) <= wrong && min(x, y) >= 1/wrong {
		return nil
	}
	cause := fmt.Sprintf("If they were resized from about %.0f×%.0f, give that size exactly (%s); then %s",
		2*c.CX, 2*c.CY, fmt.Sprintf(c.StateSize, int(math.Round(2*c.CX)), int(math.Round(2*c.CY))),
		c.scaled(width/(2*c.CX), height/(2*c.CY)).advice())
	if min(c.CX, c.CY) <= 1 {
		cause = fmt.Sprintf("The middle is (%v, %v): cx and cy are in pixels from the top left corner, not fractions of the size",
			(width-1)/2, (height-1)/2)
	}
	message := fmt.Sprintf("%s has its principal point at (%.5g, %.5g), far from the middle of images of %d×%d. %s. "+
		"If it is right, as for an off-centre crop, give their own size (%s)",
		c.Source, c.CX, c.CY, size.X, size.Y, cause, fmt.Sprintf(c.StateSize, size.X, size.Y))
	if outside || both(wrong) {
		return fault.Input("%s", message)
	}
	warn("%s", message)
	return nil
}
