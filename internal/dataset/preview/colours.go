package preview

import (
	"image"
	"image/color"
	"math"
	"slices"
	"sync"

	"github.com/stipple-ml/stipple/data"
	"github.com/stipple-ml/stipple/internal/ir/tensor"
)

// paint colours each pixel of a field, at the field's size. One with a value that is not finite is black.
func paint(f data.Field, colour func(pixel []float32) color.RGBA) *image.RGBA {
	v, channels := newView(f), f.Channels()
	im := image.NewRGBA(image.Rect(0, 0, v.width, v.height))
	for i := range v.height * v.width {
		c := color.RGBA{A: 255}
		if pixel := f.Values[i*channels:][:channels]; tensor.Finite(pixel...) {
			c = colour(pixel)
		}
		im.SetRGBA(i%v.width, i/v.width, c)
	}
	return im
}

// Dilated spreads the known pixels of a sparse field, such as lidar gives, so that they can be seen.
func Dilated(f data.Field) data.Field {
	v, n := newView(f), f.Channels()
	var known []int
	for i := range v.height * v.width {
		if tensor.Finite(f.Values[i*n:][:n]...) {
			known = append(known, i)
		}
	}
	if 4*len(known) > v.height*v.width {
		return f
	}
	f.Values = slices.Clone(f.Values)
	for _, i := range known {
		for y := max(i/v.width-1, 0); y < min(i/v.width+2, v.height); y++ {
			for x := max(i%v.width-1, 0); x < min(i%v.width+2, v.width); x++ {
				if pixel := f.Values[(y*v.width+x)*n:][:n]; !tensor.Finite(pixel...) {
					copy(pixel, f.Values[i*n:])
				}
			}
		}
	}
	return f
}

// Panel resizes an image to the size that a [Photo] of the same field has.
func Panel(im *image.RGBA) *image.RGBA {
	v := newView(data.Field{Shape: []int{im.Rect.Dy(), im.Rect.Dx(), 1}})
	out := image.NewRGBA(v.bounds())
	for y := range out.Rect.Dy() {
		for x := range out.Rect.Dx() {
			out.SetRGBA(x, y, im.RGBAAt(int(float64(x)/v.scale), int(float64(y)/v.scale)))
		}
	}
	return out
}

// Range is the 0.5th and 99.5th percentiles of a field's finite values or, with two channels, of their magnitudes.
func Range(f data.Field) (low, high float64) {
	const samples, clipped = 1 << 16, 0.005
	var values []float64
	for pixel := range slices.Chunk(f.Values, f.Channels()*(len(f.Values)/samples|1)) {
		v := float64(pixel[0])
		if f.Channels() == 2 {
			v = math.Hypot(v, float64(pixel[1]))
		}
		if tensor.Finite(v) {
			values = append(values, v)
		}
	}
	if values == nil {
		return 0, 0
	}
	slices.Sort(values)
	margin := int(clipped * float64(len(values)))
	return values[margin], values[len(values)-1-margin]
}

// Flow shows [height, width, 2] with the Middlebury colour wheel: hue is direction, and saturation is magnitude, which
// is full from the given length on.
func Flow(f data.Field, longest float64) *image.RGBA {
	return paint(f, func(pixel []float32) color.RGBA {
		u, v := float64(pixel[0]), float64(pixel[1])
		place := float64(len(colourWheel)-1) * (math.Atan2(-v, -u)/math.Pi + 1) / 2
		hue := mix(colourWheel[int(place)], colourWheel[(int(place)+1)%len(colourWheel)], place-math.Floor(place))
		return mix(color.RGBA{255, 255, 255, 255}, hue, min(math.Hypot(u, v)/max(longest, 1e-12), 1))
	})
}

// colourWheel has more steps between the hues that the eye tells apart best.
var colourWheel = func() (hues []color.RGBA) {
	corners := []color.RGBA{{R: 255}, {R: 255, G: 255}, {G: 255}, {G: 255, B: 255}, {B: 255}, {R: 255, B: 255}, {R: 255}}
	for corner, steps := range []int{15, 6, 4, 11, 13, 6} {
		for step := range steps {
			hues = append(hues, mix(corners[corner], corners[corner+1], float64(step)/float64(steps)))
		}
	}
	return hues
}()

// Colourmap shows [height, width, 1] from dark blue at low to pale yellow at high, which may be the smaller.
func Colourmap(f data.Field, low, high float64) *image.RGBA {
	shades := colourmapShades()
	return paint(f, func(pixel []float32) color.RGBA {
		fraction := 0.5
		if low != high {
			fraction = min(max((float64(pixel[0])-low)/(high-low), 0), 1)
		}
		return shades[int(fraction*float64(len(shades)-1)+0.5)]
	})
}

// colourmapShades is a perceptually uniform colour map: a spiral in Oklab whose lightness rises evenly, so equal steps look
// equal, and it reads the same in grey.
var colourmapShades = sync.OnceValue(func() (shades [256]color.RGBA) {
	for i := range shades {
		t := float64(i) / 255
		sin, cos := math.Sincos((270 + 200*t) * math.Pi / 180)
		chroma := 0.1 + 0.065*math.Sin(math.Pi*t)
		shades[i] = fromOklab(0.25+0.71*t, chroma*cos, chroma*sin)
	}
	return shades
})

// fromOklab has the constants of Björn Ottosson's definition.
func fromOklab(lightness, a, b float64) color.RGBA {
	cube := func(x float64) float64 { return x * x * x }
	long := cube(lightness + 0.3963377774*a + 0.2158037573*b)
	medium := cube(lightness - 0.1055613458*a - 0.0638541728*b)
	short := cube(lightness - 0.0894841775*a - 1.2914855480*b)
	encode := func(linear float64) uint8 {
		linear = min(max(linear, 0), 1)
		if linear < 0.0031308 {
			return uint8(255*12.92*linear + 0.5)
		}
		return uint8(255*(1.055*math.Pow(linear, 1/2.4)-0.055) + 0.5)
	}
	return color.RGBA{
		encode(4.0767416621*long - 3.3077115913*medium + 0.2309699292*short),
		encode(-1.2684380046*long + 2.6097574011*medium - 0.3413193965*short),
		encode(-0.0041960863*long - 0.7034186147*medium + 1.7076147010*short),
		255,
	}
}

// Scales gives the colours of [Colourmap] and of [Flow]'s wheel, for a page that paints with them itself.
func Scales() (colourmap, wheel []color.RGBA) {
	shades := colourmapShades()
	return shades[:], colourWheel
}
