package cluster

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strconv"
	"strings"

	"github.com/stipple-ml/stipple/internal/base/dynlib"
)

// LauncherSize is the world size that mpirun or srun announces, and the variable that it is in. Slurm's is
// that of srun's step, which a batch script alone does not set.
func LauncherSize() (size int, variable string) {
	for _, name := range []string{"OMPI_COMM_WORLD_SIZE", "PMI_SIZE", "SLURM_STEP_NUM_TASKS"} {
		if size, err := strconv.Atoi(os.Getenv(name)); err == nil {
			return size, name
		}
	}
	return 1, ""
}

// installHint says how to get MPI.
const installHint = "install Open MPI or MPICH, load its module, or set libmpi to its library"

// candidates lists the libraries that could belong to the launcher, those beside it first.
func candidates(launcher string) (paths []string) {
	openMPI, mpich := []string{"libmpi.so.40"}, []string{"libmpi.so.12", "libmpich.so.12"}
	if runtime.GOOS == "darwin" {
		openMPI, mpich = []string{"libmpi.40.dylib"}, []string{"libmpi.12.dylib"}
	}
	names := map[string][]string{"OMPI_COMM_WORLD_SIZE": openMPI, "PMI_SIZE": slices.Concat(mpich, openMPI)}[launcher]
	if names == nil {
		names = slices.Concat(openMPI, mpich)
	}
	var dirs []string
	if mpirun, err := exec.LookPath("mpirun"); err == nil {
		prefix := filepath.Dir(filepath.Dir(mpirun))
		dirs = []string{filepath.Join(prefix, "lib"), filepath.Join(prefix, "lib64")}
	}
	for _, dir := range append(dirs, "") {
		for _, name := range names {
			paths = append(paths, filepath.Join(dir, name))
		}
	}
	return paths
}

// openLibrary loads the one that the user names, or else the first that it finds.
func openLibrary(setting string) (library dynlib.Library, path string, err error) {
	if err := dynlib.Supported(); err != nil {
		return 0, "", err
	}
	// These libraries would replace Go's signal handlers with their own.
	for name, value := range map[string]string{
		"OMPI_MCA_opal_signal": "", "UCX_ERROR_SIGNALS": "", "UCX_DEBUG_SIGNO": "0",
		"IPATH_NO_BACKTRACE": "1", "HFI_NO_BACKTRACE": "1",
	} {
		dynlib.SetDefault(name, value)
	}
	if setting != "" {
		library, err = dynlib.Open(setting)
		return library, setting, err
	}
	_, launcher := LauncherSize()
	for _, path := range candidates(launcher) {
		library, err = dynlib.Open(path)
		if err == nil {
			return library, path, nil
		}
	}
	return 0, "", fmt.Errorf("no MPI library was found (%w): %s", err, installHint)
}

// affinity gives this process's host and CPU affinity list.
func affinity() (host, processors string) {
	host, _ = os.Hostname()
	status, _ := os.ReadFile("/proc/self/status")
	_, processors, _ = strings.Cut(string(status), "Cpus_allowed_list:")
	processors, _, _ = strings.Cut(processors, "\n")
	return host, processors
}

// findLocalRanks sets LocalRank and LocalPeers.
func (w *World) findLocalRanks() {
	host, processors := affinity()
	for rank, other := range AllGather(*w, [2]string{host, processors}) {
		if other[0] == host && rank < w.Rank {
			w.LocalRank++
		}
		if other == [2]string{host, processors} && rank != w.Rank {
			w.LocalPeers++
		}
	}
}
