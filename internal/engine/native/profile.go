package native

import "time"

// A Part is the steps of one kind in one layer. Elementwise work is fused across
// operations, so its kinds are fused_loop and fused_reduction.
type Part struct{ Operation, Layer string }

// A Cost is what a part took.
type Cost struct {
	Part
	Time  time.Duration
	FLOPs float64 // of convolutions and GEMMs, without the savings of Winograd
	Bytes float64 // of operands and results, each counted once for each step
}

// A Profile adds up the costs of runs.
type Profile map[Part]Cost

// Profile has all later runs timed step by step, and added to the result.
func (e *Engine) Profile() Profile {
	e.profile = Profile{}
	return e.profile
}

// Add charges a cost to a part.
func (p Profile) Add(part Part, c Cost) {
	sum := p[part]
	p[part] = Cost{part, sum.Time + c.Time, sum.FLOPs + c.FLOPs, sum.Bytes + c.Bytes}
}

// record runs the steps one at a time.
func (p Profile) record(pool *threadPool, steps []*step) {
	for _, s := range steps {
		alone := newTaskGraph([]*step{{tasks: s.tasks, run: s.run, finish: s.finish}}, len(pool.workers))
		cost, began := s.cost, time.Now()
		pool.run(alone)
		cost.Time = time.Since(began)
		p.Add(cost.Part, cost)
	}
}

// bytesOf does not count what a view only broadcasts.
func bytesOf(views ...view) (total float64) {
	for _, v := range views {
		if v.buffer == nil {
			continue
		}
		floats := 1
		for axis, n := range v.shape {
			if v.strides[axis] != 0 {
				floats *= n
			}
		}
		total += float64(floats * (4 - 2*count(v.narrow)))
	}
	return total
}
