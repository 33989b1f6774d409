package imageio

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strconv"
)

// The photometric interpretations.
const whiteIsZero, blackIsZero, rgb, paletted, yCbCr = 0, 1, 2, 3, 6

// A pageFormat is what the pages of one stack have in common.
type pageFormat struct{ width, height, samples, bits, format, photometric int }

func (p page) pageFormat() pageFormat {
	return pageFormat{
		p.number(tagWidth, 0), p.number(tagHeight, 0), p.number(tagSamplesPerPixel, 1),
		p.number(tagBitsPerSample, 1), p.number(tagSampleFormat, 1), p.number(tagPhotometric, blackIsZero),
	}
}

func (p page) like(other page) bool {
	const thumbnail = 1
	return p.pageFormat() == other.pageFormat() && p.number(tagNewSubfileType, 0)&thumbnail == other.number(tagNewSubfileType, 0)&thumbnail
}

func (p page) valueType() (Type, error) {
	f := p.pageFormat()
	t := Type{map[int]byte{1: 'u', 2: 'i', 3: 'f', 4: 'u'}[f.format], (f.bits + 7) / 8}
	if compression := p.number(tagCompression, 1); compression >= 33003 && compression <= 33005 || compression == 34712 {
		return t, errors.New("its JPEG 2000 compression is not supported: save it with JPEG, LZW or Deflate")
	}
	if f.photometric > paletted && (f.photometric != yCbCr || p.number(tagCompression, 1) != jpegCompression) {
		return t, fmt.Errorf("its colour space %d is not grey, RGB or a palette", f.photometric)
	}
	if f.bits%8 != 0 && (t.Kind != 'u' || f.bits > 16) {
		return t, fmt.Errorf("samples of %d bits are not supported", f.bits)
	}
	return t, nil
}

// tiffMagic starts a classic TIFF or a BigTIFF, in either byte order.
var tiffMagic = []string{"II*\x00", "MM\x00*", "II+\x00", "MM\x00+"}

// decodeTIFF reads the pages that are like the first. Several make a volume, unless
// ImageJ or OME describes them as channels.
func decodeTIFF(content []byte) (*Array, error) {
	pages, err := tiffPages(content)
	if err != nil || len(pages) == 0 {
		return nil, cmp.Or(err, errors.New("it has no page"))
	}
	first, f := pages[0], pages[0].pageFormat()
	t, err := first.valueType()
	if err != nil {
		return nil, err
	}
	notes := tiffNotes(pages)
	pages = slices.DeleteFunc(pages, func(p page) bool { return !p.like(first) })
	channels, err := describedChannels(string(first.tags[tagDescription].bytes), len(pages), f.samples)
	if err != nil {
		return nil, err
	}
	a, err := newArray("tiff", t, first.order, len(pages)/channels, f.height, f.width, channels*f.samples)
	if err != nil {
		return nil, err
	}
	a.Notes = notes
	if channels > 1 {
		a.strides = []int{a.strides[0], f.width, 1, f.height * f.width}
	}
	if a.Shape[0] == 1 {
		a.Shape, a.strides = a.Shape[1:], a.strides[1:]
	}
	if err := a.applyPhotometric(first); err != nil {
		return nil, err
	}
	a.data = make([]byte, a.Len()*t.Bytes)
	for i, p := range pages {
		m, err := p.blockLayout(inMemory(content), t.Bytes)
		if err == nil {
			err = m.assemble(a.data[i*len(a.data)/len(pages):], m.bounds, m.read)
		}
		if err != nil {
			return nil, fmt.Errorf("page %d: %w", i+1, err)
		}
	}
	return a, nil
}

var (
	describedCount   = regexp.MustCompile(`(?s)^ImageJ=.*\nchannels=(\d+)|<OME.*? SizeC="(\d+)"`)
	describedPages   = regexp.MustCompile(`(?s)^ImageJ=.*\nimages=(\d+)`)
	channelsNotFirst = regexp.MustCompile(`DimensionOrder="XY[ZT]`)
	describedFrames  = regexp.MustCompile(`(?s)^ImageJ=.*\nframes=([2-9]|\d\d)|<OME.*? SizeT="([2-9]|\d\d)`)
)

// tiffNotes tells of what a file says and decoding does not heed.
func tiffNotes(pages []page) (notes []string) {
	first := pages[0]
	if first.number(tagOrientation, 1) > 1 {
		notes = append(notes, "these are read as stored, and not turned by their TIFF orientation tag")
	}
	if describedFrames.Match(first.tags[tagDescription].bytes) {
		notes = append(notes, "these have time points, which are read as slices")
	}
	if slices.ContainsFunc(pages, func(p page) bool {
		f, full := p.pageFormat(), first.pageFormat()
		return !p.like(first) && f.width >= full.width && f.height >= full.height // so no thumbnail or pyramid level
	}) {
		notes = append(notes, "these have pages of another size or type than their first, which are left out")
	}
	return notes
}

// describedChannels is how many pages in a row make one slice.
func describedChannels(description string, pages, samples int) (int, error) {
	if m := describedPages.FindStringSubmatch(description); m != nil && m[1] != strconv.Itoa(pages) {
		return 0, fmt.Errorf("it lists %d of its %s images", pages, m[1])
	}
	m := describedCount.FindStringSubmatch(description)
	if m == nil || samples > 1 {
		return 1, nil
	}
	channels, _ := strconv.Atoi(m[1] + m[2])
	if channels < 1 || pages%channels != 0 || channels > 1 && channels < pages && channelsNotFirst.MatchString(description) {
		return 0, fmt.Errorf("its %d pages are not slices of %s channels each", pages, m[1]+m[2])
	}
	return channels, nil
}

// applyPhotometric records what a page's samples mean.
func (a *Array) applyPhotometric(p page) error {
	f := p.pageFormat()
	if a.Type.Kind == 'u' && f.bits <= 16 {
		a.white = float64(int(1)<<f.bits - 1)
	}
	const unspecified = 0
	extras := p.count(tagExtraSamples)
	a.alpha = f.samples > 1 && extras > 0 && p.item(tagExtraSamples, extras-1) != unspecified
	// tifffile, whose description starts with the shape, tags any four channels RGBA unless told otherwise.
	a.trustedAlpha = f.bits == 8 && p.number(tagPlanarConfig, 1) == 1 && !bytes.HasPrefix(p.tags[tagDescription].bytes, []byte(`{"shape"`))
	a.taggedRGB = f.photometric == rgb || f.photometric == yCbCr
	a.inverted, a.lossy = f.photometric == whiteIsZero, p.number(tagCompression, 1) == jpegCompression
	if f.photometric == paletted {
		colours := p.count(tagColourMap) / 3
		if colours == 0 || a.Type.Kind != 'u' || f.bits > 16 || f.samples > 1 {
			return errors.New("its palette is malformed")
		}
		if a.Shape[len(a.Shape)-1] > 1 { // ImageJ's colours for showing a channel
			return nil
		}
		for i := range colours {
			at := func(channel int) float32 { return float32(p.item(tagColourMap, channel*colours+i)) }
			a.palette = append(a.palette, [3]float32{at(0), at(1), at(2)})
		}
		a.white = 65535
	}
	return nil
}
