package recipe

import (
	"cmp"
	"fmt"
	"maps"
	"math"
	"os"
	"slices"
	"strconv"
	"strings"

	"github.com/stipple-ml/stipple/internal/base/sysmem"
	"github.com/stipple-ml/stipple/internal/cluster"
	"github.com/stipple-ml/stipple/internal/config"
	"github.com/stipple-ml/stipple/internal/ir"
	"github.com/stipple-ml/stipple/internal/ir/tensor"
	"github.com/stipple-ml/stipple/internal/ir/trace"
	"github.com/stipple-ml/stipple/internal/train/optim"
	"github.com/stipple-ml/stipple/internal/train/program"
	"github.com/stipple-ml/stipple/task"
)

// The checks here work from shapes, before anything is allocated. Their sums are lower bounds, so they refuse nothing
// that would fit. An engine checks each program again, once it knows its working memory.

// A Budget is what one rank has to train with.
type Budget struct {
	Bytes int64 // 0 if unknown
	Ranks int
	// Checkpoints is whether their copy of the engine's variables comes out of the same memory.
	Checkpoints bool
}

// A footprint is the bytes that each part of some work needs.
type footprint struct{ weights, gradients, optimiser, ema, checkpoint, activations float64 }

func (f footprint) check(work string, memory int64, advice string) error {
	total, parts := 0.0, []string{}
	for _, part := range []struct {
		name  string
		bytes float64
	}{
		{"weights", f.weights}, {"gradients", f.gradients}, {"optimiser state", f.optimiser}, {"EMA", f.ema},
		{"a checkpoint's copy", f.checkpoint}, {"activations", f.activations},
	} {
		total += part.bytes
		if part.bytes > 0 {
			parts = append(parts, part.name+" "+sysmem.Format(part.bytes))
		}
	}
	return sysmem.Check(fmt.Sprintf("%s (%s)", work, strings.Join(parts, ", ")), total, memory, advice)
}

// CheckTrainingMemory refuses a model that cannot be trained within a budget. An example of one sample,
// which may be nil, adds the networks that only its losses and optional inputs reach.
func (r *Recipe) CheckTrainingMemory(t *task.Task, example program.Feed, budget Budget) error {
	variables, nodes, err := r.traceTraining(t, example)
	if err != nil {
		return err
	}
	var f footprint
	groups := r.Optim.Resolved()
	learns := map[string]bool{}
	for _, v := range variables {
		f.weights += bytesOf(v.Node)
		if g := groups[optim.GroupOf(groups, v.Name)]; !v.Buffer && g.Freeze == nil && isOptimised(t, v.Name) {
			learns[v.Name] = true
			f.gradients += bytesOf(v.Node)
			f.optimiser += float64(optim.StateCount(g.Optimiser)) * bytesOf(v.Node)
		}
	}
	if r.Train.EMA > 0 {
		f.ema = f.weights
	}
	if budget.Checkpoints {
		f.checkpoint = f.weights + f.optimiser + f.ema
	}
	f.activations = largestLayer(nodes)
	if !r.Train.Recompute {
		f.activations = max(f.activations, savedForBackward(nodes, learns))
	}
	microBatch := math.Ceil(float64(r.Train.Batch) / float64(r.Train.Accumulate*budget.Ranks))
	f.activations *= microBatch * r.activationScale()

	advice := "lower " + r.sizeKeys()
	if f.activations > f.weights+f.gradients+f.optimiser+f.ema+f.checkpoint {
		advice = "lower data.crop or " + r.sizeKeys()
		if !r.Train.Recompute {
			advice += ", or set train.recompute"
		}
		if microBatch > 1 {
			advice = "raise train.accumulate, " + advice
		}
	}
	return f.check("training", budget.Bytes, advice)
}

// CheckPredictionMemory refuses a traced model that cannot predict one sample of data.crop.
func (r *Recipe) CheckPredictionMemory(b *program.Builder, outputs task.Nodes, memory int64) error {
	f := footprint{activations: largestLayer(Nodes(outputs)) * r.activationScale()}
	for _, v := range b.Variables {
		f.weights += bytesOf(v.Node)
	}
	return f.check("prediction", memory, "lower data.crop or "+r.sizeKeys())
}

func (r *Recipe) traceTraining(t *task.Task, example program.Feed) ([]*trace.Variable, []*ir.Node, error) {
	if example == nil {
		b, outputs, err := r.Trace(t, false)
		if err != nil {
			return nil, nil, err
		}
		return b.Variables, Nodes(outputs), nil
	}
	b, terms := &program.Builder{Task: t, Views: r.Data.Views}, task.Nodes{}
	b.Trains = func(string) bool { return true }
	err := ir.Catch(func() {
		pass := b.Forward(example)
		for objective := range t.Objectives {
			b.Terms(pass, objective, terms)
		}
	})
	return b.Variables, Nodes(terms), err
}

// isOptimised reports whether any objective updates a parameter.
func isOptimised(t *task.Task, name string) bool {
	return slices.ContainsFunc(t.Objectives, func(o task.Objective) bool {
		return len(o.Networks) == 0 || slices.ContainsFunc(o.Networks, func(network string) bool { return optim.Matches(network, name) })
	})
}

func bytesOf(n *ir.Node) float64 { return 4 * tensor.Volume(n.Shape) }

// activationScale allows for mixed precision, which halves activations at best.
func (r *Recipe) activationScale() float64 {
	if r.Precision == "fp32" {
		return 1
	}
	return 0.5
}

func isLayer(n *ir.Node) bool {
	return n.Op == ir.Conv || n.Op == ir.ConvGradInput || n.Op == ir.MatMul
}

// largestLayer is the bytes of the largest input, or result of a convolution or matrix product.
func largestLayer(nodes []*ir.Node) (bytes float64) {
	for _, n := range nodes {
		if isLayer(n) || n.Op == ir.Input {
			bytes = max(bytes, bytesOf(n))
		}
	}
	return bytes
}

// savedForBackward is the bytes of the inputs of the layers that learn, which their weights' gradients need.
func savedForBackward(nodes []*ir.Node, learns map[string]bool) (bytes float64) {
	saved := map[*ir.Node]bool{}
	for _, n := range nodes {
		if isLayer(n) && n.Inputs[1].Op == ir.Var && learns[n.Inputs[1].Name] {
			saved[n.Inputs[0]] = true
		}
	}
	for n := range saved {
		bytes += bytesOf(n)
	}
	return bytes
}

// sizeKeys names the settings of the model and the loss that are counts, largest first.
func (r *Recipe) sizeKeys() string {
	largest := map[string]int{}
	for _, s := range r.Settings() {
		shapesNetwork := config.Within(s.Key, "model") || config.Within(s.Key, "loss") && strings.HasSuffix(s.Key, "width")
		if !shapesNetwork || !r.IsWhole(s.Key) {
			continue
		}
		for item := range strings.SplitSeq(strings.Trim(s.Value, "[]"), ", ") {
			if n, _ := strconv.Atoi(item); n > 1 { // an empty list gives 0
				largest[s.Key] = max(largest[s.Key], n)
			}
		}
	}
	keys := slices.Sorted(maps.Keys(largest))
	slices.SortStableFunc(keys, func(a, b string) int { return largest[b] - largest[a] })
	if len(keys) == 0 {
		return "the model's size"
	}
	return "the model's size (" + strings.Join(keys, ", ") + ")"
}

// CheckBatchSize refuses batches that would fill the memory before the engine could object.
func (r *Recipe) CheckBatchSize(w cluster.World) error {
	const bytesPerValue = 2 * 4 // in its sample, and again in its batch
	memory, bytesPerPixel := sysmem.Share(w.LocalPeers+1), bytesPerValue*float64(*r.Data.Channels+1)
	samples := float64(r.Train.Batch) / float64(w.Size()) * float64(r.Data.Prefetch+2)
	work := fmt.Sprintf("loading a train.batch of %d with a data.crop of %v", r.Train.Batch, r.Data.Crop)
	return cmp.Or(
		sysmem.Check(work, bytesPerPixel*samples*tensor.Volume(r.SampleSpace()), memory, "lower one of them, or data.prefetch"),
		sysmem.Check(fmt.Sprint("resizing a sample to a data.size of ", r.Data.Size), bytesPerPixel*tensor.Volume(r.Data.Size), memory, "lower it"),
	)
}

// CacheMB is data.cache_mb, but its default takes no more than an eighth of a rank's memory: the engine may
// have half, and Go's heap grows to twice what it holds.
func (r *Recipe) CacheMB(memory int64) int {
	if r.Data.CacheMB != config.DefaultCacheMB || memory == 0 {
		return r.Data.CacheMB
	}
	return min(r.Data.CacheMB, int(memory/8>>20))
}

// checkReadable refuses a file of weights that is too large to hold both as it is read and as tensors.
func checkReadable(path string) error {
	var size int64
	if info, err := os.Stat(path); err == nil { // reading it reports any error
		size = info.Size()
	}
	return sysmem.Check("reading "+path, 2*float64(size), sysmem.Memory(), "use a machine or a job with more")
}
