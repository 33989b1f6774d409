package kernel

// DepthwiseTile is how many neighbouring pixels the depthwise kernels hold in registers.
const DepthwiseTile = 8

// DepthwiseWidths lists how many neighbouring taps a depthwise kernel can take at once, the most first.
// Those taps share each pixel that is loaded.
var DepthwiseWidths = [...]int{7, 5, 3, 1}

// A Depthwise is one line of pixels of a depthwise convolution. Its taps come in runs of Width. For tap k of run r,
// pixel p and channel c, it relates these three:
//
//	X[r.X + (p+k)·XStep + c]    Weights[r.Weights + k·Channels + c]    Y[p·YStep + c]
type Depthwise struct {
	X, Y, Weights []float32
	Runs          []TapRun
	Width         int // one of [DepthwiseWidths]
	Pixels        int // a multiple of [DepthwiseTile]
	Channels      int // a multiple of 16
	XStep, YStep  int
	Ahead         []float32 // what the caller will read next, which is prefetched a little at a time; it may be empty
}

// A TapRun is where some neighbouring taps start.
type TapRun struct{ X, Weights int }

type depthwiseFunc func(x, y, weights, ahead *float32, runs *int, count, tiles, channels, xStep, yStep, weightStep, aheadStep int)

// DepthwiseConv sets each Y to the sum of X·Weights over the taps, in order. That starts from a bias, which is the first
// Channels of Weights.
func (s *Set) DepthwiseConv(d *Depthwise) {
	if s.vectorised() && len(d.Runs) > 0 {
		d.run(s.lanes, s.depthwise[d.Width])
		return
	}
	for p := range d.Pixels {
		copy(d.Y[p*d.YStep:][:d.Channels], d.Weights)
	}
	d.each(func(x, y, weights []float32) {
		for c := range y {
			y[c] += x[c] * weights[c]
		}
	})
}

// DepthwiseGradWeight adds to each of the Weights the sum of X·Y over the pixels.
func (s *Set) DepthwiseGradWeight(d *Depthwise) {
	if s.vectorised() && len(d.Runs) > 0 {
		d.run(s.lanes, s.depthwiseGrad[d.Width])
		return
	}
	d.each(func(x, y, weights []float32) {
		for c := range weights {
			weights[c] += x[c] * y[c]
		}
	})
}

func (d *Depthwise) run(lanes int, f depthwiseFunc) {
	_ = d.Y[(d.Pixels-1)*d.YStep+d.Channels-1]
	for _, r := range d.Runs {
		_, _ = d.X[r.X:][(d.Pixels+d.Width-2)*d.XStep+d.Channels-1], d.Weights[r.Weights:][d.Width*d.Channels-1]
	}
	const prefetches, lineBytes = 3, 64 // the first for each run of each tile
	tiles, ahead := d.Pixels/DepthwiseTile, &d.X[0]
	if len(d.Ahead) > 0 {
		ahead = &d.Ahead[0]
	}
	aheadStep := min(len(d.Ahead)*floatBytes*lanes/(prefetches*len(d.Runs)*tiles*d.Channels), lineBytes)
	f(&d.X[0], &d.Y[0], &d.Weights[0], ahead, &d.Runs[0].X, len(d.Runs), tiles, d.Channels,
		d.XStep*floatBytes, d.YStep*floatBytes, d.Channels*floatBytes, aheadStep)
}

// each visits the channels of every pair of a tap and a pixel.
func (d *Depthwise) each(visit func(x, y, weights []float32)) {
	for _, r := range d.Runs {
		for k := range d.Width {
			for p := range d.Pixels {
				visit(d.X[r.X+(p+k)*d.XStep:][:d.Channels], d.Y[p*d.YStep:][:d.Channels], d.Weights[r.Weights+k*d.Channels:][:d.Channels])
			}
		}
	}
}
