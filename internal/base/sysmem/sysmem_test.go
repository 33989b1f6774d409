package sysmem

import (
	"errors"
	"math"
	"testing"
	"testing/fstest"

	"github.com/stipple-ml/stipple/internal/base/fault"
)

const (
	gigabyte = 1 << 30
	v2       = "30 25 0:26 / /sys/fs/cgroup rw,nosuid shared:4 - cgroup2 cgroup2 rw,nsdelegate\n"
	v1       = "37 36 0:33 / /sys/fs/cgroup/cpu,cpuacct rw - cgroup cgroup rw,cpu,cpuacct\n" +
		"40 36 0:36 / /sys/fs/cgroup/memory rw - cgroup cgroup rw,memory\n" +
		"46 36 0:42 / /sys/fs/cgroup/unified rw - cgroup2 cgroup2 rw\n"
)

type files = map[string]string

// machine has 64 GB of RAM and swap.
func machine(others files) fstest.MapFS {
	root := fstest.MapFS{"proc/meminfo": {Data: []byte("MemTotal:  62914560 kB\nSwapTotal:  4194304 kB\n")}}
	for name, text := range others {
		root[name] = &fstest.MapFile{Data: []byte(text + "\n")}
	}
	return root
}

func TestTheTightestCgroupCounts(t *testing.T) {
	none := math.Inf(1)
	for name, c := range map[string]struct {
		files           files
		gigabytes, cpus float64
	}{
		"no cgroups": {nil, 64, none},
		"Slurm on v2": {files{
			"proc/self/mountinfo": v2, "proc/self/cgroup": "0::/slurm/job_7/step_0/task_0",
			"sys/fs/cgroup/slurm/memory.max":                     "34359738368",
			"sys/fs/cgroup/slurm/cpu.max":                        "350000 100000",
			"sys/fs/cgroup/slurm/job_7/memory.max":               "4294967296",
			"sys/fs/cgroup/slurm/job_8/memory.max":               "1073741824",
			"sys/fs/cgroup/slurm/job_7/step_0/task_0/memory.max": "max",
			"sys/fs/cgroup/slurm/job_7/step_0/task_0/cpu.max":    "max 100000",
		}, 4, 3.5},
		"Slurm on v1": {files{
			"proc/self/mountinfo": v1, "proc/self/cgroup": "5:cpuset:/other\n4:memory:/job_7/step_0\n2:cpu,cpuacct:/a/b\n0::/",
			"sys/fs/cgroup/memory/job_7/memory.limit_in_bytes":        "2147483648",
			"sys/fs/cgroup/memory/job_7/step_0/memory.limit_in_bytes": "9223372036854771712",
			"sys/fs/cgroup/cpu,cpuacct/a/cpu.cfs_quota_us":            "300000",
			"sys/fs/cgroup/cpu,cpuacct/a/cpu.cfs_period_us":           "50000",
			"sys/fs/cgroup/cpu,cpuacct/a/b/cpu.cfs_quota_us":          "-1",
			"sys/fs/cgroup/cpu,cpuacct/a/b/cpu.cfs_period_us":         "100000",
		}, 2, 6},
		"a container on v2": {files{"proc/self/mountinfo": v2, "proc/self/cgroup": "0::/", "sys/fs/cgroup/memory.max": "8589934592"}, 8, none},
		"above the RAM":     {files{"proc/self/mountinfo": v2, "proc/self/cgroup": "0::/", "sys/fs/cgroup/memory.max": "999999999999"}, 64, none},
		"a mounted subtree": {files{
			"proc/self/mountinfo": `40 36 0:36 /pod\134x2d1 /my\040cgroups ro - cgroup cgroup rw,memory`, "proc/self/cgroup": `4:memory:/pod\x2d1/inner`,
			"my cgroups/inner/memory.limit_in_bytes": "3221225472",
		}, 3, none},
		"a hidden ancestor": {files{
			"proc/self/mountinfo": v1, "proc/self/cgroup": "4:memory:/",
			"sys/fs/cgroup/memory/memory.stat": "cache 0\nhierarchical_memory_limit 1073741824\ntotal_cache 0",
		}, 1, none},
	} {
		root := machine(c.files)
		if memory, cpus := sharedMemory(root)/gigabyte, cgroupCPUs(root); memory != c.gigabytes || cpus != c.cpus {
			t.Errorf("%s: %v GB and %v CPUs, want %v and %v", name, memory, cpus, c.gigabytes, c.cpus)
		}
	}
	if got := sharedMemory(fstest.MapFS{}); got != 0 {
		t.Errorf("a system without /proc has %v", got)
	}
}

func TestUlimitsCount(t *testing.T) {
	for limits, want := range map[string]float64{
		"Max data size  unlimited  unlimited  bytes\nMax address space  unlimited  unlimited  bytes":   math.Inf(1),
		"Max data size  unlimited  unlimited  bytes\nMax address space  4294967296  unlimited  bytes":  3,
		"Max data size  2147483648  unlimited  bytes\nMax address space  4294967296  unlimited  bytes": 2,
	} {
		root := machine(files{"proc/self/limits": limits, "proc/self/status": "VmSize:\t 1148576 kB\nVmData:\t  100000 kB"})
		if got := ownMemory(root) / gigabyte; got != want {
			t.Errorf("%s: %v GB, want %v", limits, got, want)
		}
	}
}

func TestCheck(t *testing.T) {
	err := Check("this", 1.5*gigabyte, 300<<20, "do less")
	if !errors.Is(err, fault.ErrInput) || err.Error() != "this needs at least 1.5 GB of memory, and there is 300 MB: do less" {
		t.Error(err)
	}
	if err := errors.Join(Check("what fits", 5, 5, ""), Check("anything", 5, 0, "")); err != nil {
		t.Error(err)
	}
}
