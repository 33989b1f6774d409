package platform

import (
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"

	"github.com/stipple-ml/stipple/internal/base/atomicfile"
	"github.com/stipple-ml/stipple/internal/base/fault"
	"github.com/stipple-ml/stipple/internal/engine"
	"github.com/stipple-ml/stipple/internal/engine/native"
	"github.com/stipple-ml/stipple/internal/engine/selfcheck"
	"github.com/stipple-ml/stipple/internal/engine/torch"
	"github.com/stipple-ml/stipple/internal/ir"
)

// A verdict says, for the key of each feature that failed the self-check, how it did.
type verdict map[string]string

const fusionKey, graphsKey = "gpu.fusion", "gpu.graphs"

// An examiner compares a device with the native engine.
type examiner struct {
	*Platform
	trials []selfcheck.Trial
	report func(topic, text string)

	expected map[selfcheck.Trial][][]float32
}

// examiner makes a thorough one for stipple doctor --test, and else one that takes a few seconds.
func (p *Platform) examiner(report func(topic, text string)) *examiner {
	types := []ir.Type{ir.Float32, ir.BFloat16, ir.Float16}
	if p.gpu && p.device().Major < 8 {
		types = slices.Delete(types, 1, 2)
	}
	x := &examiner{Platform: p, report: report, expected: map[selfcheck.Trial][][]float32{}}
	if report == nil {
		types, x.report = types[:2], func(string, string) {}
	}
	for _, t := range types {
		x.trials = append(x.trials, selfcheck.Trial{Type: t, Side: 32, Steps: 4})
		if report != nil {
			x.trials = append(x.trials, selfcheck.Trial{Type: t, Side: 136, Steps: 12})
		}
	}
	return x
}

// compare returns how an engine with so many ranks fails, if it does. It makes all trials, so that ranks keep in step.
func (x *examiner) compare(topic string, e engine.Engine, ranks int) (failure error) {
	for _, t := range x.trials {
		if x.expected[t] == nil {
			reference, err := native.New(native.Options{})
			if err != nil {
				return err
			}
			x.expected[t], err = t.Train(reference, 1)
			reference.Close()
			if err != nil {
				return err
			}
		}
		got, err := t.Train(e, ranks)
		if err != nil {
			x.report(topic, fmt.Sprintf("FAILED, %s: %v", t, err))
			return err
		}
		difference, word := selfcheck.Difference(got, x.expected[t]), "agrees"
		if difference > t.Tolerance() {
			word, failure = "DISAGREES", fmt.Errorf("after %s, it differs from the native engine by a relative %.1e", t, difference)
		}
		x.report(topic, fmt.Sprintf("%s, %s: %.1e, where %g is allowed", word, t, difference, t.Tolerance()))
	}
	return failure
}

// try compares a new engine. A feature that it turns off by itself has failed too.
func (x *examiner) try(topic string, options torch.Options) error {
	var warning error
	options.Warn = func(message string) { warning = errors.New(message) }
	e, err := torch.New(x.library, options)
	if err != nil {
		return err
	}
	defer e.Close()
	if err := x.compare(topic, e, 1); err != nil {
		return err
	}
	if warning != nil {
		x.report(topic, "FAILED: "+warning.Error())
	}
	return warning
}

// judge tries libtorch alone, and then adds each wanted feature. An error refuses the device.
// The verdict is final unless memory ran out, which may be another process's doing.
func (x *examiner) judge(wanted torch.Options) (v verdict, final bool, err error) {
	options := torch.Options{GPU: wanted.GPU, Threads: wanted.Threads, Compiler: wanted.Compiler}
	if err := x.try("libtorch", options); err != nil {
		return nil, false, fmt.Errorf("it failed the self-check, which stipple doctor --test reports on: %w", err)
	}
	v, final = verdict{}, true
	add := func(key string, feature *bool, on bool) {
		*feature = on
		if !on {
			return
		}
		if err := x.try(key, options); err != nil {
			v[key], *feature, final = err.Error(), false, final && !errors.Is(err, fault.ErrInput)
		}
	}
	add(fusionKey, &options.Fusion, wanted.Fusion)
	add(graphsKey, &options.Graphs, wanted.Graphs)
	return v, final, nil
}

// verdictFile is particular to a GPU, a driver, a libtorch and a build of this program. It is empty if there is no cache.
func (p *Platform) verdictFile(o torch.Options) string {
	if torch.CacheFolder() == "" {
		return ""
	}
	identity := fmt.Append(nil, o.Fusion, o.Graphs, torch.GPUs().Driver)
	if p.gpu {
		identity = fmt.Append(identity, p.device().Name)
	}
	program, _ := os.Executable() // if it is unknown, so is its time
	for _, path := range []string{p.library.Path, program} {
		if info, err := os.Stat(path); err == nil {
			identity = fmt.Append(identity, path, info.Size(), info.ModTime().Unix())
		}
	}
	driver, _ := os.ReadFile("/proc/driver/nvidia/version") // which some containers hide
	return filepath.Join(torch.CacheFolder(), fmt.Sprintf("%.16x.verdict", sha256.Sum256(append(driver, identity...))))
}

// selfCheck turns off the features that fail on this device. It goes by the last verdict, unless it has someone to report to.
func (p *Platform) selfCheck(options *torch.Options) error {
	var v verdict
	path := p.verdictFile(*options)
	if text, err := os.ReadFile(path); err != nil || json.Unmarshal(text, &v) != nil || p.report != nil {
		var final bool
		v, final, err = p.examiner(p.report).judge(*options)
		if err != nil {
			_ = os.Remove(path) // there may be none
			return err
		}
		if text, err := json.Marshal(v); err == nil && final && path != "" {
			_ = atomicfile.Publish(path, atomicfile.Text(string(text))) // without it, the next run checks again
		}
	}
	options.Fusion, options.Graphs = options.Fusion && v[fusionKey] == "", options.Graphs && v[graphsKey] == ""
	for _, key := range slices.Sorted(maps.Keys(v)) {
		p.noteFailed(key, v[key])
	}
	return nil
}

func (p *Platform) noteFailed(key, cause string) {
	p.failed = true
	p.Notes = append(p.Notes, fmt.Sprintf("warning: %s is off, which is slower, because it failed the self-check: %s", key, cause))
}
