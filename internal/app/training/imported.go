package training

import (
	"github.com/stipple-ml/stipple/internal/app/platform"
	"github.com/stipple-ml/stipple/internal/app/recipe"
	"github.com/stipple-ml/stipple/internal/app/verify"
	"github.com/stipple-ml/stipple/internal/base/fault"
	"github.com/stipple-ml/stipple/internal/format/checkpoint"
	"github.com/stipple-ml/stipple/internal/nets/imported"
	"github.com/stipple-ml/stipple/internal/tasks"
	"github.com/stipple-ml/stipple/internal/train"
)

// verifyImported compares an imported network with what PyTorch gave, on an engine of its own.
func (j *job) verifyImported() error {
	m := tasks.ImportedOf(j.Config)
	if m == nil || m.File == "" || !j.World.IsRankZero() {
		return nil
	}
	if !m.Network().Signature().Reference {
		j.console.Logf("warning: %s has no reference results, so its import is not checked against PyTorch: write it with stipple.save", m.File)
		return nil
	}
	exact := *j.Config
	exact.TF32, exact.Precision = false, "fp32"
	p, err := platform.Open(&exact)
	if err != nil {
		return err
	}
	defer p.Close()
	agreement, err := verify.Network(m.Network(), p.Engine)
	if err != nil {
		return fault.Input("model.file: %w", err)
	}
	j.console.Logf("%s agrees with PyTorch: outputs to %.0e, gradients to %.0e", m.File, max(agreement.Eval, agreement.Train), agreement.Gradients)
	return nil
}

// restoreImported starts a fresh run from the weights in model.file, for the network of each view.
func (j *job) restoreImported(l *train.Learner) error {
	m := tasks.ImportedOf(j.Config)
	if m == nil {
		return nil
	}
	if err := j.verifyImported(); err != nil {
		return err
	}
	prefixes := []string{""}
	for _, view := range j.Data.Views {
		prefixes = append(prefixes, view+".")
	}
	tensors := checkpoint.Tensors{}
	for name, t := range m.Network().Weights() {
		for _, prefix := range prefixes {
			tensors[prefix+name] = t
		}
	}
	return l.Restore(tensors.Match(l.Variables).Matched)
}

// keepGraph gives a resumed run its own network. model.file may be gone, but must not have become another.
func keepGraph(r *recipe.Recipe, graph, dir string) error {
	r.Graph = graph
	m := tasks.ImportedOf(r.Config)
	if m == nil || graph == "" || !recipe.Exists(m.File) {
		return nil
	}
	if network, err := imported.Open(m.File); err == nil && network.Encode() != graph {
		return r.Errorf("model.file", "is not the network that the run in %s began with: "+
			"choose another --out, or go on with the run's own by model.name=imported model.file=null", dir)
	}
	return nil
}
