package torch

import (
	"fmt"
	"slices"
	"time"
	"unsafe"

	"github.com/stipple-ml/stipple/internal/base/dynlib"
)

// Inputs and outputs pass through page-locked memory, so that the host need not wait for either.

// pinned is page-locked host memory.
type pinned struct {
	address uintptr
	size    int // floats
}

func (g *gpu) pin(size int) pinned {
	return pinned{g.driver.create("cuMemHostAlloc", uintptr(4*size), 0), size}
}

func (g *gpu) unpin(m pinned) { g.driver.try("cuMemFreeHost", m.address) }

func (m pinned) floats() []float32 { return unsafe.Slice(dynlib.Pointer[float32](m.address), m.size) }

// A flight is a run that the GPU may not have finished.
type flight struct {
	pinned
	done    uintptr     // an event
	outputs [][]float32 // where the start of its memory goes
}

type staging struct {
	flights, spare []*flight
	timeout        time.Duration // for other ranks
}

// mostFlights is how far the host may run ahead. It need only be enough to keep the GPU busy.
const mostFlights = 8

// begin finds memory for a run's inputs, and then for its outputs.
func (g *gpu) begin(size int) *flight {
	for len(g.flights) > 0 && (len(g.flights) == mostFlights || g.driver.try("cuEventQuery", g.flights[0].done) == 0) {
		g.land()
	}
	if len(g.spare) == 0 {
		g.spare = append(g.spare, &flight{done: g.newEvent()})
	}
	best := slices.MinFunc(g.spare, func(a, b *flight) int { return a.misfit(size) - b.misfit(size) })
	if best.size < size {
		g.unpin(best.pinned)
		best.pinned = pinned{}
		best.pinned = g.pin(size)
	}
	return best
}

func (f *flight) misfit(size int) int {
	if f.size < size {
		return 1<<30 - f.size>>10
	}
	return (f.size - size) >> 10
}

// end follows the run's last copy.
func (g *gpu) end(f *flight) {
	g.driver.call("cuEventRecord", f.done, g.stream)
	g.spare, g.flights = slices.DeleteFunc(g.spare, func(other *flight) bool { return other == f }), append(g.flights, f)
}

// land waits for the oldest run, and hands its outputs over.
func (g *gpu) land() {
	f := g.flights[0]
	g.flights, g.spare = g.flights[1:], append(g.spare, f)
	outputs, from := f.outputs, f.floats()
	f.outputs = nil
	g.await(f.done)
	for _, to := range outputs {
		from = from[copy(to, from):]
	}
}

// await polls if the GPU may be waiting for another rank, which may have died.
func (g *gpu) await(event uintptr) {
	const notReady = 600
	for began := time.Now(); g.driver.try("cuEventQuery", event) != 0; time.Sleep(20 * time.Microsecond) {
		if g.nccl == nil || g.driver.try("cuEventQuery", event) != notReady {
			g.driver.call("cuEventSynchronize", event)
			return
		}
		if g.timeout > 0 && time.Since(began) > g.timeout {
			g.closeNCCL()
			panic(failure{fmt.Errorf("NCCL has waited %v for the other ranks: one has stopped, or mpi_timeout is too short", g.timeout)})
		}
	}
}

func (g *gpu) landAll() {
	for len(g.flights) > 0 {
		g.land()
	}
}

func (g *gpu) closeStaging() {
	for _, f := range slices.Concat(g.flights, g.spare) {
		g.unpin(f.pinned)
		g.driver.try("cuEventDestroy_v2", f.done)
	}
	g.flights, g.spare = nil, nil
}
