package weights

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/stipple-ml/stipple/internal/base/fault"
	"github.com/stipple-ml/stipple/internal/format/checkpoint"
)

// Rename replaces the start of each name by the rule with the longest matching old prefix.
// Prefixes are whole parts of a name, with or without a final dot, so layer1 does not
// match layer10. Either side of a rule may be empty.
func Rename(tensors checkpoint.Tensors, rules map[string]string) (checkpoint.Tensors, error) {
	unused := maps.Clone(rules)
	longestFirst := slices.Sorted(maps.Keys(rules))
	slices.Reverse(longestFirst) // a prefix sorts before what it starts
	result, err := renamed(tensors, func(name string) string {
		for _, old := range longestFirst {
			if rest, ok := strings.CutPrefix(name+".", dotted(old)); ok {
				delete(unused, old)
				return strings.TrimSuffix(dotted(rules[old])+rest, ".")
			}
		}
		return name
	})
	if err != nil {
		return nil, fault.Input("%w: give them different prefixes in the rename map", err)
	}
	if len(unused) > 0 {
		return nil, fault.Input("the rename map's rule for %q applies to no tensor: correct or remove it (the tensors are %s)",
			slices.Min(slices.Collect(maps.Keys(unused))), fault.List(slices.Sorted(maps.Keys(tensors))))
	}
	return result, nil
}

// dotted ends a prefix that is not empty with one dot.
func dotted(prefix string) string {
	return strings.TrimPrefix(strings.TrimSuffix(prefix, ".")+".", ".")
}

func renamed(tensors checkpoint.Tensors, rename func(string) string) (checkpoint.Tensors, error) {
	result, origins := checkpoint.Tensors{}, map[string]string{}
	for _, old := range slices.Sorted(maps.Keys(tensors)) {
		name := rename(old)
		if other, taken := origins[name]; taken {
			return nil, fmt.Errorf("%q and %q would both become %q", other, old, name)
		}
		result[name], origins[name] = tensors[old], old
	}
	return result, nil
}
