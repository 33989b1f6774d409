package optim

import (
	"path"
	"slices"
	"strings"

	"github.com/stipple-ml/stipple/internal/config"
)

// Matches reports whether a pattern names a parameter or layer, or a scope that holds it.
// In a pattern, * stands for any text.
func Matches(pattern, name string) bool {
	for ; name != ""; name = name[:max(strings.LastIndex(name, "."), 0)] {
		if ok, _ := path.Match(pattern, name); ok {
			return true
		}
	}
	return false
}

// GroupOf returns the first parameter group that claims a name. The last group claims the rest.
func GroupOf(groups []config.Group, name string) int {
	return slices.IndexFunc(groups, func(g config.Group) bool {
		return g.Params == nil || slices.ContainsFunc(g.Params, func(pattern string) bool { return Matches(pattern, name) })
	})
}

// Frozen reports whether the next update falls in a freeze window.
func Frozen(f *config.Freeze, now config.Clock) bool {
	return f != nil && (f.From == nil || now.Reached(*f.From)) && (f.Until == nil || !now.Reached(*f.Until))
}
