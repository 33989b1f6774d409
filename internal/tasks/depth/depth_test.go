package depth

import (
	"fmt"
	"image"
	"maps"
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
	"github.com/stipple-ml/stipple/internal/dataset/find"
	"github.com/stipple-ml/stipple/internal/dataset/synth"
	"github.com/stipple-ml/stipple/internal/format/imageio"
	"github.com/stipple-ml/stipple/internal/tasks/depth/photometric"
	"github.com/stipple-ml/stipple/internal/testutil/golden"
	"github.com/stipple-ml/stipple/internal/testutil/parity"
	. "github.com/stipple-ml/stipple/internal/testutil/testenv"
	"github.com/stipple-ml/stipple/internal/train/score"
	"github.com/stipple-ml/stipple/nn"
	"github.com/stipple-ml/stipple/task"
)

func depths(values []float32, height, width int) data.Sample {
	return data.Sample{Fields: map[string]data.Field{depth: {Kind: data.Depth, Shape: []int{height, width, 1}, Values: values}}}
}

// The golden file comes from reference/golden/tasks.py.
func TestFiguresMatchTheirTwins(t *testing.T) {
	s := &setup{eval: evalSettings{MinDepth: 2, MaxDepth: 9, Crop: "garg"}}
	prediction := postProcess(depths(parity.Noise("plain", 5, 6, 8, 30), 8, 30), depths(parity.Noise("mirrored", 5, 6, 8, 30), 8, 30))
	totals := s.eval.score(depths(parity.Sparse("truth", 5, 6, 19, 41, 1), 19, 41), prediction)
	totals.Add(s.eval.score(depths([]float32{data.Depth.Unknown()}, 1, 1), prediction))
	got := score.Compute(s.metrics(), totals)
	for name, want := range parity.Tensors("testdata/metrics.safetensors") {
		golden.Close(t, name, []float64{got[name]}, want.Values, 1e-5)
	}
	if got["empty"] != 1 || len(got) != 33 {
		t.Error(got)
	}
}

func TestCropsHaveThePublishedBounds(t *testing.T) {
	for name, want := range map[string]image.Rectangle{
		"garg": image.Rect(44, 153, 1197, 371), "eigen": image.Rect(44, 124, 1197, 342), "eigen_nyu": image.Rect(24, 20, 615, 459), "bts_nyu": image.Rect(41, 45, 601, 471),
	} {
		size := [2]int{375, 1242}
		if strings.HasSuffix(name, "nyu") {
			size = [2]int{480, 640}
		}
		if got := (&evalSettings{Crop: name}).box(size[0], size[1]); got != want {
			t.Errorf("%s is %v", name, got)
		}
	}
}

// With true depth and pose the warp gives the target, and does so after any change of geometry.
func TestCamerasFollowTheirImages(t *testing.T) {
	const height, width = 72, 96
	room, e := new(synth.Textures).NewRoom(seed.Rand(1, "test")), &dataset.Entry{}
	photo, truth := room.Render(3, height, width)
	other, _ := room.Render(5, height, width)
	setCamera(e, room.Intrinsics(height, width))
	setPose(e, next, room.Pose(5).Inverse().Compose(room.Pose(3)))
	s, shape := depths(truth, height, width), []int{height, width, 3}
	s.Fields[images], s.Fields[next] = data.Field{Shape: shape, Values: photo}, data.Field{Shape: shape, Values: other}
	maps.Copy(s.Fields, e.Constants)
	warp := func(s data.Sample) data.Sample {
		out := parity.Network{Build: func(scope nn.Scope) task.Nodes {
			node := func(name string) graph.Node {
				return parity.Input(scope, "any", 1).Const(s.Fields[name].Values, append([]int{1}, s.Fields[name].Shape...)...)
			}
			warped, inView := photometric.Warp(node(next), node(depth), node(intrinsics), node(poseOf+next))
			return task.Nodes{images: graph.Where(inView, warped, node(images))}
		}}.Run(t, parity.Native(t))[images]
		return data.Sample{Fields: map[string]data.Field{images: {Shape: out.Shape[1:], Values: out.Values}}}
	}
	gap := func(a, b data.Field) (mean float64) {
		for i, v := range a.Values {
			mean += math.Abs(float64(v-b.Values[i])) / float64(len(a.Values))
		}
		return mean
	}
	for name, changed := range map[string]data.Sample{
		"plain": s, "crop": data.Crop(s, []int{9, 20}, []int{50, 60}), "resize": data.Resize(s, []int{48, 80}), "transpose": data.Transpose(s, 0, 1),
	} {
		target := changed.Fields[images]
		if after, before := gap(warp(changed).Fields[images], target), gap(changed.Fields[next], target); after > before/3 {
			t.Errorf("%s: the warp is off by %.3f, and the frame itself by %.3f", name, after, before)
		}
	}
	for axis := range 2 {
		golden.Close(t, "the mirrored warp", warp(data.Flip(s, axis)).Fields[images].Values, data.Flip(warp(s), axis).Fields[images].Values, 1e-4)
	}
}

// listed returns each training sample's neighbours, by the digits in their names, and all that was noticed.
func listed(t *testing.T, files string, settings ...string) (sets *dataset.Sets, links []string, said string) {
	t.Chdir(t.TempDir())
	for name := range strings.FieldsSeq(files) {
		Write(name, map[string]string{intrinsicsFile: "9 0 4\n0 9 4\n0 0 1", posesFile: "0 0 0 0 0 0 0 1\n"}[filepath.Base(name)])
	}
	c, schema := Must(config.Parse("test", "data: {root: ., val_fraction: 0}", settings...)), Kind.Schema
	Must(configure(c)).(*setup).Hooks().BeforeListing(&schema)
	sets, err := find.Sets(c, schema, nil)
	if err != nil {
		return nil, nil, err.Error()
	}
	for _, e := range sets.Train.Entries {
		var link []string
		for _, name := range []string{previous, images, next, depth} {
			for _, file := range e.Files[name] {
				link = append(link, imageio.Stem(filepath.Base(file)))
			}
		}
		links = append(links, strings.Join(link, "<"))
	}
	return sets, links, fmt.Sprint(sets.Notes, sets.Problems)
}

func TestClips(t *testing.T) {
	for _, c := range []struct{ files, setting, links, said string }{
		{"intrinsics.txt images/5.png images/10.png images/15.png images/40.png images/70.png images/75.png", "seed=0",
			"5<10<15 10<15<10 10<5<10 75<70<75 70<75<70", "no neighbouring frame: 40"},
		{"intrinsics.txt images/a/1.png images/a/2.png images/b/3.png images/b/4.png", "seed=0", "2<1<2 1<2<1 4<3<4 3<4<3", ""},
		{"intrinsics.txt f0_cam0.png f1_cam0.png f7_cam0.png f8_cam0.png", "seed=0",
			"f1_cam0<f0_cam0<f1_cam0 f0_cam0<f1_cam0<f0_cam0 f8_cam0<f7_cam0<f8_cam0 f7_cam0<f8_cam0<f7_cam0", ""},
		{"intrinsics.txt 1.png 2.png 3.png", "data.stride=2", "3<1<3 1<3<1", "no neighbouring frame: 2"},
		{"images/1.png images/2.png", "seed=0", "", "intrinsics are not known"},
		{"intrinsics.txt poses.txt images/1.png images/2.png", "model.poses=known", "", "has 1 poses, but"},
		{"images/1.png images/2.png depth/2.png", "seed=0", "2<2", "no depth: 1"},
		{"hall/rgb_1.jpg hall/sync_depth_1.png", "seed=0", "rgb_1<sync_depth_1", ""},
		{"rgb.txt rgb/1.00.png rgb/1.50.png depth/1.01.png depth/1.60.png", "seed=0", "1.00<1.01", "no depth: 1.50"},
		{"d/x_sync/image_02/data/07.png d/x_sync/proj_depth/groundtruth/image_02/07.png", "data.intrinsics=9,9,1,1", "07<07", ""},
	} {
		if _, links, said := listed(t, c.files, c.setting); strings.Join(links, " ") != c.links || !strings.Contains(said, c.said) {
			t.Errorf("%s gave %v, and said %s", c.files, links, said)
		}
	}
}

func TestHeldOutFramesAreNoOnesContext(t *testing.T) {
	files := intrinsicsFile
	for i := range 20 {
		files += fmt.Sprintf(" images/%d.png", i)
	}
	sets, links, _ := listed(t, files, "data.val_fraction=0.2")
	for _, e := range sets.Val[0].Entries {
		if len(links) != 16 || slices.Contains(strings.Split(strings.Join(links, "<"), "<"), e.ID) {
			t.Errorf("%s is held out, and training has %v", e.ID, links)
		}
	}
}
