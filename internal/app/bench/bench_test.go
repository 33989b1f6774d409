package bench

import (
	"cmp"
	"fmt"
	"runtime"
	"testing"
	"time"

	"github.com/stipple-ml/stipple/internal/app/platform"
	"github.com/stipple-ml/stipple/internal/engine/native"
	. "github.com/stipple-ml/stipple/internal/testutil/testenv"
)

// BenchmarkWorkloads is stipple bench, for use with Go's profilers.
func BenchmarkWorkloads(b *testing.B) {
	for _, name := range Workloads() {
		b.Run(name, func(b *testing.B) {
			m, err := Train(b.Context(), name, []string{fmt.Sprint("train.steps=", b.N)}, false)
			if err != nil {
				b.Fatal(err)
			}
			b.ReportMetric(m.MsPerStep*1e6, "ns/op")
		})
	}
}

// BenchmarkCeiling models each workload's speed-up over one core. A synchronisation costs what it
// does among this machine's threads, times how many more there would be.
func BenchmarkCeiling(b *testing.B) {
	for _, name := range Workloads() {
		b.Run(name, func(b *testing.B) {
			var one, measured time.Duration
			for _, cores := range []int{1, 16, 64} {
				var ceiling *native.Ceiling
				Must(trainOn(b.Context(), name, []string{"engine=native", "train.steps=1"}, false, func(p *platform.Platform) {
					e := p.Engine.(*native.Engine)
					measured, ceiling = cmp.Or(measured, e.Synchronisation()), e.Model(cores)
				}))
				if cores == 1 {
					one = ceiling.Time(0)
					continue
				}
				synchronisation := measured * time.Duration(cores) / time.Duration(min(runtime.GOMAXPROCS(0), cores))
				b.ReportMetric(float64(one)/float64(ceiling.Time(synchronisation)), fmt.Sprintf("x/%d-cores", cores))
			}
			b.ReportMetric(float64(measured), "ns/sync")
			b.ReportMetric(float64(one), "ns/op")
		})
	}
}
