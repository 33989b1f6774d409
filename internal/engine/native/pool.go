package native

import (
	"runtime"
	"sync/atomic"
	"time"

	"github.com/stipple-ml/stipple/internal/engine/native/kernel"
)

// A step is a number of independent tasks. The next step starts when all are done.
type step struct {
	tasks   int
	scratch int // floats that a task needs
	run     func(w *worker, task int)
	finish  func(w *worker) // optional; runs once, after the tasks

	cost Cost // of one run; its Time is that of the last one that was timed
}

// A worker is what one thread has to itself.
type worker struct {
	*kernel.Set
	scratch []float32
	loop    loopState
	sleeper
}

// A pool runs steps on the caller's thread and its own. It does not allocate.
type pool struct {
	workers []*worker // the first is the caller
	step    *step
	closed  atomic.Bool

	// Taking one from unclaimed is what allows a worker to read step.
	unclaimed, unfinished atomic.Int64
}

func newPool(threads int, kernels *kernel.Set) *pool {
	p := &pool{}
	for range threads {
		p.workers = append(p.workers, &worker{Set: kernels, sleeper: sleeper{bell: make(chan struct{}, 1)}})
	}
	for _, w := range p.workers[1:] {
		go p.serve(w)
	}
	return p
}

func (p *pool) close() {
	p.closed.Store(true)
	for _, w := range p.workers {
		w.wake()
	}
}

func (p *pool) serve(w *worker) {
	runtime.LockOSThread() // never unlocked: the thread ends with its float mode
	kernel.FlushSubnormals()
	for !p.closed.Load() {
		p.work(w)
		w.waitUntil(func() bool { return p.unclaimed.Load() > 0 || p.closed.Load() })
	}
}

func (p *pool) run(steps []*step, scratch int, timed bool) {
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	defer kernel.RestoreFloatMode(kernel.FlushSubnormals())
	for _, w := range p.workers {
		if len(w.scratch) < scratch {
			w.scratch = aligned(scratch)
		}
	}
	caller, began := p.workers[0], time.Now()
	for _, s := range steps {
		if s.tasks == 1 {
			s.run(caller, 0)
		} else {
			p.share(s)
		}
		if s.finish != nil {
			s.finish(caller)
		}
		if timed {
			s.cost.Time = time.Since(began)
			began = began.Add(s.cost.Time)
		}
	}
}

func (p *pool) share(s *step) {
	p.step = s
	p.unfinished.Store(int64(s.tasks))
	p.unclaimed.Store(int64(s.tasks))
	for _, w := range p.workers[1:min(len(p.workers), s.tasks)] {
		w.wake()
	}
	p.work(p.workers[0])
	p.workers[0].waitUntil(func() bool { return p.unfinished.Load() == 0 })
}

func (p *pool) work(w *worker) {
	for {
		n := p.unclaimed.Load()
		if n == 0 {
			return
		}
		if p.unclaimed.CompareAndSwap(n, n-1) {
			p.step.run(w, p.step.tasks-int(n))
			if p.unfinished.Add(-1) == 0 {
				p.workers[0].wake()
			}
		}
	}
}

// A sleeper spins briefly before it blocks, because most waits between steps are
// shorter than waking a thread.
type sleeper struct {
	asleep atomic.Bool
	bell   chan struct{}
}

func (s *sleeper) waitUntil(ready func() bool) {
	const spin = 200 * time.Microsecond
	for start := time.Now(); !ready(); {
		if time.Since(start) > spin {
			s.asleep.Store(true)
			if !ready() {
				<-s.bell
			}
			s.asleep.Store(false)
			start = time.Now()
		}
	}
}

func (s *sleeper) wake() {
	if s.asleep.Load() {
		select {
		case s.bell <- struct{}{}:
		default:
		}
	}
}
