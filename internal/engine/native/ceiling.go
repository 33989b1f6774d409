package native

import (
	"math"
	"slices"
	"sync/atomic"
	"time"
)

// A Ceiling is a model of a machine with more cores. Programs are cut up for it, each task is timed alone, and the
// thread pool's schedule is simulated. It leaves out memory bandwidth and caches, so a real machine will do worse.
type Ceiling struct {
	cores int
	times map[*plan][][]time.Duration // the least so far, by step and task; a step's finish comes last
}

// Model has later programs compiled for some cores, and run on one.
func (e *Engine) Model(cores int) *Ceiling {
	e.ceiling = &Ceiling{cores, map[*plan][][]time.Duration{}}
	return e.ceiling
}

// threads is what programs are cut up for.
func (e *Engine) threads() int {
	if e.ceiling != nil {
		return e.ceiling.cores
	}
	return len(e.pool.workers)
}

func (c *Ceiling) measure(p *plan, w *worker) {
	if c.times[p] == nil {
		for _, s := range p.steps {
			c.times[p] = append(c.times[p], slices.Repeat([]time.Duration{math.MaxInt64}, s.tasks+1))
		}
	}
	for i, s := range p.steps {
		for task, least := range c.times[p][i] {
			began := time.Now()
			if task < s.tasks {
				s.run(w, task)
			} else if s.finish != nil {
				s.finish(w)
			}
			c.times[p][i][task] = min(least, time.Since(began))
		}
	}
}

// Time is that of one run of each program, if it takes so long for a step's end to set all cores going. Fewer take their share of that.
func (c *Ceiling) Time(synchronisation time.Duration) (total time.Duration) {
	for p, times := range c.times {
		total += simulate(p.steps, times, c.cores, synchronisation)
	}
	return total
}

func simulate(steps []*step, times [][]time.Duration, cores int, synchronisation time.Duration) (end time.Duration) {
	type progress struct {
		opens, ends    time.Duration
		waiting, taken int
	}
	all, free := map[*step]*progress{}, make([]time.Duration, cores)
	for _, s := range steps {
		all[s] = &progress{waiting: int(s.dependencies)}
	}
	for first := 0; first < len(steps); {
		core, chosen := slices.Index(free, slices.Min(free)), -1
		for i := first; i < min(first+lookahead(cores), len(steps)); i++ {
			if p := all[steps[i]]; p.waiting == 0 && p.taken < steps[i].tasks && (chosen < 0 || p.opens < all[steps[chosen]].opens) {
				chosen = i
				if p.opens <= free[core] {
					break
				}
			}
		}
		s, p := steps[chosen], all[steps[chosen]]
		free[core] = max(free[core], p.opens) + times[chosen][p.taken]
		p.ends, p.taken = max(p.ends, free[core]), p.taken+1
		if p.taken < s.tasks {
			continue
		}
		p.ends += times[chosen][s.tasks]
		end = max(end, p.ends)
		for _, next := range s.successors {
			all[next].opens = max(all[next].opens, p.ends+synchronisation*time.Duration(min(next.tasks, cores))/time.Duration(cores))
			all[next].waiting--
		}
		for first < len(steps) && all[steps[first]].taken == steps[first].tasks {
			first++
		}
	}
	return end
}

// Synchronisation measures how long the end of one step takes to set all the engine's threads going on the next.
func (e *Engine) Synchronisation() time.Duration {
	const count, rounds = 200, 20
	threads := len(e.pool.workers)
	var begun atomic.Int64
	steps := make([]*step, count)
	for i := count - 1; i >= 0; i-- {
		steps[i] = &step{tasks: threads, run: func(*worker, int) {
			all := (begun.Add(1) + int64(threads) - 1) / int64(threads) * int64(threads)
			for begun.Load() < all { // so that no thread does two of the tasks
				continue
			}
		}}
		if i+1 < count {
			steps[i].successors = steps[i+1:][:1]
		}
	}
	g, least := newTaskGraph(steps, threads), time.Duration(math.MaxInt64)
	for range rounds {
		began := time.Now()
		e.pool.run(g)
		least = min(least, time.Since(began))
	}
	return least / count
}
