package weights

import (
	"maps"
	"slices"
	"strings"

	"github.com/stipple-ml/stipple/internal/base/fault"
	"github.com/stipple-ml/stipple/internal/format/checkpoint"
	"github.com/stipple-ml/stipple/internal/ir"
	"github.com/stipple-ml/stipple/internal/ir/tensor"
	"github.com/stipple-ml/stipple/internal/ir/trace"
)

// A MatchResult says where a file's weights land in a model. Unexpected has the file's names, and the rest
// of the match has the model's.
type MatchResult struct {
	checkpoint.Match
	Scopes  []string // such as "encoder.", or "" for the whole model; none if no name matches
	Adapted []string // first kernels that were given another number of channels
	Partial bool     // some variable within the scopes has no value
}

// Match puts tensors in the scope where most of their names match, or in each scope that
// ties for it. variables must be in the order of their declaration.
func Match(tensors checkpoint.Tensors, variables []*trace.Variable) MatchResult {
	f := MatchResult{Scopes: bestScopes(tensors, variables)}
	placed := checkpoint.Tensors{}
	unexpected := maps.Clone(tensors)
	for _, scope := range f.Scopes {
		seenKernel := false
		for _, v := range variables {
			name, within := strings.CutPrefix(v.Name, scope)
			if !within {
				continue
			}
			value, ok := tensors[name]
			if !seenKernel && len(v.Shape) >= 4 && strings.HasSuffix(name, "weight") {
				seenKernel = true
				if adaptable(value.Shape, v.Shape) {
					value = adaptInputConv(value, v.Shape[1])
					f.Adapted = append(f.Adapted, v.Name)
				}
			}
			f.Partial = f.Partial || !ok || !slices.Equal(value.Shape, v.Shape)
			if ok {
				placed[v.Name] = value
				delete(unexpected, name)
			}
		}
	}
	f.Match = placed.Match(variables)
	f.Unexpected = slices.Sorted(maps.Keys(unexpected))
	return f
}

func (f MatchResult) String() string {
	text := f.Match.String()
	if len(f.Scopes) > 0 && f.Scopes[0] != "" {
		text = "under " + strings.ReplaceAll(fault.List(f.Scopes)+", ", "., ", ", ") + text
	}
	if len(f.Adapted) > 0 {
		text += "; adapted to the input's channels: " + fault.List(f.Adapted)
	}
	return text
}

func bestScopes(tensors checkpoint.Tensors, variables []*trace.Variable) (scopes []string) {
	matches, most := map[string]int{}, 0
	for _, v := range variables {
		for rest := v.Name; rest != ""; _, rest, _ = strings.Cut(rest, ".") {
			if _, ok := tensors[rest]; ok {
				scope := strings.TrimSuffix(v.Name, rest)
				matches[scope]++
				most = max(most, matches[scope])
			}
		}
	}
	for _, scope := range slices.Sorted(maps.Keys(matches)) {
		nested := len(scopes) > 0 && strings.HasPrefix(scope, scopes[len(scopes)-1])
		if matches[scope] == most && !nested {
			scopes = append(scopes, scope)
		}
	}
	return scopes
}

// adaptable reports whether a kernel for grey or colour images lacks only the wanted number of channels.
func adaptable(has, wanted []int) bool {
	return len(has) == len(wanted) && (has[1] == 1 || has[1] == 3) && has[1] != wanted[1] &&
		has[0] == wanted[0] && slices.Equal(has[2:], wanted[2:])
}

// adaptInputConv maps a kernel of [out, in, size...] to [out, channels, size...], as timm's
// adapt_input_conv does: one channel is the sum, and more are the kernel's own in turn, times in/channels.
func adaptInputConv(kernel tensor.Tensor, channels int) tensor.Tensor {
	in, area := kernel.Shape[1], ir.Size(kernel.Shape[2:])
	shape := slices.Clone(kernel.Shape)
	shape[1] = channels
	values := make([]float32, ir.Size(shape))
	planes := channels
	scale := float32(in) / float32(channels)
	if channels == 1 {
		planes, scale = in, 1
	}
	for out := range shape[0] {
		for plane := range planes {
			from := kernel.Values[(out*in+plane%in)*area:]
			to := values[(out*channels+plane%channels)*area:]
			for i := range area {
				to[i] += scale * from[i]
			}
		}
	}
	return tensor.Tensor{Shape: shape, Values: values}
}
