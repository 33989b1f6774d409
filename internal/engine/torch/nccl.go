package torch

import (
	"errors"
	"time"
	"unsafe"

	"github.com/stipple-ml/stipple/internal/base/dynlib"
)

// An NCCLID is ncclUniqueId: rank 0 makes one, and all ranks join with it.
type NCCLID struct{ Words [16]uint64 }

// A communicator sums between GPUs on a stream of its own, so that the backward pass goes on meanwhile.
type communicator struct {
	*api
	handle, stream uintptr
}

func (l *Library) nccl() *api {
	return &api{find: l.symbol, describe: func(status uintptr) string {
		return dynlib.String(l.symbol("ncclGetErrorString").Call(status)) + " (NCCL_DEBUG=WARN tells more)"
	}}
}

// NewNCCLID also tells whether there is an NCCL.
func (e *Engine) NewNCCLID() (id NCCLID, err error) {
	if !e.nccl().has("ncclGetUniqueId") {
		return id, errors.New("this libtorch came without NCCL")
	}
	err = e.job(func() { e.nccl().call("ncclGetUniqueId", uintptr(unsafe.Pointer(&id))) })
	return id, err
}

// JoinNCCL sends later all-reduces through NCCL, and no longer to the reducer. All ranks call it at once, each with its own GPU.
// A run fails if it has waited for the others as long as the timeout.
func (e *Engine) JoinNCCL(id NCCLID, rank, size int, timeout time.Duration) error {
	return e.job(func() {
		const nonBlocking = 1
		c := &communicator{api: e.nccl()}
		var join func(made *uintptr, size int32, id NCCLID, rank int32) int32
		e.symbol("ncclCommInitRank").Bind(&join)
		var made uintptr
		if status := join(&made, int32(size), id, int32(rank)); status != 0 {
			panic(failed("ncclCommInitRank", c.describe(uintptr(status))))
		}
		c.handle, c.stream = made, e.gpu.driver.create("cuStreamCreate", nonBlocking)
		e.gpu.nccl, e.gpu.timeout = c, timeout
	})
}

// LeaveNCCL undoes [Engine.JoinNCCL], if that was done.
func (e *Engine) LeaveNCCL() { _ = e.job(e.gpu.closeNCCL) } // which cannot fail

// closeNCCL aborts, which unlike destroying needs no other rank.
func (g *gpu) closeNCCL() {
	if g.nccl != nil {
		g.nccl.try("ncclCommAbort", g.nccl.handle)
		g.driver.try("cuStreamDestroy_v2", g.nccl.stream)
		g.nccl = nil
	}
}

// reduceByNCCL never makes the host wait: each stream waits for the other's event.
func (g *gpu) reduceByNCCL(x *exchange, address uintptr, size int) (wait func()) {
	const float32Type, sum = 7, 0
	c := g.nccl
	g.driver.call("cuEventRecord", x.ready, g.stream)
	g.driver.call("cuStreamWaitEvent", c.stream, x.ready, 0)
	c.call("ncclAllReduce", address, address, uintptr(size), float32Type, sum, c.handle, c.stream)
	g.driver.call("cuEventRecord", x.done, c.stream)
	return func() { g.driver.call("cuStreamWaitEvent", g.stream, x.done, 0) }
}
