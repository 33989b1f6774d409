package platform

import (
	"fmt"
	"os"
	"slices"
	"strings"

	"github.com/stipple-ml/stipple/internal/cluster"
)

// compareRanks lets rank 0 warn of ranks that picked something else, or the same GPU.
func (p *Platform) compareRanks() {
	type choice struct {
		Engine, GPU string
		Notes       []string
	}
	own := choice{Engine: fmt.Sprintf("%T %v", p.Engine, p.gpu), Notes: append([]string{p.Engine.String()}, p.Notes...)}
	host, _ := os.Hostname()
	if p.gpu {
		own.GPU = host + p.device().ID
	}
	all := cluster.AllGather(p.World, own)
	for rank, other := range all {
		if other.Engine != own.Engine {
			p.Notes = append(p.Notes, fmt.Sprintf("warning: rank %d uses %s", rank, strings.Join(other.Notes, "; ")))
		}
		if first := slices.IndexFunc(all, func(c choice) bool { return c.GPU == other.GPU }); other.GPU != "" && first < rank {
			p.sharesGPU = true
			p.Notes = append(p.Notes, fmt.Sprintf("warning: ranks %d and %d share a GPU", first, rank))
		}
	}
}
