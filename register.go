package stipple

import (
	"math/rand/v2"

	"github.com/stipple-ml/stipple/data"
	"github.com/stipple-ml/stipple/graph"
	"github.com/stipple-ml/stipple/internal/tasks"
	"github.com/stipple-ml/stipple/internal/tasks/custom"
	"github.com/stipple-ml/stipple/nn"
	"github.com/stipple-ml/stipple/task"
)

// A Network is a model for any built-in task but autoencode. For stereo and flow, its input is the two images
// joined along the channels. For depth, its one output is a logit, whose sigmoid spans the inverse depths.
type Network interface {
	// Apply maps [batch, space..., channels] to [batch, space..., outputs].
	Apply(s nn.Scope, input graph.Node, outputs int) graph.Node
}

// RegisterModel adds a choice for model.name. Its keys lie in the section model.
func RegisterModel(name string, defaults Network) { tasks.Models.Add(name, defaults) }

// A Loss takes the place of a task's own. Several are added together.
type Loss interface {
	// Terms is traced, as a model is: it builds nodes, and sees no values.
	Terms(task.Pass) []task.Term
}

// RegisterLoss adds a loss, which a config turns on with a section custom.NAME that holds its keys.
func RegisterLoss(name string, defaults Loss) { custom.Registered.Add(name, defaults) }

// A Metric is measured beside a task's own.
type Metric interface {
	// Metric is called once the config has filled the struct.
	Metric() task.Metric
}

// RegisterMetric adds a metric, which a config turns on with a section custom.NAME that holds its keys.
func RegisterMetric(name string, defaults Metric) { custom.Registered.Add(name, defaults) }

// An Augmentation changes training samples after a task's own has.
type Augmentation interface {
	// Augment may change the sample in place. It takes all its randomness from r.
	Augment(s data.Sample, r *rand.Rand) data.Sample
}

// RegisterAugmentation adds an augmentation, which a config turns on with a section custom.NAME that holds its keys.
func RegisterAugmentation(name string, defaults Augmentation) { custom.Registered.Add(name, defaults) }

// Data makes samples in place of a data folder. They are checked, planned for and normalised as files are.
type Data interface {
	// Open is given data.root, which may be empty. Without val, some of train is held out.
	Open(root string) (train, val data.Dataset, err error)
}

// RegisterData adds a source of data, which a config turns on with a section custom.NAME that holds its keys.
func RegisterData(name string, defaults Data) { custom.Registered.Add(name, defaults) }

// A Task is a whole problem of your own. Each of its inputs is a folder of images.
type Task interface {
	// Targets gives the other folders. Those of kind [data.Image] are read as they are stored.
	Targets() map[string]data.Kind
	// Task gives the model, its losses and its metrics.
	Task() *task.Task
}

// RegisterTask adds a choice for the key task. Its keys lie in the section model.
func RegisterTask(name string, defaults Task) { custom.Tasks.Add(name, defaults) }
