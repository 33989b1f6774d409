package run

import (
	"bytes"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/stipple-ml/stipple/internal/base/fault"
	"github.com/stipple-ml/stipple/internal/cluster"
	"github.com/stipple-ml/stipple/internal/config"
	"github.com/stipple-ml/stipple/internal/engine/torch"
	"github.com/stipple-ml/stipple/internal/format/checkpoint"
)

// compareNotes lets the leader tell of ranks that picked something else, or the same GPU.
func (p *platform) compareNotes() {
	type choice struct {
		Engine, GPU string
		Notes       []string
	}
	own := choice{Engine: fmt.Sprintf("%T %v", p.Engine, p.gpu), Notes: append([]string{p.Engine.String()}, p.Notes...)}
	host, _ := os.Hostname()
	if p.gpu {
		own.GPU = host + torch.GPUs().IDs[p.index]
	}
	all := cluster.AllGather(p.World, own)
	for rank, other := range all {
		if other.Engine != own.Engine {
			p.Notes = append(p.Notes, fmt.Sprintf("warning: rank %d uses %s", rank, strings.Join(other.Notes, "; ")))
		}
		if first := slices.IndexFunc(all, func(c choice) bool { return c.GPU == other.GPU }); other.GPU != "" && first < rank {
			p.Notes = append(p.Notes, fmt.Sprintf("warning: ranks %d and %d share a GPU", first, rank))
		}
	}
}

// checkSameRun refuses ranks that were given different runs, as in a sweep started by
// mistake as one job. Paths and what concerns only one machine may differ.
func checkSameRun(w cluster.World, c *config.Config, out string) error {
	own := append(c.Settings(), config.Setting{Key: "--out", Value: filepath.Base(out)})
	own = slices.DeleteFunc(own, func(s config.Setting) bool {
		return config.Within(s.Key, "engine", "device", "threads", "instruction_set", "libtorch", "libmpi", "mpi_cuda", "mpi_timeout",
			"data.root", "data.manifest", "data.class_table", "model.pretrained", "data.cache_mb", "data.prefetch")
	})
	all := cluster.AllGather(w, own)
	for rank, other := range all {
		if changes := compare(all[0], other); len(changes) > 0 {
			return cluster.OnAllRanks(fault.Input("ranks 0 and %d were given different runs, with %s: "+
				"all the processes of one mpirun or srun train one model", rank, changes[0]))
		}
	}
	return nil
}

// fromLeader gives every rank the file that the leader reads, which may be nil.
func fromLeader(w cluster.World, read func() (*checkpoint.File, error)) (file *checkpoint.File, err error) {
	var encoded bytes.Buffer
	if w.IsRankZero() {
		file, err = read()
		if err == nil && file != nil && w.Distributed() {
			err = file.Encode(&encoded)
		}
	}
	if err := w.SyncError(err); err != nil {
		return nil, err
	}
	if content := w.Broadcast(encoded.Bytes()); !w.IsRankZero() && len(content) > 0 {
		file, err = checkpoint.Decode("the leader's file", content)
	}
	return file, w.SyncError(err)
}
