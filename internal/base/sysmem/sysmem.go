// Package sysmem reports the memory and the processors that the process may use, and the memory that it has used.
package sysmem

import (
	"fmt"
	"io/fs"
	"math"
	"os"
	"strconv"
	"strings"
	"sync"

	"github.com/stipple-ml/stipple/internal/base/fault"
)

var (
	host       = os.DirFS("/")
	hostShared = sync.OnceValue(func() float64 { return sharedMemory(host) })
)

// Memory is the bytes that the process may use: the least of RAM and swap, its cgroups' limits and its ulimits.
// It is 0 where that is unknown.
func Memory() int64 { return Share(1) }

// Share is [Memory] for each of several processes of one job on this machine.
func Share(processes int) int64 { return int64(min(hostShared()/float64(processes), ownMemory(host))) }

// sharedMemory is the limit on all the processes of a job together.
func sharedMemory(root fs.FS) float64 {
	info := read(root, "proc/meminfo")
	return min(kilobytes(info, "MemTotal:")+kilobytes(info, "SwapTotal:"), cgroupMemory(root))
}

// ownMemory is what ulimit -v and -d leave. The first also counts code, and the addresses that are only reserved.
func ownMemory(root fs.FS) float64 {
	limits := read(root, "proc/self/limits")
	addresses := limit(after(limits, "Max address space"))
	if !math.IsInf(addresses, 1) {
		status := read(root, "proc/self/status")
		addresses = max(addresses-(kilobytes(status, "VmSize:")-kilobytes(status, "VmData:")), 1)
	}
	return min(addresses, limit(after(limits, "Max data size")))
}

// Check refuses work that needs more bytes than there are. A memory of 0 is unknown, and refuses nothing.
func Check(work string, need float64, memory int64, advice string) error {
	if memory == 0 || need <= float64(memory) {
		return nil
	}
	return fault.Input("%s needs at least %s of memory, and there is %s: %s", work, Format(need), Format(float64(memory)), advice)
}

// Format writes bytes in MB or GB.
func Format(bytes float64) string {
	if bytes < 1<<30 {
		return fmt.Sprintf("%.0f MB", bytes/(1<<20))
	}
	return fmt.Sprintf("%.1f GB", bytes/(1<<30))
}

// PeakRSS is the process's peak resident set size in bytes, or 0 where that is unknown.
func PeakRSS() int64 {
	if peak := kilobytes(read(host, "proc/self/status"), "VmHWM:"); peak > 0 {
		return int64(peak)
	}
	return peakFromUsage()
}

// read gives "" for a file that this system lacks.
func read(root fs.FS, name string) string {
	text, _ := fs.ReadFile(root, name)
	return strings.TrimSpace(string(text))
}

// after gives the word that follows a label, or "".
func after(text, label string) string {
	_, rest, _ := strings.Cut(text, label)
	for word := range strings.FieldsSeq(rest) {
		return word
	}
	return ""
}

// kilobytes reads a line such as "MemTotal: 123 kB", and returns bytes.
func kilobytes(text, label string) float64 {
	n, _ := strconv.ParseFloat(after(text, label), 64)
	return n * 1024
}

// limit is infinite for all that stands for none: "max", "unlimited", -1 and a missing file.
func limit(word string) float64 {
	if n, err := strconv.ParseFloat(word, 64); err == nil && n > 0 {
		return n
	}
	return math.Inf(1)
}
