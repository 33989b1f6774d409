package torch

import (
	"unsafe"

	"github.com/stipple-ml/stipple/internal/base/dynlib"
	"github.com/stipple-ml/stipple/internal/ir"
)

// An exchange is what one all-reduce on a GPU keeps from run to run.
type exchange struct {
	host        pinned
	ready, done uintptr // events
}

// startAllReduce is asynchronous: it runs until something needs its result.
func (p *plan) startAllReduce(n *ir.Node) handle {
	t, size := p.value(n.Inputs[0]), ir.Size(n.Shape)
	if p.canOverwrite(n.Inputs[0], n) {
		t = p.contiguous(t)
	} else {
		t = p.clone(t)
	}
	start, address := p.reduceInPlace, p.address(t)
	if p.gpu != nil && p.exchanges[n] == nil {
		p.exchanges[n] = &exchange{ready: p.gpu.newEvent(), done: p.gpu.newEvent()}
	}
	if p.gpu != nil && p.gpu.nccl != nil {
		start = p.gpu.reduceByNCCL
	} else if p.gpu != nil && !p.options.AllReduceOnDevice {
		start = p.reduceOnHost
	}
	var wait func()
	p.onHost(func() { wait = start(p.exchanges[n], address, size) })
	p.waits[n] = func() { p.onHost(func() { wait() }) }
	return t
}

func (p *plan) reduceInPlace(_ *exchange, address uintptr, size int) (wait func()) {
	if p.gpu != nil {
		p.gpu.driver.call("cuStreamSynchronize", p.gpu.stream)
	}
	return p.options.Reducer.StartAllReduce(unsafe.Slice(dynlib.Pointer[float32](address), size))
}

func (p *plan) reduceOnHost(x *exchange, address uintptr, size int) (wait func()) {
	g := p.gpu
	if x.host.size == 0 {
		x.host = g.pin(size)
	}
	g.driver.call("cuMemcpyDtoHAsync_v2", x.host.address, address, uintptr(4*size), g.stream)
	g.driver.call("cuStreamSynchronize", g.stream)
	summed := p.options.Reducer.StartAllReduce(x.host.floats())
	return func() {
		summed()
		g.driver.call("cuMemcpyHtoDAsync_v2", address, x.host.address, uintptr(4*size), g.stream)
	}
}

func (p *plan) await(n *ir.Node) {
	if wait := p.waits[n]; wait != nil {
		delete(p.waits, n)
		wait()
	}
}

func (p *plan) dropExchanges() {
	for _, x := range p.exchanges {
		p.gpu.driver.try("cuStreamSynchronize", p.gpu.stream)
		p.gpu.unpin(x.host)
		p.gpu.driver.try("cuEventDestroy_v2", x.ready)
		p.gpu.driver.try("cuEventDestroy_v2", x.done)
	}
}
