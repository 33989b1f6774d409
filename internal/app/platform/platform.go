// Package platform opens what a config runs on: an engine, its device, and the other ranks of an MPI job.
package platform

import (
	"fmt"
	"os"
	"strconv"
	"strings"

	"github.com/stipple-ml/stipple/internal/base/fault"
	"github.com/stipple-ml/stipple/internal/base/sysmem"
	"github.com/stipple-ml/stipple/internal/cluster"
	"github.com/stipple-ml/stipple/internal/config"
	"github.com/stipple-ml/stipple/internal/engine"
	"github.com/stipple-ml/stipple/internal/engine/native"
	"github.com/stipple-ml/stipple/internal/engine/torch"
)

// A Platform is where a config runs: an engine, and any other ranks.
type Platform struct {
	engine.Engine
	World cluster.World
	Notes []string // for the user, on what was picked

	library *torch.Library // nil for the native engine
	gpu     bool
	index   int // of the GPU
	mpi     *cluster.MPI

	sharesGPU bool                     // some two ranks do
	report    func(topic, text string) // hears each result of a thorough self-check
	failed    bool                     // some feature failed the self-check
}

// KernelCompiler is [torch.Options.Compiler], for tests. With one, the torch engine fuses and checks itself on the CPU too.
var KernelCompiler func(torch.Compiler) torch.Compiler

func (p *Platform) device() torch.GPU { return torch.GPUs().List[p.index] }

// chooseEngine loads libtorch if the config asks for it, or leaves the choice open and there is a GPU.
func chooseEngine(c *config.Config) (*Platform, error) {
	p := &Platform{}
	wantsGPU := strings.HasPrefix(c.Device, "cuda")
	if c.Engine == "native" && wantsGPU {
		return nil, c.Errorf("device", "is %s, but the native engine runs on the CPU: set engine to torch or auto", c.Device)
	}
	hasGPU := c.Engine != "native" && c.Device != "cpu" && len(torch.GPUs().List) > 0
	if wantsGPU && !hasGPU {
		return nil, c.Errorf("device", "is %s, but %s", c.Device, torch.GPUs().Absent)
	}
	if c.Engine == "torch" || hasGPU {
		library, err := torch.Load(c.LibTorch)
		if err == nil && len(library.MissingCUDA) > 0 && hasGPU {
			err = fmt.Errorf("%s was built without CUDA: %s", library.Path, torch.Advice)
		}
		switch {
		case err == nil:
			p.library, p.gpu = library, hasGPU
		case wantsGPU || c.Engine == "torch" && library == nil:
			return nil, fault.Input("the torch engine cannot start: %w", err)
		default:
			p.Notes = append(p.Notes, fmt.Sprintf(unusedGPU, err))
			if c.Engine == "torch" {
				p.library = library
			}
		}
	}
	return p, nil
}

// Open is for work that one process does.
func Open(c *config.Config) (*Platform, error) {
	p, err := chooseEngine(c)
	if err == nil {
		err = p.open(c)
	}
	return p, err
}

// OpenDistributed also joins the other processes that a launcher has started, or those of a test, to train together.
func OpenDistributed(c *config.Config, given cluster.World) (*Platform, error) {
	p, err := join(c, given)
	if err == nil && p.World.Distributed() {
		p.chooseRoute(c)
	}
	return p, err
}

// OpenShared is for ranks that share samples out, and sum nothing.
func OpenShared(c *config.Config) (*Platform, error) { return join(c, cluster.World{}) }

// join loads libtorch first, because it may need a newer C++ library than MPI brings.
func join(c *config.Config, given cluster.World) (*Platform, error) {
	p, err := chooseEngine(c)
	if err != nil {
		return nil, err
	}
	p.World = given
	if launched() {
		p.mpi, err = cluster.Load(c.LibMPI)
		if err != nil {
			return nil, fault.Input("a launcher has started several processes, but %w", err)
		}
		p.World, err = p.mpi.Init(timeout(c))
		if err != nil {
			return nil, err
		}
	}
	if err := p.World.SyncError(p.open(c)); err != nil {
		return nil, p.Exit(err)
	}
	p.compareRanks()
	return p, nil
}

// RequireSingleProcess refuses a command that mpirun or srun has started several times.
func RequireSingleProcess() error {
	if launched() {
		return fault.Input("only train, bench, and predict and eval with a model, share work between ranks: run this without mpirun or srun")
	}
	return nil
}

func launched() bool {
	size, _ := cluster.LauncherSize()
	return size > 1
}

func (p *Platform) open(c *config.Config) error {
	threads, processors := c.Threads, sysmem.Processors()
	if threads == 0 || threads > processors {
		threads = max(processors/(p.World.LocalPeers+1), 1)
	}
	var reducer engine.Reducer
	if p.World.Distributed() {
		reducer = p.World
	}
	if p.library == nil {
		e, err := native.New(native.Options{
			Threads: threads, InstructionSet: strings.TrimPrefix(c.InstructionSet, "auto"), Reducer: reducer,
		})
		if err != nil {
			return fault.Input("%w", err)
		}
		if c.Precision == "fp16" {
			p.Notes = append(p.Notes, "the native engine rounds to fp16, but is no faster or smaller for it here")
		} else if c.Precision == "bf16" && !e.MultipliesBF16() {
			p.Notes = append(p.Notes, "bf16 saves memory, but this processor multiplies it no faster than fp32")
		}
		p.Engine = e
		return nil
	}

	err := p.openTorch(c, torch.Options{GPU: torch.CPU, Threads: threads, Reducer: reducer})
	if err != nil && p.gpu && c.Device == "auto" {
		p.Notes = append(p.Notes, fmt.Sprintf(unusedGPU, err))
		p.gpu = false
		if c.Engine == "auto" {
			p.library = nil
		}
		return p.open(c)
	}
	if err != nil {
		return fault.Input("the torch engine cannot start: %w", err)
	}
	if p.gpu && c.Precision == "bf16" && p.device().Major < 8 {
		return c.Errorf("precision", "is bf16, which the %s lacks: use fp16", p.device().Name)
	}
	return nil
}

const unusedGPU = "warning: there is a GPU, but this runs on the CPU: %v"

func (p *Platform) openTorch(c *config.Config, options torch.Options) error {
	if p.gpu {
		// A launcher may have hidden all but each rank's own GPU.
		p.index = p.World.LocalRank % len(torch.GPUs().List)
		if index, given := strings.CutPrefix(c.Device, "cuda:"); given {
			p.index, _ = strconv.Atoi(index) // the config has checked it
		}
		options.GPU, options.AllReduceOnDevice = p.index, p.cudaAware(c)
	}
	const hot = 8 // runs
	options.TF32, options.Autotune, options.Fusion, options.Graphs = c.TF32, c.GPU.Autotune, c.GPU.Fusion, c.GPU.Graphs && p.gpu
	options.FuseAfter, options.Compiler = hot, KernelCompiler
	options.Warn = func(message string) { fmt.Fprintln(os.Stderr, "warning:", message) }
	if p.report != nil && options.Reducer == nil {
		options.Reducer = alone{}
	}
	if (p.gpu || KernelCompiler != nil) && (c.GPU.Check || p.report != nil) && p.index < max(len(torch.GPUs().List), 1) {
		if err := p.selfCheck(&options); err != nil {
			return err
		}
	}
	e, err := torch.New(p.library, options)
	if err != nil {
		return err
	}
	p.Engine = e
	if p.gpu && p.mpi != nil {
		p.mpi.Do(e.UseDevice)
	}
	return nil
}

// alone is the reducer of a single rank, with which NCCL can be tried.
type alone struct{}

func (alone) StartAllReduce([]float32) func() { return func() {} }

func (p *Platform) cudaAware(c *config.Config) bool {
	return p.mpi != nil && c.MPICUDA && p.mpi.CUDAAware()
}

// chooseRoute is collective.
func (p *Platform) chooseRoute(c *config.Config) {
	switch {
	case p.joinNCCL(c) || !p.gpu:
	case p.cudaAware(c):
		p.Notes = append(p.Notes, "gradients go to MPI straight from the GPU")
	default:
		p.Notes = append(p.Notes, "gradients go to MPI through the host")
	}
}

// LogMPITo names where a rank leaves its last words if MPI ends the job.
func (p *Platform) LogMPITo(log func(line string)) {
	if p.mpi != nil {
		p.mpi.Log = log
	}
}

// Memory is the bytes that this rank may use for training, or 0 if that is unknown.
func (p *Platform) Memory() int64 {
	if p.gpu {
		return p.device().Memory
	}
	return sysmem.Share(p.World.LocalPeers + 1)
}

// OnGPU reports whether [Platform.Memory] is a GPU's.
func (p *Platform) OnGPU() bool { return p.gpu }

func (p *Platform) String() string {
	if !p.World.Distributed() {
		return p.Engine.String()
	}
	return fmt.Sprintf("%s, first of %d ranks", p.Engine, p.World.Size())
}

// Exit closes the platform at the end of work that had the given result. An error that
// only this rank knows of ends the whole job, since the others would wait for ever.
// Otherwise [cluster.Finalize] must follow, once the result has been reported.
func (p *Platform) Exit(err error) error {
	if p.mpi != nil && !p.World.InSync(err) {
		p.mpi.Abort(err)
	}
	if p.Engine != nil {
		p.Close()
	}
	if err != nil && !p.World.IsRankZero() {
		return fault.Reported{Err: err}
	}
	return err
}
