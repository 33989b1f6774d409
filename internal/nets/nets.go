// Package nets holds the networks that serve only one built-in task. Their fields are their config keys.
// Those that a user can build on are in package model.
package nets

import (
	"github.com/stipple-ml/stipple/graph"
	"github.com/stipple-ml/stipple/nn"
)

func conv1(s nn.Scope, x graph.Node, out int) graph.Node {
	return nn.Conv{Out: out, Size: 1}.Apply(s, x)
}

func conv3(s nn.Scope, x graph.Node, out int) graph.Node {
	return nn.Conv{Out: out, Size: 3, Pad: 1}.Apply(s, x)
}
