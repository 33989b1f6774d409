package platform

import (
	"time"

	"github.com/stipple-ml/stipple/internal/cluster"
	"github.com/stipple-ml/stipple/internal/config"
	"github.com/stipple-ml/stipple/internal/engine/torch"
)

const ncclKey = "gpu.nccl"

func timeout(c *config.Config) time.Duration {
	return time.Duration(c.MPITimeout.Amount * float64(time.Second))
}

// joinNCCL is collective. Unless NCCL works on every rank, sums stay with MPI on all of them.
func (p *Platform) joinNCCL(c *config.Config) bool {
	e, isTorch := p.Engine.(*torch.Engine)
	if p.World.Any(!isTorch || !p.gpu || !c.GPU.NCCL || p.sharesGPU) {
		return false
	}
	id, err := e.NewNCCLID()
	agree := func(then func() error) {
		err = p.World.SyncError(err)
		if err == nil {
			err = then()
		}
	}
	agree(func() error {
		return e.JoinNCCL(cluster.AllGather(p.World, id)[0], p.World.Rank, p.World.Size(), timeout(c))
	})
	if c.GPU.Check {
		agree(func() error { return p.checkNCCL(e) })
	}
	err = p.World.SyncError(err)
	if err != nil {
		e.LeaveNCCL()
		p.noteFailed(ncclKey, err.Error())
	}
	return err == nil
}

// checkNCCL runs at each start, since the ranks and the network between them may be others each time.
func (p *Platform) checkNCCL(e *torch.Engine) error {
	x := p.examiner(p.report)
	x.trials = x.trials[:1]
	return x.compare(ncclKey, e, p.World.Size())
}
