// Package task is the contract between a kind of problem and the one training loop.
//
// A task says what to compute: a forward pass, losses as sums with counts, and
// metrics as totals that add up. Batching, accumulation, validation, tiling and
// resuming are then the loop's business. Its structs may gain fields, so write
// them with field names.
package task

import (
	"image"

	"github.com/stipple-ml/stipple/data"
	"github.com/stipple-ml/stipple/graph"
	"github.com/stipple-ml/stipple/nn"
)

// Nodes are named arrays. For a batch, each field has shape [batch, space..., channels].
type Nodes map[string]graph.Node

// A Task is a model with its losses and metrics.
type Task struct {
	// Inputs names the fields that Forward needs.
	Inputs []string
	// Optional names further fields that Forward gets where a sample has them.
	Optional []string
	// Forward computes the outputs, on the grid of the inputs.
	Forward func(s nn.Scope, inputs Nodes) Nodes
	// Outputs gives the kind of each output that is not a [data.Image], which says how it is mirrored and averaged.
	Outputs map[string]data.Kind
	// Decode turns one sample's outputs into its prediction, such as scores into
	// labels. It runs after tiles and flips have been averaged. Nil keeps the outputs.
	Decode func(outputs data.Sample) data.Sample
	// Pointwise says that Decode treats each pixel alone, so a large sample can be decoded in pieces.
	Pointwise bool

	// Prepare gives a sample with the targets that losses need, after any augmentation. It may be nil.
	// It must not change the sample that it is given, which may be cached.
	Prepare func(data.Sample) data.Sample

	// Objectives all learn from the same forward pass, and update together.
	Objectives []Objective
	// Metrics are combined into one set of metric values.
	Metrics []Metric
	// Best names the monitored metric, which picks the best weights by default. Empty means the loss.
	Best string
	// Preview draws a prediction for people. The sample may lack its targets, and the
	// prediction may be empty. It may be nil.
	Preview func(sample, prediction data.Sample) image.Image
}

// A Pass is one batch on its way through the model.
type Pass struct {
	Scope          nn.Scope // for networks that only a loss uses
	Batch, Outputs Nodes    // the samples' fields, and what Forward gave
	// Step is the updates made before this one, and Epoch the passes over the data
	// made before it, with their fraction. Both are scalars.
	Step, Epoch graph.Node
	// Started has the names of the objectives that have joined in.
	Started map[string]bool
}

// An Objective is a loss and the parameters that it updates. It reaches no others,
// even where it depends on them.
type Objective struct {
	// Name tells several objectives apart. The first one is logged as "loss", and
	// each other as "loss_" and its name.
	Name string
	// Networks lists the scopes to update, such as "discriminator". Empty means all.
	// A scope that no started objective lists is frozen.
	Networks []string
	// Start is the number of updates to make before this objective joins in.
	Start int
	// Loss returns terms that are added together.
	Loss func(Pass) []Term
}

// A Term is a mean, given as a sum and a count. The loop adds up the counts of a
// whole batch before it divides, so gradient accumulation and data parallelism
// give the same update as one batch.
type Term struct {
	// Name is unique within the task. The term is logged as "loss_" and the name.
	Name string
	// Sum is a scalar, with any weight of the term included.
	Sum graph.Node
	// Count is a scalar that depends on the batch alone, such as its valid pixels.
	// The zero Node counts samples. A count of 0 makes the term 0.
	Count graph.Node
}
