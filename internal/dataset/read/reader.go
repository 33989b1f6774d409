package read

import (
	"sync"

	"github.com/stipple-ml/stipple/data"
	"github.com/stipple-ml/stipple/internal/config"
	"github.com/stipple-ml/stipple/internal/dataset"
)

// A Reader makes samples as a model expects them. It keeps those that it reads
// first, until its cache is full: with shuffling, evicting would gain nothing.
type Reader struct {
	settings *config.Data
	schema   dataset.Schema

	mu    sync.Mutex
	cache map[*dataset.Entry]data.Sample
	free  int64 // bytes

	watch
}

// NewReader takes settings that are complete.
func NewReader(settings *config.Data, schema dataset.Schema, cacheMB int) *Reader {
	return &Reader{settings: settings, schema: schema, cache: map[*dataset.Entry]data.Sample{}, free: int64(cacheMB) << 20}
}

// Dataset presents entries on their own grids.
func (r *Reader) Dataset(entries []*dataset.Entry) data.Dataset { return entryDataset{r, entries, nil} }

// Training presents entries at data.size or data.spacing. If any has weights, all get some.
func (r *Reader) Training(entries []*dataset.Entry) data.Dataset {
	weighted := dataset.AnyHas(entries, dataset.Weights.Name)
	return entryDataset{r, entries, func(s data.Sample) data.Sample {
		delete(s.Fields, dataset.Subpixels)
		if r.settings.Size != nil {
			s = data.Resize(s, r.settings.Size)
		} else {
			s = data.Resize(s, r.settings.Resampled(s.Space(), s.Spacing))
		}
		if _, has := s.Fields[dataset.Weights.Name]; weighted && !has {
			s.Fields[dataset.Weights.Name] = dataset.Filled(data.Weights, s.Space(), 1)
		}
		return s
	}}
}

type entryDataset struct {
	*Reader
	entries []*dataset.Entry
	prepare func(data.Sample) data.Sample
}

func (f entryDataset) Len() int { return len(f.entries) }

func (f entryDataset) Sample(i int) (data.Sample, error) {
	e := f.entries[i]
	f.mu.Lock()
	s, cached := f.cache[e]
	f.mu.Unlock()
	if cached {
		return s, nil
	}
	c, err := f.openWatched(e)
	if err != nil {
		return s, err
	}
	s = c.Sample()
	if f.prepare != nil {
		s = f.prepare(s)
	}
	size := bytesOf(s)
	f.mu.Lock()
	defer f.mu.Unlock()
	if _, cached := f.cache[e]; !cached && size <= f.free {
		f.cache[e], f.free = s, f.free-size
	}
	return s, nil
}

func bytesOf(s data.Sample) (size int64) {
	for _, field := range s.Fields {
		size += 4 * int64(len(field.Values))
	}
	return size
}
