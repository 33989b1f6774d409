// Package sysmem reports the memory that the process may use, and has used.
package sysmem

import (
	"os"
	"strconv"
	"strings"
)

// Memory is the bytes of RAM and swap, or the cgroup's limit if that is lower. It is 0 where that is
// unknown.
func Memory() int64 {
	total := kilobytes("/proc/meminfo", "MemTotal:") + kilobytes("/proc/meminfo", "SwapTotal:")
	for _, path := range []string{"/sys/fs/cgroup/memory.max", "/sys/fs/cgroup/memory/memory.limit_in_bytes"} {
		text, _ := os.ReadFile(path)
		if limit, err := strconv.ParseInt(strings.TrimSpace(string(text)), 10, 64); err == nil {
			total = min(total, limit)
		}
	}
	return total
}

// PeakRSS is the process's peak resident set size in bytes, or 0 where that is unknown.
func PeakRSS() int64 {
	if peak := kilobytes("/proc/self/status", "VmHWM:"); peak > 0 {
		return peak
	}
	return peakFromUsage()
}

// kilobytes reads a line such as "MemTotal: 123 kB", and returns bytes.
func kilobytes(path, label string) int64 {
	text, _ := os.ReadFile(path)
	_, rest, _ := strings.Cut(string(text), label)
	number, _, _ := strings.Cut(strings.TrimSpace(rest), " ")
	n, _ := strconv.ParseInt(number, 10, 64)
	return n << 10
}
