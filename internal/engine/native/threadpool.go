package native

import (
	"runtime"
	"sync/atomic"
	"time"

	"golang.org/x/sys/cpu"

	"github.com/stipple-ml/stipple/internal/engine/native/kernel"
)

// A step is a number of independent tasks. It opens once the steps that it depends on have ended.
type step struct {
	tasks   int
	scratch int // floats that a task needs
	run     func(w *worker, task int)
	finish  func(w *worker) // optional; runs once, after the tasks
	ordered bool            // it talks to other ranks, so it follows the previous step that does

	cost Cost // of one run, without its Time

	successors   []*step
	dependencies int32
	queues       []queue

	state      atomic.Uint64 // twice the number of the run in which it last opened, plus 1 once all its tasks are taken
	_          cpu.CacheLinePad
	ended      atomic.Int32 // of its dependencies
	unfinished atomic.Int32 // tasks
}

// A worker is what one thread has to itself.
type worker struct {
	*kernel.Set
	index      int
	scratch    []float32
	loop       loopState
	prefetcher prefetcher
	operand    [2 * chunkFloats]float32 // of an epilogue, widened
	_          cpu.CacheLinePad
}

// A queue is a work-stealing deque over a range of a step's tasks. Its worker takes them from the front,
// so that it goes through memory in order, and others that have run out steal from the back.
type queue struct {
	bounds atomic.Uint64
	_      [56]byte // to fill a cache line
}

func (q *queue) fill(begin, end int) { q.bounds.Store(uint64(begin)<<32 | uint64(end)) }

func (q *queue) take(fromFront bool) (task int, ok bool) {
	for {
		bounds := q.bounds.Load()
		begin, end := int(bounds>>32), int(uint32(bounds))
		switch {
		case begin == end:
			return 0, false
		case fromFront && q.bounds.CompareAndSwap(bounds, bounds+1<<32):
			return begin, true
		case !fromFront && q.bounds.CompareAndSwap(bounds, bounds-1):
			return end - 1, true
		}
	}
}

// A taskGraph is steps in an order that respects their dependencies.
type taskGraph struct {
	steps []*step
	run   atomic.Uint64 // counts from 1
	_     cpu.CacheLinePad
	// unfinished counts the steps without successors.
	unfinished atomic.Int32
	last       int32
}

// newTaskGraph takes steps whose successors are set.
func newTaskGraph(steps []*step, workers int) *taskGraph {
	g := &taskGraph{steps: steps}
	for _, s := range steps {
		s.queues = make([]queue, max(min(workers, s.tasks), 1))
		for _, next := range s.successors {
			next.dependencies++
		}
		if s.successors == nil {
			g.last++
		}
	}
	return g
}

// lookahead is how many steps a worker looks through for an open one. Going much further would only spoil the caches.
func lookahead(workers int) int { return 4 * workers }

// A threadPool runs task graphs on the caller's thread and its own. It does not allocate.
//
// There are no barriers. Each worker takes tasks from the earliest open step, so it goes on to a later one
// only where it would otherwise have to wait.
type threadPool struct {
	workers []*worker // the first is the caller
	graph   atomic.Pointer[taskGraph]
	closed  chan struct{}
	done    chan struct{} // tells the caller that a run has ended
	bell    chan struct{} // wakes one sleeper

	_        cpu.CacheLinePad
	events   atomic.Uint64 // counts the times that steps have opened
	_        cpu.CacheLinePad
	sleepers atomic.Int32
}

func newPool(threads int, kernels *kernel.Set) *threadPool {
	p := &threadPool{closed: make(chan struct{}), done: make(chan struct{}, 1), bell: make(chan struct{}, threads)}
	for i := range threads {
		p.workers = append(p.workers, &worker{Set: kernels, index: i})
	}
	for _, w := range p.workers[1:] {
		go func() {
			runtime.LockOSThread() // never unlocked: the thread ends with its float mode
			kernel.FlushSubnormals()
			p.serve(w, p.closed)
		}()
	}
	return p
}

func (p *threadPool) close() {
	select {
	case <-p.closed:
	default:
		close(p.closed)
	}
}

// asWorker makes the calling thread the first worker.
func (p *threadPool) asWorker(work func(*worker)) {
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	defer kernel.RestoreFloatMode(kernel.FlushSubnormals())
	work(p.workers[0])
}

func (p *threadPool) run(g *taskGraph) {
	if len(g.steps) == 0 {
		return
	}
	p.asWorker(func(w *worker) {
		g.unfinished.Store(g.last)
		run := g.run.Add(1)
		p.graph.Store(g)
		for _, s := range g.steps {
			if s.dependencies == 0 {
				s.open(run)
			}
		}
		p.announce()
		p.serve(w, p.done)
		p.graph.Store(nil)
	})
}

func (s *step) open(run uint64) {
	before := s.state.Load()
	s.ended.Store(0)
	s.unfinished.Store(int32(s.tasks))
	for i := range s.queues {
		s.queues[i].fill(i*s.tasks/len(s.queues), (i+1)*s.tasks/len(s.queues))
	}
	s.state.CompareAndSwap(before, 2*run) // unless a worker that was late for the last run has done it all already
}

func (p *threadPool) announce() {
	p.events.Add(1)
	p.ring()
}

func (p *threadPool) ring() {
	if p.sleepers.Load() > 0 {
		select {
		case p.bell <- struct{}{}:
		default:
		}
	}
}

// serve works until it hears from stop.
func (p *threadPool) serve(w *worker, stop chan struct{}) {
	var current *taskGraph
	var run uint64
	first, woken := 0, false // the steps before first have no tasks left
	for {
		events, g := p.events.Load(), p.graph.Load()
		if g != nil && (g != current || g.run.Load() != run) {
			current, run, first = g, g.run.Load(), 0
		}
		var found *step
		for i := first; g != nil && found == nil && i < min(first+lookahead(len(p.workers)), len(g.steps)); i++ {
			if state := g.steps[i].state.Load(); state == 2*run {
				found = g.steps[i]
			} else if state > 2*run && i == first {
				first++
			}
		}
		if found == nil {
			var stopped bool
			woken, stopped = p.await(events, stop)
			if stopped {
				return
			}
			continue
		}
		if woken { // each that finds work wakes two more
			woken = false
			p.ring()
			p.ring()
		}
		p.work(w, g, found, run)
	}
}

// await spins briefly before it sleeps, because most waits are shorter than waking a thread.
func (p *threadPool) await(events uint64, stop chan struct{}) (woken, stopped bool) {
	const spin, checksPerClock = 200 * time.Microsecond, 16
	for began := time.Now(); len(stop) == 0 && time.Since(began) < spin; {
		for range checksPerClock {
			if p.events.Load() != events {
				return false, false
			}
			kernel.Pause()
		}
	}
	p.sleepers.Add(1)
	defer p.sleepers.Add(-1)
	if p.events.Load() != events {
		return false, false
	}
	select {
	case <-p.bell:
		return true, false
	case <-stop:
		return false, true
	}
}

// work does a worker's own tasks of a step, and then steals what is left of the others'.
func (p *threadPool) work(w *worker, g *taskGraph, s *step, run uint64) {
	done, n := int32(0), len(s.queues)
	for i := 0; i < n && (i == 0 || s.state.Load() == 2*run); i++ {
		from, own := &s.queues[(w.index+i)%n], i == 0 && w.index < n
		for task, ok := from.take(own); ok; task, ok = from.take(own) {
			s.run(w, task)
			done++
		}
	}
	s.state.CompareAndSwap(2*run, 2*run+1)
	if done == 0 || s.unfinished.Add(-done) > 0 {
		return
	}
	if s.finish != nil {
		s.finish(w)
	}
	// A worker that the system had put aside may have come back in a later run.
	run = g.run.Load()
	s.state.Store(2*run + 1)
	for _, next := range s.successors {
		if next.ended.Add(1) == next.dependencies {
			next.open(run)
		}
	}
	if s.successors == nil && g.unfinished.Add(-1) == 0 {
		p.done <- struct{}{}
	} else {
		p.announce()
	}
}
