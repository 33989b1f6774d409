// Package colour changes the colours of [pixels, 3] values in place.
package colour

import (
	"math"
	"slices"
)

// Luma is the grey of a pixel, by ITU-R BT.601.
func Luma(rgb []float32) float32 { return rgb[1] + 0.299*(rgb[0]-rgb[1]) + 0.114*(rgb[2]-rgb[1]) }

// Saturate multiplies each pixel's distance from its grey.
func Saturate(values []float32, factor float64) {
	for rgb := range slices.Chunk(values, 3) {
		grey := Luma(rgb)
		for c, v := range rgb {
			rgb[c] = grey + float32(factor)*(v-grey)
		}
	}
}

// TurnHue adds some turns to the hue of HSV.
func TurnHue(values []float32, turns float64) {
	shift := float32(6 * (turns - math.Floor(turns)))
	for rgb := range slices.Chunk(values, 3) {
		top := 0
		for c := 1; c < 3; c++ {
			if rgb[c] > rgb[top] {
				top = c
			}
		}
		high, next, last := rgb[top], rgb[(top+1)%3], rgb[(top+2)%3]
		chroma := high - min(next, last)
		if chroma == 0 {
			continue
		}
		hue := float32(2*top) + (next-last)/chroma + shift // in sixths
		for c := range rgb {
			k := hue + float32(11-2*c)
			k -= float32(int(k/6) * 6)
			rgb[c] = high - chroma*max(min(k, 4-k, 1), 0)
		}
	}
}

// Gamma raises values to a power, on a scale from black to white. They may have any number of channels.
func Gamma(values []float32, black, white float32, power float64) {
	const steps = 1024 // a table is many times faster than a power for each value
	var curve [steps + 2]float32
	for i := range curve {
		curve[i] = black + (white-black)*float32(math.Pow(float64(i)/steps, power))
	}
	for i := 0; white > black && i < len(values); i++ {
		at := min(max((values[i]-black)/(white-black), 0), 1) * steps
		values[i] = curve[int(at)] + (at-float32(int(at)))*(curve[int(at)+1]-curve[int(at)])
	}
}
