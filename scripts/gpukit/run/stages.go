package main

import (
	"cmp"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"runtime"
	"slices"
	"strings"
)

// Each stage gives its jobs, and how many may run at once.
var stages = map[string]func(*kit) (jobs []job, atOnce int){"tests": tests, "learn": learn, "bench": bench, "threads": threads}

var (
	skipped     = regexp.MustCompile(`(?m)^\s*--- SKIP`)
	testResult  = regexp.MustCompile(`(?m)^--- (FAIL|SKIP).*`)
	benchResult = regexp.MustCompile(`(?m)^(PyTorch |geometric mean|\w+: (stipple|\w+ PyTorch) ).*`)
)

// selections are for the packages whose other tests do not use the device, or need what such a machine lacks. Each is a job.
var selections = map[string][]string{
	"internal/engine/torch": {
		"Conformance$|Exceptions", "ConformanceFused/operations/^[a-c]", "ConformanceFused/operations/^[d-m]", "ConformanceFused/operations/^[^a-m]",
		"ConformanceFused/^random_g", "ConformanceFused/^random_[^g]", "ConformanceFused/^([^or]|ro)",
	},
	"internal/engine/fusion": {"AgreesWithNative"},
	"internal/app/platform":  {"WrongKernel"},
	"internal/app/training":  {"OnTorch|BetweenEngines", "NarrowPrecisions"},
	"internal/app/verify":    {"Fixtures"},
	"internal/app/cli":       {"RanksGiveTheSameLosses/torch"},
}

func (k *kit) stipple() string { return filepath.Join(k.programs, "stipple") }

func tests(k *kit) (jobs []job, atOnce int) {
	jobs = []job{{name: "doctor", command: []string{k.stipple(), "doctor", "--test", "engine=torch", "device=" + k.device}, result: regexp.MustCompile(`(?m)^(torch|GPU|a run).*`)}}
	for _, folder := range k.tests {
		if _, err := exec.LookPath("mpirun"); err != nil && folder == "internal/app/cli" {
			fmt.Fprintf(k.table, "| %s | not run: there is no mpirun | | |\n", folder)
			continue
		}
		patterns, selected := selections[folder]
		if !selected {
			patterns = []string{"PyTorch|Twin|EachEngine|NoGradient|DeadCodes"}
		}
		for _, pattern := range patterns {
			name := folder + " " + strings.ReplaceAll(pattern, "|", ", ")
			jobs = append(jobs, job{name, folder, []string{filepath.Join(k.programs, folder+".test"), "-test.v", "-test.run=" + pattern}, testResult})
		}
	}
	return jobs, max(runtime.NumCPU()*3/4, 2)
}

func learn(k *kit) (jobs []job, atOnce int) {
	result := regexp.MustCompile(`(?m)^(finished|best|warning).*`)
	for _, demo := range []string{"segment", "nuclei", "stereo", "flow", "depth", "autoencode"} {
		for _, precision := range []string{"fp32", "bf16"} {
			name := demo + "-" + precision
			command := []string{k.stipple(), "demo", demo, "engine=torch", "device=" + k.device, "precision=" + precision, "--out", filepath.Join(k.programs, name)}
			jobs = append(jobs, job{name: name, command: append(command, strings.Fields(os.Getenv("SETTINGS"))...), result: result})
		}
	}
	return jobs, max(runtime.NumCPU()/4, 1)
}

func (k *kit) benchmark(name, flags string) job {
	python := []string{cmp.Or(os.Getenv("STIPPLE_PYTHON"), "python3"), "reference/bench.py", k.stipple(), "--workloads", "all", "--together"}
	return job{name: name, command: slices.Concat(python, strings.Fields(flags), strings.Fields(os.Getenv("BENCH"))), result: benchResult}
}

func bench(k *kit) (jobs []job, atOnce int) {
	flags := "--rounds 1 --steps 50 --patience 240 --device " + k.device
	return []job{
		k.benchmark("bf16", flags+" --precision bf16"),
		k.benchmark("fp32", flags+" --eager-only"),
		k.benchmark("large bf16", flags+" --eager-only --precision bf16 --scale 8"),
	}, 1
}

func threads(k *kit) (jobs []job, atOnce int) {
	counts := []string{fmt.Sprint(runtime.NumCPU())}
	for n := 1; n < runtime.NumCPU(); n *= 4 {
		counts = append(counts, fmt.Sprint(n))
	}
	return []job{k.benchmark("threads", "--rounds 1 --steps 3 --eager-only --threads "+strings.Join(counts, ","))}, 1
}
