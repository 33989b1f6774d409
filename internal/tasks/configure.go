package tasks

import (
	"math"
	"slices"

	"github.com/stipple-ml/stipple/graph"
	"github.com/stipple-ml/stipple/internal/base/fault"
	"github.com/stipple-ml/stipple/internal/config"
	"github.com/stipple-ml/stipple/nn"
)

// Dense is a network that gives some outputs for each pixel.
type Dense interface {
	Apply(s nn.Scope, input graph.Node, outputs int) graph.Node
}

// Models are those for segmentation and nuclei.
var Models Registry[Dense]

// ChooseModel reads model.name, and gives either the name of a built-in model or a registered
// network. That comes first, so a new built-in one cannot change a user's program.
func ChooseModel(c *config.Config, builtIn ...string) (name string, registered Dense, err error) {
	own := Models.Names()
	name, err = c.ModelName(append(builtIn, own...)...)
	if err == nil && slices.Contains(own, name) {
		return "", Models.New(name), nil
	}
	return name, nil, err
}

// RequireImages refuses volumes.
func RequireImages(c *config.Config) error {
	if c.Data.Dims != 2 {
		if c.Given("data.dims") {
			return c.Errorf("data.dims", "is 3, but task=%s takes 2D images: remove it", c.Task)
		}
		return fault.Input("the samples are 3D volumes, and task=%s takes only 2D images: save their slices as images, "+
			"or set data.dims=2 and data.channels if their planes are channels", c.Task)
	}
	return nil
}

// SuggestSteps plans about that many updates: in whole hundreds, and within bounds.
func SuggestSteps(c *config.Config, steps float64, least, most int) {
	c.Suggest("train.steps", int(min(max(100*math.Round(steps/100), float64(least)), float64(most))))
}
