package dataset

import (
	"fmt"
	"maps"
	"math"
	"slices"

	"github.com/stipple-ml/stipple/data"
	"github.com/stipple-ml/stipple/internal/base/fault"
	"github.com/stipple-ml/stipple/internal/config"
	"github.com/stipple-ml/stipple/internal/format/imageio"
)

// classOf turns a value in a file into a class, [data.Ignore], or a number beyond the classes.
func classOf(d *config.Data, value config.Label) int {
	class, listed := d.Remap[value]
	if !listed {
		class = int(value)
	}
	switch {
	case value == beyond && d.Outside == "background":
		return 0
	case value < 0 || d.Ignore != nil && class == int(*d.Ignore):
		return data.Ignore
	case listed || d.Unlisted == "keep":
		return class
	case d.Unlisted == "ignore":
		return data.Ignore
	case d.Unlisted == "refuse":
		return math.MaxInt
	}
	return 0
}

func outOfRange(d *config.Data, file string, value config.Label) error {
	problem := fmt.Sprintf("but the classes are 0 to %d", len(d.Classes)-1)
	if classOf(d, value) == math.MaxInt {
		problem = "which data.remap does not list"
	}
	return fault.Input("%s has the label %s, %s: correct the file, or set data.ignore=%[2]s, data.remap or data.classes",
		file, value, problem)
}

// A census is the values in some label files, apart from those that are ignored.
type census struct {
	values  []config.Label // ascending
	pixels  map[config.Label]int
	example map[config.Label]string
	binary  bool // no file has more than black and one white
}

func takeCensus(d *config.Data, entries []*Entry) census {
	c := census{pixels: map[config.Label]int{}, example: map[config.Label]string{}, binary: true}
	for _, e := range slices.Backward(entries) {
		for _, file := range e.Labels {
			whites := 0
			for value, n := range file.Values(d) {
				if value >= 0 && classOf(d, value) != data.Ignore && !file.Predicted {
					c.pixels[value] += n
					c.example[value] = file.File
					whites += min(int(value), 1)
					c.binary = c.binary && whites < 2 && slices.Contains([]config.Label{0, 1, 255, 65535}, value)
				}
			}
		}
	}
	c.values = slices.Sorted(maps.Keys(c.pixels))
	return c
}

// ClassPixels counts the pixels of each class in surveyed entries, and the samples that have it.
func ClassPixels(d *config.Data, entries []*Entry) (pixels, samples []int) {
	pixels, samples = make([]int, len(d.Classes)), make([]int, len(d.Classes))
	for _, e := range entries {
		seen := map[int]bool{}
		for _, file := range e.Labels {
			for value, n := range file.Values(d) {
				if class := classOf(d, value); class >= 0 && class < len(pixels) {
					pixels[class], seen[class] = pixels[class]+n, true
				}
			}
		}
		for class := range seen {
			samples[class]++
		}
	}
	return pixels, samples
}

func (f *Finder) inferClasses(c *config.Config, entries []*Entry) error {
	d := &c.Data
	if indicesMislead(entries) {
		c.Suggest("data.palette", "colour")
	}
	found := takeCensus(d, entries)
	if err := f.applyTable(c, found.values); err != nil {
		return err
	}
	found = takeCensus(d, entries)
	if d.Remap == nil && len(found.values) > 1 {
		if err := found.compact(c); err != nil {
			return err
		}
		if value := found.commonest(); d.Remap[value] > 0 && 5*found.pixels[value] > 4*found.total() {
			f.Note("most pixels are %s, which is not taken for the background: if it is, set data.remap", value)
		}
	}
	if d.Classes == nil {
		if err := found.count(c, entries[0].Labels[0].File); err != nil {
			return err
		}
	}
	suggestTwins(c)
	suggestValues(c, found.values)
	return nil
}

// indicesMislead reports whether palettes only compress the labels: an index has different
// colours in different files, stands for a small grey number, or other files have its colour.
func indicesMislead(entries []*Entry) bool {
	colours, plain := map[config.Label]config.Label{}, map[config.Label]bool{}
	for _, e := range entries {
		for _, file := range e.Labels {
			for value := range file.Pixels {
				if file.Colours == nil {
					plain[value] = true
					continue
				}
				if known, seen := colours[value]; seen && known != file.Colours[value] {
					return true
				}
				colours[value] = file.Colours[value]
			}
		}
	}
	allSmall, differ := len(colours) > 1, false
	for index, colour := range colours {
		if _, isIndex := colours[colour]; plain[colour] && !isIndex {
			return true
		}
		allSmall, differ = allSmall && int(colour) < 2*len(colours), differ || index != colour
	}
	return allSmall && differ && len(slices.Compact(slices.Sorted(maps.Values(colours)))) == len(colours)
}

// compact numbers sparse ids, grey levels or colours in order, where that can have only one meaning.
func (s census) compact(c *config.Config) error {
	d := &c.Data
	n := len(s.values)
	largest := s.values[len(s.values)-1]
	dense := int(largest) < 2*n+1 && n > 2 || largest <= 1
	if d.Classes != nil {
		dense = int(largest) < len(d.Classes)
	}
	if s.binary && largest > 1 && s.values[0] == 0 && len(d.Classes) <= 2 {
		whites := map[config.Label]int{}
		for _, white := range s.values[1:] {
			whites[white] = 1
		}
		c.Suggest("data.remap", whites)
		return nil
	}
	// One value far from 0, 1, 2 and so on is more likely a stray, or meant to be ignored.
	stray := n > 2 && slices.Contains(s.values, 1) && int(s.values[n-2]) < 2*n-1 && largest > 2*s.values[n-2]+1
	if dense || stray || d.Classes != nil && len(d.Classes) != n {
		return nil
	}
	if err := s.checkCrisp(); err != nil {
		return err
	}
	order := slices.Clone(s.values)
	if first := s.commonest(); largest.IsColour() && (order[0] != 0 || first == 255 && 2*s.pixels[first] > s.total()) {
		order = append([]config.Label{first}, slices.DeleteFunc(order, func(v config.Label) bool { return v == first })...)
	}
	remap, names := map[config.Label]int{}, config.Classes{}
	for class, value := range order {
		remap[value], names = class, append(names, value.String())
	}
	if d.Ignore != nil && int(*d.Ignore) < n {
		return c.Errorf("data.ignore", "is %s, which would also be the number of a class: "+
			"list the labels in data.remap, with a higher number to ignore", d.Ignore)
	}
	c.Suggest("data.remap", remap)
	c.Suggest("data.unlisted", "refuse")
	c.Suggest("data.classes", names)
	return nil
}

// checkCrisp refuses the many rare values that smoothing leaves along edges.
func (s census) checkCrisp() error {
	const many = 16
	counts := slices.Sorted(maps.Values(s.pixels))
	total, rare := s.total(), 0
	value := slices.MinFunc(s.values, func(a, b config.Label) int { return s.pixels[a] - s.pixels[b] })
	for _, n := range counts {
		if n < total/200 {
			rare++
		}
	}
	span := int(s.values[len(s.values)-1]-s.values[0]) + 1
	greys := s.values[len(s.values)-1] == 255 && s.pixels[0]+s.pixels[255] > total*3/4 &&
		s.pixels[255] >= counts[max(len(counts)-2, 0)]
	if len(counts) > config.MaxClasses || rare > many && greys || rare > 4*many && span > imageio.Coloured {
		return fault.Input("the labels have %d different values, most of them rare, such as %s in %s: they look smoothed or compressed. "+
			"Save them again with crisp edges, or list the real ones in data.remap and set data.unlisted",
			len(counts), value, s.example[value])
	}
	if counts[0] < 4 && total > 1000*counts[0] && len(counts) < many {
		return fault.Input("%s has the label %s, which only %d pixels of all have: "+
			"correct the file, or set data.ignore=%[2]s, data.remap or data.classes",
			s.example[value], value, counts[0])
	}
	return nil
}

func (s census) commonest() config.Label {
	return slices.MaxFunc(s.values, func(a, b config.Label) int { return s.pixels[a] - s.pixels[b] })
}

func (s census) total() (pixels int) {
	for _, n := range s.pixels {
		pixels += n
	}
	return pixels
}

// count takes the largest class for the last one, unless most below it never occur.
func (s census) count(c *config.Config, someFile string) error {
	classes := map[int]config.Label{}
	for _, value := range s.values {
		classes[classOf(&c.Data, value)] = value
	}
	for _, class := range c.Data.Remap {
		if _, occurs := classes[class]; !occurs && (c.Data.Ignore == nil || class != int(*c.Data.Ignore)) &&
			class < config.MaxClasses {
			classes[class] = 0
		}
	}
	delete(classes, math.MaxInt)
	largest := slices.Max(append(slices.Collect(maps.Keys(classes)), 0))
	if largest == 0 {
		return fault.Input("no label file, such as %s, marks anything but class 0: there is nothing to learn", someFile)
	}
	value := classes[largest]
	if largest >= min(2*len(classes)+1, config.MaxClasses) {
		return fault.Input("%s has the label %s, though only %d different labels occur: "+
			"correct the file, or set data.ignore=%[2]s, data.remap or data.classes",
			s.example[value], value, len(classes))
	}
	c.Suggest("data.classes", config.Numbered(largest+1))
	return nil
}

// suggestValues gives each class the value that it has in the files: its own number if
// that means it, or else the lowest that is remapped to it. Values that occur come first.
func suggestValues(c *config.Config, occurring []config.Label) {
	d, changed := &c.Data, false
	values := make([]config.Label, len(d.Classes))
	for class := range values {
		own := slices.Concat(occurring, slices.Sorted(maps.Keys(d.Remap)))
		own = slices.DeleteFunc(own, func(v config.Label) bool { return classOf(d, v) != class })
		values[class] = config.Label(class)
		if len(own) > 0 && !slices.Contains(own, values[class]) {
			values[class], changed = own[0], true
		}
	}
	if changed {
		c.Suggest("predict.values", values)
	}
}
