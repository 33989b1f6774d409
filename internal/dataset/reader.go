package dataset

import (
	"math"
	"sync"

	"github.com/stipple-ml/stipple/data"
	"github.com/stipple-ml/stipple/internal/config"
	"github.com/stipple-ml/stipple/internal/imageio"
)

// A Reader makes samples as a model expects them. It keeps those that it reads
// first, until its cache is full: with shuffling, evicting would gain nothing.
type Reader struct {
	settings *config.Data
	fields   []Field

	mu    sync.Mutex
	cache map[*Entry]data.Sample
	room  int64 // bytes
}

// NewReader takes settings that [Infer] has completed.
func NewReader(settings *config.Data, fields []Field, cacheMB int) *Reader {
	return &Reader{settings: settings, fields: fields, cache: map[*Entry]data.Sample{}, room: int64(cacheMB) << 20}
}

// Read returns a sample with as many fields as the entry has files.
func (r *Reader) Read(e *Entry) (data.Sample, error) {
	r.mu.Lock()
	s, cached := r.cache[e]
	r.mu.Unlock()
	if cached {
		return s, nil
	}
	rasters, err := e.decode(r.fields, func(imageio.File) {})
	if err != nil {
		return s, err
	}
	s = data.Sample{ID: e.ID, Fields: map[string]data.Field{}}
	var size int64
	for i, raster := range rasters {
		convert := r.image
		if r.fields[i].Kind == data.Labels {
			convert = r.labels
		}
		if err := convert(raster, e.Files[i]); err != nil {
			return s, err
		}
		s.Fields[r.fields[i].Name] = data.Field{Kind: r.fields[i].Kind, Shape: raster.Shape, Values: raster.Values}
		size += 4 * int64(len(raster.Values))
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	if size <= r.room {
		r.cache[e], r.room = s, r.room-size
	}
	return s, nil
}

func (r *Reader) labels(raster *imageio.Raster, path string) error {
	value, class := float32(-1), 0
	for i, v := range raster.Values {
		if v != value {
			if value, class = v, classOf(r.settings, int(v)); class >= len(r.settings.Classes) {
				return outOfRange(r.settings, path, int(v))
			}
		}
		raster.Values[i] = float32(class)
	}
	return nil
}

func (r *Reader) image(raster *imageio.Raster, path string) error {
	has, wanted := raster.Shape[2], *r.settings.Channels
	if err := checkChannels(r.settings, path, has); err != nil {
		return err
	}
	if has != wanted {
		raster.Shape[2], raster.Values = wanted, greyOrColour(raster.Values, has)
	}
	for channel := range wanted {
		values := raster.Values[channel:]
		centre, spread := 0.0, 255.0
		if r.settings.Normalize == "zscore" {
			centre, spread = moments(values, wanted)
		}
		for i := 0; i < len(values); i += wanted {
			values[i] = float32((float64(values[i]) - centre) / spread)
		}
	}
	return nil
}

// greyOrColour repeats grey as RGB, or takes the luma of RGB by ITU-R BT.601.
func greyOrColour(values []float32, channels int) (out []float32) {
	for i := 0; i < len(values); i += channels {
		if v := values[i:]; channels == 1 {
			out = append(out, v[0], v[0], v[0])
		} else {
			out = append(out, v[1]+0.299*(v[0]-v[1])+0.114*(v[2]-v[1]))
		}
	}
	return out
}

// moments returns the mean and standard deviation of every stride-th value; 1 for a constant's deviation.
func moments(values []float32, stride int) (mean, deviation float64) {
	var n, sum, squares float64
	for i := 0; i < len(values); i += stride {
		d := float64(values[i]) - float64(values[0])
		n, sum, squares = n+1, sum+d, squares+d*d
	}
	if deviation = math.Sqrt(max(squares/n-sum/n*sum/n, 0)); deviation == 0 {
		deviation = 1
	}
	return float64(values[0]) + sum/n, deviation
}

// Dataset presents entries as a [data.Dataset].
func (r *Reader) Dataset(entries []*Entry) data.Dataset { return files{r, entries} }

type files struct {
	reader  *Reader
	entries []*Entry
}

func (f files) Len() int                          { return len(f.entries) }
func (f files) Sample(i int) (data.Sample, error) { return f.reader.Read(f.entries[i]) }
