package autoencode

import (
	"fmt"
	"maps"
	"math"
	"slices"
	"strings"
	"testing"

	"github.com/stipple-ml/stipple/data"
	"github.com/stipple-ml/stipple/graph"
	"github.com/stipple-ml/stipple/internal/cluster"
	"github.com/stipple-ml/stipple/internal/config"
	"github.com/stipple-ml/stipple/internal/dataset/loader"
	"github.com/stipple-ml/stipple/internal/format/checkpoint"
	"github.com/stipple-ml/stipple/internal/ir"
	"github.com/stipple-ml/stipple/internal/ir/tensor"
	"github.com/stipple-ml/stipple/internal/ir/trace"
	"github.com/stipple-ml/stipple/internal/testutil/golden"
	"github.com/stipple-ml/stipple/internal/testutil/parity"
	. "github.com/stipple-ml/stipple/internal/testutil/testenv"
	"github.com/stipple-ml/stipple/internal/train"
	"github.com/stipple-ml/stipple/internal/train/score"
	"github.com/stipple-ml/stipple/task"
)

const small = `
data: {channels: 3}
model: {widths: [6, 12], latent: 5, codes: 7, code_width: 6, ema: false, restart: 0, hypotheses: 4, second_codebook: true}
loss: {start: 0, adversarial: 0.8, discriminator: {width: 4, layers: 1}}
optim: {name: sgd, lr: 1, momentum: 0, schedule: constant}`

// update returns how one update changes each parameter, and its metrics. It can silence one player's loss.
func update(t *testing.T, silenced int) (map[string][]float32, task.Figures) {
	c, shape := Must(config.Parse("test", small)), []int{12, 10, 3}
	both, pixels := Must(Must(configure(c)).Task()), parity.Noise("image", 0.5, 0.5, 2, 12, 10, 3)
	if silenced >= 0 {
		loss := both.Objectives[silenced].Loss
		both.Objectives[silenced].Loss = func(p task.Pass) []task.Term { return []task.Term{{Name: "none", Sum: graph.Scale(loss(p)[0].Sum, 0)}} }
	}
	var samples []data.Sample
	for values := range slices.Chunk(pixels, ir.Size(shape)) {
		samples = append(samples, data.Sample{Fields: map[string]data.Field{images: {Shape: shape, Values: values}}})
	}
	part, e := Must(loader.Stack(samples...)), parity.Native(t)
	copy(part.Fields[trace.KeysInput].Values, []float32{0, 1, 2, 3})
	l, before := Must(train.NewLearner(e, cluster.World{}, both, c, part)), checkpoint.Tensors{}
	for _, v := range l.Variables {
		before[v.Name] = parity.Seeded(v)
	}
	Check(l.Restore(before))
	u := Must(l.Update(&loader.Batch{MicroBatches: []loader.MicroBatch{part}, Size: 2}, config.Clock{PerEpoch: 1, Length: 1}, &train.OptimState{}))
	Check(e.Sync())
	changes := map[string][]float32{}
	for _, v := range l.Variables {
		for i, after := range Must(e.Get(v.Name)).Values {
			if !v.Buffer {
				changes[v.Name] = append(changes[v.Name], after-before[v.Name].Values[i])
			}
		}
	}
	return changes, score.Compute(both.Metrics, u.Totals())
}

// The golden file comes from reference/golden/tasks.py.
func TestAnUpdateOfBothPlayersMatchesItsTwin(t *testing.T) {
	changes, metrics := update(t, -1)
	want := parity.Tensors("testdata/update.safetensors")
	golden.Close(t, adaptiveWeight, []float64{metrics[adaptiveWeight]}, want[adaptiveWeight].Values, 2e-4)
	for _, player := range []string{generator, discriminator} {
		var got, wanted []float32
		for _, name := range slices.Sorted(maps.Keys(changes)) {
			if strings.HasPrefix(name, player) {
				got, wanted = append(got, changes[name]...), append(wanted, want[name].Values...)
			}
		}
		golden.Close(t, player, got, wanted, 2e-4)
	}
}

func TestNeitherLossMovesTheOtherPlayer(t *testing.T) {
	whole, _ := update(t, -1)
	for silenced, player := range []string{generator, discriminator} {
		changes, _ := update(t, silenced)
		for name, change := range changes {
			if want := whole[name]; strings.HasPrefix(name, player) && slices.Max(change)-slices.Min(change) != 0 {
				t.Errorf("the other loss moved %s", name)
			} else if !strings.HasPrefix(name, player) && !slices.Equal(change, want) {
				t.Errorf("%s depends on the loss of the %s", name, player)
			}
		}
	}
}

// The metrics are scikit-image's, with gaussian_weights and without use_sample_covariance.
func TestLikeness(t *testing.T) {
	image := func(values []float32) data.Sample {
		return data.Sample{Fields: map[string]data.Field{images: {Shape: []int{14, 17, 3}, Values: values}}}
	}
	a, b := parity.Noise("a", 0.3, 0.5, 14, 17, 3), parity.Noise("b", 0.15, 0, 14, 17, 3)
	for i := range b {
		b[i] += a[i]
	}
	got := psnrAndSSIM().Figures(psnrAndSSIM().Score(image(a), image(b)))
	golden.Close(t, "PSNR", []float64{got["psnr"]}, []float64{21.365624}, 1e-6)
	golden.Close(t, "SSIM", []float64{got["ssim"]}, []float64{0.886691}, 1e-5)
}

func TestDistancesTakeExactlyTheSamplesAskedFor(t *testing.T) {
	for asked, want := range map[int]float64{0: 5, 3: 3, 6: math.NaN()} {
		s := &setup{eval: evalSettings{Features: "inception", Samples: asked}, features: func(t tensor.Tensor) ([]float32, error) { return t.Values, nil }}
		m, totals := s.fidAndKID(), task.Totals{}
		for i := range 5 {
			sample := data.Sample{Fields: map[string]data.Field{images: {Values: parity.Noise(fmt.Sprint(i), 0.5, 0.5, 20)}, sampleIndex: {Values: []float32{float32(i)}}}}
			totals.Add(m.Score(sample, sample))
		}
		if got := m.Figures(totals); math.IsNaN(got["fid"]) != math.IsNaN(want) || !math.IsNaN(want) && (got["fid_samples"] != want || math.Abs(got["fid"]) > 1e-9) {
			t.Errorf("asking for %d gave %v", asked, got)
		}
	}
}
