package bench

import (
	"fmt"
	"testing"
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
