package native

import (
	"runtime"
	"sync/atomic"
	"time"

	"golang.org/x/sys/cpu"

	"github.com/stipple-ml/stipple/internal/engine/native/kernel"
)

// A step is a number of independent tasks. It is a parallel for, with a barrier before the next step.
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
	scratch    []float32
	loop       loopState
	prefetcher prefetcher
	sleeper
	_ cpu.CacheLinePad
	queue
	_ cpu.CacheLinePad
}

// A queue is a work-stealing deque over a range of a step's tasks. Its worker takes them from the front,
// so that it goes through memory in order, and others that have run out steal from the back.
type queue struct{ bounds atomic.Uint64 }

func (q *queue) fill(begin, end int) { q.bounds.Store(uint64(begin)<<32 | uint64(end)) }

func (q *queue) empty() bool {
	bounds := q.bounds.Load()
	return uint32(bounds>>32) == uint32(bounds)
}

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

// A threadPool runs steps on the caller's thread and its own. It does not allocate.
type threadPool struct {
	workers    []*worker // the first is the caller
	step       *step     // which a worker may read once it has taken a task
	closed     atomic.Bool
	unfinished atomic.Int64
}

func newPool(threads int, kernels *kernel.Set) *threadPool {
	p := &threadPool{}
	for range threads {
		p.workers = append(p.workers, &worker{Set: kernels, sleeper: sleeper{bell: make(chan struct{}, 1)}})
	}
	for i := 1; i < threads; i++ {
		go p.serve(i)
	}
	return p
}

func (p *threadPool) close() {
	p.closed.Store(true)
	for _, w := range p.workers {
		w.wake()
	}
}

func (p *threadPool) serve(index int) {
	runtime.LockOSThread() // never unlocked: the thread ends with its float mode
	kernel.FlushSubnormals()
	for w := p.workers[index]; !p.closed.Load(); {
		p.work(index)
		w.waitUntil(func() bool { return !w.empty() || p.closed.Load() })
	}
}

func (p *threadPool) run(steps []*step, timed bool) {
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	defer kernel.RestoreFloatMode(kernel.FlushSubnormals())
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

func (p *threadPool) share(s *step) {
	p.step = s
	p.unfinished.Store(int64(s.tasks))
	n := min(len(p.workers), s.tasks)
	for i, w := range p.workers[:n] {
		w.fill(i*s.tasks/n, (i+1)*s.tasks/n)
		w.wake()
	}
	p.work(0)
	p.workers[0].waitUntil(func() bool { return p.unfinished.Load() == 0 })
}

// work does one worker's tasks, and then steals what is left of the others'.
func (p *threadPool) work(index int) {
	w, done := p.workers[index], 0
	for i := range p.workers {
		from := p.workers[(index+i)%len(p.workers)]
		for task, ok := from.take(i == 0); ok; task, ok = from.take(i == 0) {
			p.step.run(w, task)
			done++
		}
	}
	if done > 0 && p.unfinished.Add(int64(-done)) == 0 {
		p.workers[0].wake()
	}
}

// A sleeper spins briefly before it parks, because most waits between steps are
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
