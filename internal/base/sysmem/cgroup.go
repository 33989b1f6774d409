package sysmem

import (
	"io/fs"
	"math"
	"os"
	"path"
	"runtime"
	"slices"
	"strings"
)

// Processors is GOMAXPROCS, or fewer if an enclosing cgroup has a lower CPU quota: Go reads only the process's own.
// As in Go, a quota is rounded up to at least 2, and the variable GOMAXPROCS overrides it.
func Processors() int {
	if os.Getenv("GOMAXPROCS") != "" {
		return runtime.GOMAXPROCS(0)
	}
	return int(min(float64(runtime.GOMAXPROCS(0)), max(math.Ceil(cgroupCPUs(host)), 2)))
}

func cgroupMemory(root fs.FS) float64 {
	least := math.Inf(1)
	for _, dir := range cgroups(root, "memory") {
		least = min(least, limit(read(root, dir+"/memory.max")), limit(read(root, dir+"/memory.limit_in_bytes")),
			limit(after(read(root, dir+"/memory.stat"), "hierarchical_memory_limit"))) // v1's, with ancestors that a container hides
	}
	return least
}

func cgroupCPUs(root fs.FS) float64 {
	least := math.Inf(1)
	for _, dir := range cgroups(root, "cpu") {
		quota, period, isV2 := strings.Cut(read(root, dir+"/cpu.max"), " ")
		if !isV2 {
			quota, period = read(root, dir+"/cpu.cfs_quota_us"), read(root, dir+"/cpu.cfs_period_us")
		}
		if cpus := limit(quota) / limit(period); cpus > 0 { // not NaN, as it is without either
			least = min(least, cpus)
		}
	}
	return least
}

// cgroups lists the folders of the process's cgroup and of its ancestors, in v2 and in a controller's v1 hierarchy.
// Slurm and systemd set their limits on an ancestor.
func cgroups(root fs.FS, controller string) (dirs []string) {
	has := func(list string) bool { return slices.Contains(strings.Split(list, ","), controller) }
	own := map[string]string{} // by the type of file system
	for line := range strings.SplitSeq(read(root, "proc/self/cgroup"), "\n") {
		switch fields := strings.SplitN(line, ":", 3); { // ID:CONTROLLERS:PATH
		case len(fields) < 3:
		case fields[0] == "0":
			own["cgroup2"] = fields[2]
		case has(fields[1]):
			own["cgroup"] = fields[2]
		}
	}
	unescape := strings.NewReplacer(`\040`, " ", `\134`, `\`).Replace
	for line := range strings.SplitSeq(read(root, "proc/self/mountinfo"), "\n") {
		// ID PARENT DEVICE ROOT MOUNTPOINT ... - TYPE SOURCE OPTIONS
		left, right, _ := strings.Cut(line, " - ")
		mount, system := strings.Fields(left), strings.Fields(right)
		if len(mount) < 5 || len(system) < 3 || own[system[0]] == "" || system[0] == "cgroup" && !has(system[2]) {
			continue
		}
		// A container may have only its own subtree mounted.
		within := strings.TrimPrefix(own[system[0]]+"/", unescape(mount[3])+"/")
		for dir := path.Join("/", within); ; dir = path.Dir(dir) {
			dirs = append(dirs, path.Join(".", unescape(mount[4]), dir))
			if dir == "/" {
				break
			}
		}
	}
	return dirs
}
