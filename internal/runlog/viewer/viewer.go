// Package viewer packs a sample, its truth and a prediction for the dashboard's viewer, which colours them itself.
package viewer

import (
	"bytes"
	"compress/zlib"
	"image/color"
	"math"
	"slices"

	"github.com/stipple-ml/stipple/data"
	"github.com/stipple-ml/stipple/internal/dataset"
	"github.com/stipple-ml/stipple/internal/dataset/preview"
	"github.com/stipple-ml/stipple/internal/format/imageio"
	"github.com/stipple-ml/stipple/internal/ir"
	"github.com/stipple-ml/stipple/internal/ir/tensor"
	"github.com/stipple-ml/stipple/task"
)

// The roles of a layer.
const (
	Input      = "input"
	Truth      = "truth"
	Prediction = "prediction"
	Extra      = "extra" // such as an uncertainty
)

// A Layer is one field of a sample. Its kind says how it is shown.
type Layer struct {
	Role, Title string
	data.Field
	Types data.Field // of instances, if they have any
}

// A Class has a colour. Class 0 is the background of labels, and the type of instances that have none.
type Class struct {
	Name   string
	Colour color.RGBA
}

// A Subject is what is to be shown. The first layer is an input, on whose grid all are shown.
type Subject struct {
	Score
	Layers    []Layer
	Classes   []Class
	Unit      string
	Note      string
	Spacing   []float64
	Placement imageio.Placement
}

// A Score is how a model did on one sample.
type Score struct {
	Name    string       `json:"name"`
	Metrics task.Figures `json:"figures,omitempty"`
	Cells   []Cell       `json:"cells,omitempty"`
}

// A Cell is the sample's part of one cell of a table, such as the confusion matrix.
type Cell struct {
	Row    string  `json:"row"`
	Column string  `json:"column"`
	Value  float64 `json:"value"`
}

// NewScore leaves out what is undefined or zero.
func NewScore(name string, metrics task.Figures, tables []task.Table) Score {
	s := Score{Name: name, Metrics: task.Figures{}}
	for metric, value := range metrics {
		if tensor.Finite(value) {
			s.Metrics[metric] = value
		}
	}
	for _, t := range tables {
		for i, row := range t.Values {
			for j, value := range row {
				if value > 0 && tensor.Finite(value) {
					s.Cells = append(s.Cells, Cell{t.Rows[i], t.Columns[j], value})
				}
			}
		}
	}
	return s
}

// A Sample is a packed [Subject].
type Sample struct {
	Score
	Space    []int     `json:"space"`
	Whole    []int     `json:"whole"` // the space before it was reduced
	Spacing  []float64 `json:"spacing,omitempty"`
	Scan     bool      `json:"scan"`
	Oriented bool      `json:"oriented"`
	Reversed []bool    `json:"reversed,omitempty"` // by axis: the file numbers its slices the other way

	Layers  []packed    `json:"layers"`
	Classes [][2]string `json:"classes,omitempty"` // each with its colour
	Unit    string      `json:"unit,omitempty"`
	Note    string      `json:"note,omitempty"`
}

type packed struct {
	Role     string `json:"role"`
	Title    string `json:"title"`
	Kind     string `json:"kind"`
	Channels int    `json:"channels"`
	// Values are compressed by zlib. An image has a byte for each. Others are float32, as four planes of bytes from the lowest on.
	Values []byte `json:"values"`
	Types  []byte `json:"types,omitempty"`
}

var kinds = map[data.Kind]string{
	data.Image: "image", data.Labels: "labels", data.Instances: "instances", data.Flow: "flow", data.Disparity: "disparity", data.Depth: "depth",
}

// Pack reduces a subject to at most so many pixels.
func (s Subject) Pack(pixels int) *Sample {
	whole := s.Layers[0].Space()
	space := slices.Clone(whole)
	for ir.Size(space) > pixels {
		longest := slices.Index(space, slices.Max(space))
		for axis, side := range space {
			if 2*side > space[longest] && axis != longest {
				space[axis] = (side + 1) / 2
			}
		}
		space[longest] = (space[longest] + 1) / 2
	}
	p := &Sample{
		Score: s.Score, Space: space, Whole: whole, Spacing: s.Spacing, Unit: s.Unit, Note: s.Note,
		Scan: len(space) == 3 && preview.IsScan(data.Sample{Spacing: s.Spacing}), Oriented: s.Placement.Oriented, Reversed: s.Placement.Reversed,
	}
	for _, c := range s.Classes {
		p.Classes = append(p.Classes, [2]string{c.Name, preview.Hex(c.Colour)})
	}
	// A picture that is to be compared with another keeps its values.
	stretch := !slices.ContainsFunc(s.Layers, func(l Layer) bool { return l.Role == Prediction && l.Kind == data.Image })
	for _, l := range s.Layers {
		layer := packed{Role: l.Role, Title: l.Title, Kind: kinds[l.Kind], Channels: l.Channels()}
		if l.Kind == data.Image && l.Role != Extra {
			layer.Values, layer.Channels = packImage(dataset.Resized(l.Field, space), stretch)
		} else {
			layer.Values = packFloats(l.Field, space)
		}
		if l.Role == Extra {
			layer.Kind = "amount"
		}
		if l.Types.Values != nil {
			layer.Types = packFloats(l.Types, space)
		}
		p.Layers = append(p.Layers, layer)
	}
	return p
}

// packImage keeps three channels as colour, and otherwise the first.
func packImage(f data.Field, stretch bool) (values []byte, channels int) {
	low, high := float32(0), float32(1)
	if stretch {
		low, high = preview.Levels(f)
	}
	channels = 1
	if f.Channels() == 3 {
		channels = 3
	}
	for pixel := range slices.Chunk(f.Values, f.Channels()) {
		for _, v := range pixel[:channels] {
			level := byte(0)
			if v > low {
				level = byte(min(255*(v-low)/max(high-low, 1e-12)+0.5, 255))
			}
			values = append(values, level)
		}
	}
	return compress(values), channels
}

// packFloats takes the nearest pixel, so that ids and lengths stay as they are.
func packFloats(f data.Field, space []int) []byte {
	own, channels := f.Space(), f.Channels()
	count := ir.Size(space) * channels
	planes := make([]byte, 4*count)
	for i, at := range tensor.Positions(space) {
		from := 0
		for axis, x := range at {
			from = from*own[axis] + (2*x+1)*own[axis]/(2*space[axis])
		}
		for c, v := range f.Values[from*channels:][:channels] {
			bits := math.Float32bits(v)
			if f.Kind != data.Labels && f.Kind != data.Instances && tensor.Finite(v) {
				const dropped = 1 << 11 // which leaves four digits, and compresses far better
				bits = (bits + dropped/2) &^ (dropped - 1)
			}
			for plane := range 4 {
				planes[plane*count+i*channels+c] = byte(bits >> (8 * plane))
			}
		}
	}
	return compress(planes)
}

func compress(plain []byte) []byte {
	var out bytes.Buffer
	w, _ := zlib.NewWriterLevel(&out, zlib.BestSpeed) // a valid level
	_, _ = w.Write(plain)                             // to memory
	_ = w.Close()
	return out.Bytes()
}
