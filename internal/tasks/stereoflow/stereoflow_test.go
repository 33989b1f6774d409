package stereoflow

import (
	"cmp"
	"fmt"
	"math"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/stipple-ml/stipple/data"
	"github.com/stipple-ml/stipple/graph"
	"github.com/stipple-ml/stipple/internal/base/seed"
	"github.com/stipple-ml/stipple/internal/config"
	"github.com/stipple-ml/stipple/internal/dataset"
	"github.com/stipple-ml/stipple/internal/dataset/augment"
	"github.com/stipple-ml/stipple/internal/dataset/find"
	"github.com/stipple-ml/stipple/internal/dataset/read"
	"github.com/stipple-ml/stipple/internal/ir/tensor"
	"github.com/stipple-ml/stipple/internal/tasks"
	"github.com/stipple-ml/stipple/internal/testutil/golden"
	"github.com/stipple-ml/stipple/internal/testutil/parity"
	. "github.com/stipple-ml/stipple/internal/testutil/testenv"
	"github.com/stipple-ml/stipple/internal/train/predict"
	"github.com/stipple-ml/stipple/nn"
	"github.com/stipple-ml/stipple/task"
)

// The golden files come from reference/golden/tasks.py.

func configured(p variant, settings ...string) *setup {
	return Must(p.configure(Must(config.Parse("test", "", settings...)))).(*setup)
}

func TestLossesMatchTheirTwins(t *testing.T) {
	for _, name := range []string{"l1", "laplacian", "bounded", "bounded2"} {
		s := configured(flow, "loss.name="+name, "loss.cap=5")
		parity.Check(t, "testdata/losses.safetensors", name, 1e-5, parity.Network{Build: func(scope nn.Scope) task.Nodes {
			outputs := task.Nodes{"flow": parity.Between(scope, "flow", -5, 5, 2, 4, 5, 2), uncertaintyOutput: parity.Between(scope, uncertaintyOutput, -4, 4, 2, 4, 5, 1)}
			truth := outputs["flow"].Const(parity.Sparse("truth", 5, 0, 2, 4, 5, 2), 2, 4, 5, 2)
			if name == "l1" {
				delete(outputs, uncertaintyOutput)
			}
			return task.Nodes{"loss": parity.Total(s.terms(task.Pass{Batch: task.Nodes{"flow": truth}, Outputs: outputs}))}
		}})
	}
}

func TestLossesHaveThePublishedValues(t *testing.T) {
	for name, want := range map[string]float64{"laplacian": 1.735759, "bounded": 1.764332, "bounded2": 1.714050} {
		s := configured(stereo, "loss.name="+name)
		got := parity.Network{Build: func(scope nn.Scope) task.Nodes {
			one := func(v float32) graph.Node { return parity.Input(scope, "any", 1).Const([]float32{v}, 1, 1, 1, 1) }
			return task.Nodes{"loss": parity.Total(s.terms(task.Pass{Batch: task.Nodes{"disparity": one(3)}, Outputs: task.Nodes{"disparity": one(5), uncertaintyOutput: one(1)}}))}
		}}.Run(t, parity.Native(t))
		golden.Close(t, name, got["loss"].Values, []float64{want}, 1e-6)
		golden.Close(t, name+" on the host", []float64{2/s.losses.scale(1) + math.Log(s.losses.scale(1))}, []float64{want}, 1e-6)
	}
}

func TestTheBlendMatchesItsTwin(t *testing.T) {
	want := parity.Tensors("testdata/results.safetensors")
	for name, size := range map[string][]int{"large": {13, 21, 3}, "small": {5, 17, 3}} {
		for _, mode := range []string{"sigmoid", "exponential"} {
			s := configured(flow, "predict.tile=8", "predict.overlap=0.7", "predict.enlarge=true", "eval.weights="+mode)
			toy := Must(s.Task())
			toy.Forward = func(_ nn.Scope, in task.Nodes) task.Nodes {
				a, b := in["frame1"], in["frame2"]
				return task.Nodes{
					"flow":            graph.Add(graph.Slice(a, -1, 0, 2), graph.Scale(graph.Mean(a), 9)),
					uncertaintyOutput: graph.Add(graph.Scale(graph.Slice(b, -1, 0, 1), 20), graph.Scale(graph.Mean(b), 200)),
				}
			}
			pair := predict.Whole{Fields: map[string]data.Field{}}
			for _, frame := range toy.Inputs {
				pair.Fields[frame] = data.Field{Shape: size, Values: parity.Noise(frame, 1, 0, size...)}
			}
			p := &predict.Predictor{Engine: parity.Native(t), Task: toy, Options: predict.Options{Confidence: s.confidence}, Config: s.Config}
			for field, f := range Must(predict.Job{Members: []predict.Member{{Predictor: p, Source: pair}}}.Prediction(t.Context())).Fields {
				key := name + " " + mode + " " + field
				golden.Close(t, key, f.Values, want[key].Values, 5e-5)
			}
		}
	}
}

func TestShiftsAtDataSizeAreScaledBack(t *testing.T) {
	s := configured(flow, "data.size=4,6")
	toy := Must(s.Task())
	toy.Forward = func(_ nn.Scope, in task.Nodes) task.Nodes { return task.Nodes{"flow": in["frame1"]} }
	ones := data.Field{Shape: []int{8, 18, 2}, Values: slices.Repeat([]float32{1}, 8*18*2)}
	member := predict.Member{
		Predictor: &predict.Predictor{Engine: parity.Native(t), Task: toy, Options: predict.Options{Confidence: s.confidence}, Config: s.Config},
		Source:    predict.Whole{Fields: map[string]data.Field{"frame1": ones, "frame2": ones}},
	}
	got := Must(predict.Job{Members: []predict.Member{member}}.Prediction(t.Context())).Fields["flow"]
	golden.Close(t, "flow", got.Values, slices.Repeat([]float32{3, 2}, 8*18), 1e-6)
}

func sample(name string, values []float32, shape ...int) data.Sample {
	return data.Sample{Fields: map[string]data.Field{name: {Shape: shape, Values: values}}}
}

func TestFiguresMatchTheirTwins(t *testing.T) {
	m, totals := configured(flow).errors(), task.Totals{}
	for i, height := range []int{9, 4, 1} {
		truth, predicted := parity.Sparse(fmt.Sprint("truth", i), 70, 0, height, 7, 2), parity.Noise(fmt.Sprint("miss", i), 5, 0, height, 7, 2)
		for k, v := range truth {
			predicted[k] += min(v, 1000)
			if height == 1 { // an image with no known pixel must change nothing
				truth[k] = data.Flow.Unknown()
			}
		}
		totals.Add(m.Score(sample("flow", truth, height, 7, 2), sample("flow", predicted, height, 7, 2)))
	}
	for key, want := range parity.Tensors("testdata/results.safetensors") {
		if name, ok := strings.CutPrefix(key, "metric "); ok {
			golden.Close(t, name, []float64{m.Figures(totals)[name]}, want.Values, 1e-5)
		}
	}
}

func TestStereoFiguresAndSubpixels(t *testing.T) {
	unknown := data.Disparity.Unknown()
	s := sample("disparity", []float32{10, 100, 100, unknown}, 1, 4, 1)
	s.Fields[dataset.Subpixels] = data.Field{Shape: []int{1, 4, 4}, Values: append([]float32{8, 12, 10, 10, 100, 100, 100, 100, 100, 100, 100, 100}, unknown, 1, 1, 1)}
	for rule, want := range map[string]task.Figures{
		"mean": {"avgerr": 4, "rmse": math.Sqrt(56.0 / 3), "bad2": 200.0 / 3, "d1": 100.0 / 3},
		"min":  {"avgerr": 2.5, "bad2": 50, "d1": 25},
	} {
		m := configured(stereo, "eval.subpixels="+rule).errors()
		got := m.Figures(m.Score(s, sample("disparity", []float32{12, 104, 106, 1}, 1, 4, 1)))
		for name, value := range want {
			golden.Close(t, rule+" "+name, []float64{got[name], got[name+"_pooled"]}, []float64{value, value}, 1e-12)
		}
	}
}

// Whatever the recipe does, the second image must still show each pixel where the target says.
func TestAugmentedPairsStillMatch(t *testing.T) {
	for _, p := range []variant{stereo, flow} {
		const height, width, shift = 40, 90, 6
		s := sample(p.target, slices.Repeat([]float32{shift, -3}[:p.axes], height*width), height, width, p.axes)
		s.Fields[p.target] = data.Field{Kind: p.kind, Shape: s.Fields[p.target].Shape, Values: s.Fields[p.target].Values}
		for name, dot := range map[string]int{p.first: 20*width + 45, p.second: 20*width + 45 + map[int]int{1: -shift, 2: shift - 3*width}[p.axes]} {
			values := make([]float32, height*width)
			values[dot] = 0.4
			s.Fields[name] = data.Field{Shape: []int{height, width, 1}, Values: values}
		}
		augment := configured(p, "data.crop=36,96", "augment.misalign=0").recipe()
		for i := range 30 {
			got := augment(s, seed.Rand(i, "test")).Fields
			peak := func(name string) []int {
				return tensor.Position([]int{36, 96}, slices.Index(got[name].Values, slices.Max(got[name].Values)))
			}
			moved, v := tensor.Minus(peak(p.second), peak(p.first)), got[p.target].Values
			if want := map[int][2]float32{1: {-v[0], 0}, 2: {v[0], v[1]}}[p.axes]; math.Hypot(float64(want[0])-float64(moved[1]), float64(want[1])-float64(moved[0])) > 1.5 {
				t.Fatalf("%s moved by %v, and its target says %v", p.name, moved, want)
			}
		}
	}
}

func TestFlipsAndJitterCanBeTurnedOff(t *testing.T) {
	for _, p := range []variant{stereo, flow} {
		s := sample(p.first, parity.Noise("frame", 0.4, 0.5, 4, 6, 3), 4, 6, 3)
		s.ID, s.Fields[p.second] = augment.Generated, s.Fields[p.first] // which is not scaled
		want := slices.Clone(s.Fields[p.first].Values)
		augment := configured(p, "augment.flip=[]", "augment.jitter=false").recipe()
		for i := range 30 {
			if got := augment(s, seed.Rand(i, "test")).Fields[p.first].Values; !slices.Equal(got, want) {
				t.Fatalf("%s changed the image", p.name)
			}
		}
	}
}

func TestPublicLayouts(t *testing.T) {
	for _, c := range []struct {
		kind        tasks.Kind
		files, want string // the samples are listed as train, then val
	}{
		{Stereo, "training/image_2/0_10.png training/image_2/0_11.png training/image_3/0_10.png training/disp_occ_0/0_10.png", "0_10 |"},
		{Stereo, "colored_0/0_10.png colored_1/0_10.png disp_occ/0_10.png", "0_10 |"},
		{Stereo, "trainingQ/ArtL/im0.png trainingQ/ArtL/im1.png trainingQ/ArtL/disp0GT.pfm", "ArtL |"},
		{Stereo, "train/lake/im0.png train/lake/im1.png train_gt/lake/disp0GT.pfm", "lake |"},
		{Stereo, "Art/Illum1/Exp2/view1.png Art/Illum1/Exp2/view5.png Art/disp1.png", "Art/1-2 |"},
		{Stereo, "final_left/a/frame_01.png final_right/a/frame_01.png disparities/a/frame_01.png", "final/a/01 |"},
		{Stereo, "train/1/frame_left/frame_left_1.png train/1/frame_right/frame_right_1.png train/1/disp1_left/disp1_left_1.dsp5", "1/1 |"},
		{Stereo, "M/frames_c/s/left/0.png M/frames_c/s/right/0.png M/disparity/s/left/0.pfm " +
			"F/frames_c/TEST/A/0/left/6.png F/frames_c/TEST/A/0/right/6.png F/disparity/TEST/A/0/left/6.pfm", "M/frames_c/s/0 | F/frames_c/TEST/A/0/6"},
		{Flow, "image_2/0_10.png image_2/0_11.png flow_occ/0_10.png", "0_10 |"},
		{Flow, "other-data/V/frame10.png other-data/V/frame11.png other-data/W/frame10.png other-gt-flow/V/flow10.flo", "V |"},
		{Flow, "training/clean/a/frame_09.png training/clean/a/frame_10.png training/flow/a/frame_09.flo", "clean/a/09 |"},
		{Flow, "data/1_img1.ppm data/1_img2.ppm data/1_flow.flo data/2_img1.ppm data/2_img2.ppm data/2_flow.flo chairs_split.txt", "2 | 1"},
		{Flow, "1/frame_left/frame_left_1.png 1/frame_left/frame_left_2.png 1/flow_FW_left/flow_FW_left_1.flo5", "1/1 |"},
		{Flow, "frames_c/s/left/06.png frames_c/s/left/07.png optical_flow/s/into_future/left/OpticalFlowIntoFuture_06_L.pfm", "frames_c/s/06 |"},
	} {
		root, f := t.TempDir(), find.New(c.kind.Schema)
		for name := range strings.FieldsSeq(c.files) {
			Write(filepath.Join(root, name), "2 1")
		}
		parts, err := f.Parts(config.Source{Root: root})
		var got []string
		for _, part := range []dataset.Part{parts.Train, parts.Val} {
			if part.List != nil {
				got = append(got, part.List()[0].ID)
			}
			got = append(got, "|")
		}
		if strings.Join(got[:len(got)-1], " ") != c.want || cmp.Or(err, f.Problems.Err()) != nil {
			t.Errorf("%s gave %v, %v, %v", c.files, got, err, f.Problems)
		}
	}
}

func TestSwappedViewsAreWarnedOf(t *testing.T) {
	for shift, swapped := range map[float32]bool{-3: true, -0.1: false, 3: false} {
		warned := false
		r := configured(stereo).Results(t.TempDir(), func(string, ...any) { warned = true })
		c := &read.Case{Entry: &dataset.Entry{ID: "a"}}
		Check(r.Write(c, sample("disparity", []float32{shift, shift, 1}, 1, 3, 1)))
		if warned != swapped {
			t.Errorf("a disparity of %v gave a warning: %v", shift, warned)
		}
	}
}
