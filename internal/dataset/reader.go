package dataset

import (
	"sync"

	"github.com/stipple-ml/stipple/data"
	"github.com/stipple-ml/stipple/internal/config"
)

// A Reader makes samples as a model expects them. It keeps those that it reads
// first, until its cache is full: with shuffling, evicting would gain nothing.
type Reader struct {
	settings *config.Data
	schema   Schema

	mu    sync.Mutex
	cache map[*Entry]data.Sample
	room  int64 // bytes
}

// NewReader takes settings that are complete.
func NewReader(settings *config.Data, schema Schema, cacheMB int) *Reader {
	return &Reader{settings: settings, schema: schema, cache: map[*Entry]data.Sample{}, room: int64(cacheMB) << 20}
}

// Dataset presents entries on their own grids.
func (r *Reader) Dataset(entries []*Entry) data.Dataset { return files{r, entries, nil} }

// Training presents entries at data.size or data.spacing. If any has weights, all get some.
func (r *Reader) Training(entries []*Entry) data.Dataset {
	weighted := AnyHas(entries, Weights.Name)
	return files{r, entries, func(s data.Sample) data.Sample {
		delete(s.Fields, Subpixels)
		if r.settings.Size != nil {
			s = data.Resize(s, r.settings.Size)
		} else {
			s = data.Resize(s, r.settings.Respaced(s.Space(), s.Spacing))
		}
		if _, has := s.Fields[Weights.Name]; weighted && !has {
			s.Fields[Weights.Name] = Filled(data.Weights, s.Space(), 1)
		}
		return s
	}}
}

type files struct {
	*Reader
	entries []*Entry
	prepare func(data.Sample) data.Sample
}

func (f files) Len() int { return len(f.entries) }

func (f files) Sample(i int) (data.Sample, error) {
	e := f.entries[i]
	f.mu.Lock()
	s, cached := f.cache[e]
	f.mu.Unlock()
	if cached {
		return s, nil
	}
	c, err := f.schema.Open(e, f.settings)
	if err != nil {
		return s, err
	}
	s = c.Sample()
	if f.prepare != nil {
		s = f.prepare(s)
	}
	var size int64
	for _, field := range s.Fields {
		size += 4 * int64(len(field.Values))
	}
	f.mu.Lock()
	defer f.mu.Unlock()
	if _, cached := f.cache[e]; !cached && size <= f.room {
		f.cache[e], f.room = s, f.room-size
	}
	return s, nil
}
