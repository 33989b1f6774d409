package report

import (
	"bytes"
	"cmp"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"image"
	"image/jpeg"
	"image/png"
	"io"
	"maps"
	"math"
	"math/bits"
	"os"
	"path/filepath"
	"slices"
	"time"

	"golang.org/x/image/draw"

	"github.com/stipple-ml/stipple/internal/base/atomicfile"
	"github.com/stipple-ml/stipple/internal/runlog/history"
	"github.com/stipple-ml/stipple/internal/runlog/runfolder"
)

// The limits on what a report embeds. The best and the last validation are always there.
const (
	maxValidations = 12
	maxBytes       = 6 << 20
	maxPNGBytes    = 200 << 10 // a larger picture becomes a JPEG
	maxPixels      = 3 << 20
)

// A Writer keeps a run's report.html up to date, in the background.
type Writer struct {
	run      *history.Run
	embedded map[int]embedded
	due      chan struct{}
	closing  chan struct{}
	closed   chan struct{}
}

type embedded struct {
	version string
	details json.RawMessage
}

// Start returns a Writer, which must be closed.
func Start(folder history.Folder) *Writer {
	w := &Writer{
		run: &history.Run{Folder: folder, Name: folder.Title()},
		due: make(chan struct{}, 1), closing: make(chan struct{}), closed: make(chan struct{}),
	}
	go w.work()
	return w
}

// Refresh says that the folder has changed. It does not wait.
func (w *Writer) Refresh() {
	select {
	case w.due <- struct{}{}:
	default:
	}
}

// Close writes the report a last time.
func (w *Writer) Close() error {
	close(w.closing)
	<-w.closed
	return w.write()
}

// work rests for fifty times as long as it has worked, so that it never takes much from training.
func (w *Writer) work() {
	defer close(w.closed)
	for rest := time.Second; ; {
		select {
		case <-w.closing:
			return
		case <-time.After(rest):
		}
		select {
		case <-w.closing:
			return
		case <-w.due:
		}
		began := time.Now()
		_ = w.write() // Close reports a failure that lasts
		rest = max(time.Second, 50*time.Since(began))
	}
}

func (w *Writer) write() error {
	if err := w.run.Update(); err != nil {
		return err
	}
	o, kept := newOverview(w.run), map[int]embedded{}
	run := &o.Runs[0]
	run.Details, run.Weights, run.Worst = map[int]json.RawMessage{}, nil, readWorst(w.run)
	used, last := 0, 0
	for i, step := range byPriority(run.Validated, w.run.Result().Step) {
		if i >= maxValidations || i >= 2 && used+last > maxBytes {
			break
		}
		e, err := w.embed(step)
		if err != nil {
			return err
		}
		kept[step], run.Details[step] = e, e.details
		used, last = used+len(e.details), len(e.details)
	}
	w.embedded, run.Validated = kept, list(slices.Sorted(maps.Keys(kept)))
	return atomicfile.Publish(filepath.Join(string(w.run.Folder), runfolder.Report), func(out io.Writer) error {
		return writePage(out, w.run.Name, o)
	})
}

// byPriority orders steps: the best, the last, the first, then ever finer halvings of the run. As
// the run grows, the first few mostly stay the same, so their pictures are encoded only once.
func byPriority(steps []int, best int) []int {
	priority := map[int]int{}
	for i, step := range steps {
		priority[step] = bits.TrailingZeros32(uint32(i))
		if step == best || i == len(steps)-1 {
			priority[step] = math.MaxInt32
		}
	}
	return slices.SortedStableFunc(slices.Values(steps), func(a, b int) int { return cmp.Compare(priority[b], priority[a]) })
}

// embed reuses a step's details, unless they were read while the run was still writing them.
func (w *Writer) embed(step int) (e embedded, err error) {
	e.version = fmt.Sprint(w.run.At(step))
	if best := w.run.Status.Best; best != nil {
		e.version += best.Metric
	}
	for _, name := range w.run.Files(step) {
		if info, err := os.Lstat(filepath.Join(string(w.run.Folder), name)); err == nil {
			e.version += fmt.Sprint(" ", info.Size())
		}
	}
	if old := w.embedded[step]; old.version == e.version {
		return old, nil
	}
	e.details, err = json.Marshal(details(w.run, step, func(_ string, content []byte) string { return dataURL(content) }))
	return e, err
}

func dataURL(content []byte) string {
	if len(content) <= maxPNGBytes {
		return "data:image/png;base64," + base64.StdEncoding.EncodeToString(content)
	}
	im, err := png.Decode(bytes.NewReader(content))
	if err != nil {
		return ""
	}
	size := im.Bounds().Size()
	if scale := math.Sqrt(maxPixels / float64(size.X*size.Y)); scale < 1 {
		small := image.NewRGBA(image.Rect(0, 0, int(scale*float64(size.X))+1, int(scale*float64(size.Y))+1))
		draw.ApproxBiLinear.Scale(small, small.Rect, im, im.Bounds(), draw.Src, nil)
		im = small
	}
	var encoded bytes.Buffer
	if jpeg.Encode(&encoded, im, &jpeg.Options{Quality: 85}) != nil {
		return ""
	}
	return "data:image/jpeg;base64," + base64.StdEncoding.EncodeToString(encoded.Bytes())
}
