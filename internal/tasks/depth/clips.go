package depth

import (
	"cmp"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/stipple-ml/stipple/data"
	"github.com/stipple-ml/stipple/internal/camera"
	"github.com/stipple-ml/stipple/internal/dataset"
	"github.com/stipple-ml/stipple/internal/imageio"
)

// A clip is a folder of frames, in natural order.
type clip struct {
	dir     string
	frames  []string       // paths
	places  map[string]int // by path
	numbers []float64      // from the names; nil if some have none
	step    float64        // the commonest difference between them

	camera *camera.Intrinsics
	poses  func(frame int) (camera.Pose, bool) // into the world; nil until they are needed
}

// clips are those read so far, by folder.
type clips map[string]*clip

var number = regexp.MustCompile(`\d+(\.\d+)?`)

// of gives the clip that a file belongs to: the images beside it that have its name, apart from numbers.
func (all *clips) of(path string) *clip {
	dir, form := filepath.Dir(path), dataset.Unnumbered(path)
	if known := (*all)[form]; known != nil {
		return known
	}
	c := &clip{dir: dir, places: map[string]int{}}
	files, _ := os.ReadDir(dir) // the file itself is reported when it is read
	hasNumber := numbersIn(path) != nil
	for _, file := range files {
		if name := file.Name(); imageio.IsImageName(name) && name[0] != '.' && (dataset.Unnumbered(filepath.Join(dir, name)) == form || !hasNumber) {
			c.frames = append(c.frames, filepath.Join(dir, name))
		}
	}
	slices.SortFunc(c.frames, dataset.CompareNaturally)
	for i, frame := range c.frames {
		c.places[frame] = i
	}
	if hasNumber && c.frames != nil {
		c.numbers = frameNumbers(c.frames)
	}
	if c.step = commonestStep(c.numbers); *all == nil {
		*all = clips{}
	}
	(*all)[form] = c
	return c
}

func (c *clip) place(path string) int { return c.places[filepath.Clean(path)] }

func numbersIn(path string) (numbers []float64) {
	for _, text := range number.FindAllString(imageio.Stem(filepath.Base(path)), -1) {
		x, _ := strconv.ParseFloat(text, 64) // the pattern is a number
		numbers = append(numbers, x)
	}
	return numbers
}

// frameNumbers takes the last number that varies among names of one form: in frame_007_cam0, not the camera's.
func frameNumbers(frames []string) []float64 {
	columns := make([][]float64, len(numbersIn(frames[0])))
	for _, frame := range frames {
		for i, x := range numbersIn(frame) {
			columns[i] = append(columns[i], x)
		}
	}
	for _, column := range slices.Backward(columns) {
		if slices.Min(column) != slices.Max(column) {
			return column
		}
	}
	return columns[0]
}

// commonestStep rounds to two digits, so that times with some jitter agree.
func commonestStep(numbers []float64) (step float64) {
	counts := map[float64]int{}
	for i := 1; i < len(numbers); i++ {
		d, _ := strconv.ParseFloat(strconv.FormatFloat(numbers[i]-numbers[i-1], 'g', 2, 64), 64)
		if counts[d]++; counts[d] > counts[step] || counts[d] == counts[step] && d < step {
			step = d
		}
	}
	return step
}

// neighbour is the frame some steps from another, or -1 beyond the clip or a gap.
func (c *clip) neighbour(frame, steps int) int {
	other := frame + steps
	if other < 0 || other >= len(c.frames) {
		return -1
	}
	for i := min(frame, other); c.numbers != nil && i < max(frame, other); i++ {
		if d := c.numbers[i+1] - c.numbers[i]; d > 1.5*c.step || d < 0 {
			return -1
		}
	}
	return other
}

// finish gives entries their cameras and neighbours. It implements [dataset.Schema.Finish].
func (s *setup) finish(f *dataset.Finder, entries []*dataset.Entry, avoid map[string]bool) {
	if f.Predicting {
		s.finishInputs(f, entries)
		return
	}
	const enoughClips = 5
	seen := map[*clip]bool{}
	for _, e := range entries {
		if e.Files[images] != nil && e.Files[depth] == nil {
			addKITTIDepth(e)
		}
	}
	s.decide(entries)
	for _, e := range entries {
		if e.Files[images] == nil {
			continue
		}
		c := s.clips.of(e.Files[images][0])
		if err := s.addCamera(e, c); s.fromVideo() {
			f.Problems.Add(err)
		} else if err != nil {
			f.Note("the camera is not known, since %v", err)
		}
		if seen[c], e.Untrainable = true, ""; s.fromVideo() {
			f.Problems.Add(s.link(e, c, avoid))
		} else if e.Files[depth] == nil {
			e.Untrainable = "they have no depth"
		}
	}
	for _, e := range entries {
		if !s.fromVideo() || e.Group != "" || e.Files[images] == nil {
			continue
		}
		// Frames close in time are nearly the same, so a split takes whole clips or long stretches.
		c := s.clips.of(e.Files[images][0])
		if e.Group = c.dir; len(seen) < enoughClips {
			e.Group += fmt.Sprint("/", c.place(e.Files[images][0])*enoughClips/len(c.frames))
		}
	}
}

// finishInputs gives entries that are only predicted their cameras and, for a pose network,
// the next frame, if the frames are numbered and that one is an input too.
func (s *setup) finishInputs(f *dataset.Finder, entries []*dataset.Entry) {
	inputs := map[string]bool{}
	for _, e := range entries {
		inputs[filepath.Clean(e.Files[images][0])] = true
	}
	for _, e := range entries {
		c := s.clips.of(e.Files[images][0])
		if err := s.addCamera(e, c); err != nil {
			f.Note("no point cloud is written, since %v", err)
		}
		if after := c.neighbour(c.place(e.Files[images][0]), 1); s.learnsPoses() && c.numbers != nil && after >= 0 && inputs[c.frames[after]] {
			e.Files[next] = c.frames[after : after+1]
		}
	}
}

// link finds an entry's contexts. A frame with one neighbour uses it twice.
func (s *setup) link(e *dataset.Entry, c *clip, avoid map[string]bool) error {
	path := e.Files[images][0]
	if _, known := e.Constants[intrinsics]; !known {
		e.Untrainable = "their intrinsics are not known (put " + intrinsicsFile + " beside the images' folder, or set data.intrinsics)"
	}
	if s.Data.Baseline > 0 {
		return s.linkPartner(e)
	}
	frame, others := c.place(path), [2]int{}
	for i, steps := range []int{-s.Data.Stride, s.Data.Stride} {
		if others[i] = c.neighbour(frame, steps); others[i] >= 0 && avoid[c.frames[others[i]]] {
			others[i] = -1
		}
	}
	for i, name := range []string{previous, next} {
		other := map[bool]int{true: others[i], false: others[1-i]}[others[i] >= 0]
		if delete(e.Files, name); other < 0 {
			e.Untrainable = cmp.Or(e.Untrainable, "they have no neighbouring frame")
			continue
		}
		if e.Files[name] = c.frames[other : other+1]; s.model.Poses == "network" {
			continue
		}
		err := c.readPoses()
		if err != nil {
			return err
		}
		from, hasFrom := c.poses(frame)
		if to, hasTo := c.poses(other); hasFrom && hasTo {
			setPose(e, name, to.Inverse().Times(from))
		} else {
			e.Untrainable = cmp.Or(e.Untrainable, "their poses are not known (put "+posesFile+" beside the images' folder, or set model.poses=network)")
		}
	}
	return nil
}

// linkPartner takes the other view of a rectified pair.
func (s *setup) linkPartner(e *dataset.Entry) error {
	path, shift := filepath.ToSlash(e.Files[images][0]), -s.Data.Baseline
	if strings.Contains(path, "/image_02/") {
		e.Files[right] = []string{strings.Replace(path, "/image_02/", "/image_03/", 1)}
	} else if strings.Contains(path, "/image_03/") {
		e.Files[right], shift = []string{strings.Replace(path, "/image_03/", "/image_02/", 1)}, -shift
	}
	if setPose(e, right, camera.NewPose(camera.Vector{}, camera.Vector{shift, 0, 0})); e.Files[right] == nil {
		e.Untrainable = cmp.Or(e.Untrainable, "data.baseline is set and they have no file in a folder right")
	}
	return nil
}

func setPose(e *dataset.Entry, context string, p camera.Pose) {
	e.Set(poseOf+context, data.Pose, []int{3, 4}, slices.Concat(p[0][:], p[1][:], p[2][:])...)
}
