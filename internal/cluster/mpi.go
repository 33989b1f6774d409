package cluster

import (
	"errors"
	"fmt"
	"os"
	"runtime"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"
	"unsafe"

	"github.com/stipple-ml/stipple/internal/base/dynlib"
	"github.com/stipple-ml/stipple/internal/base/fault"
)

// MPI is Open MPI, or a library with MPICH's ABI.
type MPI struct {
	Path, Version string
	// Log, if set, also gets the reason when MPI ends the process.
	Log func(line string)

	so        dynlib.Library
	jobs      chan func() // one thread makes every call, in order
	finalised sync.Once
	timeout   time.Duration
	rank      int
	size      int

	allreduce, allgather, allgatherv             dynlib.Func
	world, float, integer, bytes, sumOp, inPlace uintptr
}

// Load opens the library without starting it.
func Load(setting string) (*MPI, error) {
	so, path, err := openLibrary(setting)
	if err != nil {
		return nil, err
	}
	version := so.Symbol("MPI_Get_library_version")
	if version == 0 {
		return nil, fmt.Errorf("%s is not an MPI 3 library", path)
	}
	text, length := make([]byte, 8192), int32(0)
	version.Call(uintptr(unsafe.Pointer(&text[0])), uintptr(unsafe.Pointer(&length)))
	name, _, _ := strings.Cut(strings.ReplaceAll(dynlib.Text(text), ",", "\n"), "\n")
	m := &MPI{
		Path: path, Version: strings.Join(strings.Fields(name), " "), so: so,
		allreduce: so.Symbol("MPI_Allreduce"), allgather: so.Symbol("MPI_Allgather"), allgatherv: so.Symbol("MPI_Allgatherv"),
		// MPICH's handles are fixed numbers, and Open MPI's are the addresses of its symbols.
		world: 0x44000000, float: 0x4c00040a, integer: 0x4c000405, bytes: 0x4c00010d, sumOp: 0x58000003, inPlace: ^uintptr(0),
	}
	if at := func(name string) uintptr { return uintptr(so.Symbol("ompi_mpi_" + name)) }; at("comm_world") != 0 {
		m.world, m.float, m.integer, m.bytes, m.sumOp, m.inPlace = at("comm_world"), at("float"), at("int"), at("byte"), at("op_sum"), 1
	}
	return m, nil
}

var initialised atomic.Pointer[MPI]

// Init calls MPI_Init_thread, which a process can do once. A collective that lasts longer than the timeout
// ends the process.
func (m *MPI) Init(timeout time.Duration) (w World, err error) {
	if !initialised.CompareAndSwap(nil, m) {
		return w, errors.New("MPI can start only once in a process")
	}
	m.jobs, m.timeout = make(chan func(), 1<<12), timeout
	go func() {
		runtime.LockOSThread()
		for job := range m.jobs {
			job()
		}
	}()
	const funneled = 1 // MPI_THREAD_FUNNELED
	var provided, rank, size int32
	m.Do(func() {
		m.check(m.so.Symbol("MPI_Init_thread").Call(0, 0, funneled, uintptr(unsafe.Pointer(&provided))))
		m.check(m.so.Symbol("MPI_Comm_rank").Call(m.world, uintptr(unsafe.Pointer(&rank))))
		m.check(m.so.Symbol("MPI_Comm_size").Call(m.world, uintptr(unsafe.Pointer(&size))))
	})
	m.rank, m.size = int(rank), int(size)
	if expected, variable := LauncherSize(); m.size != expected {
		return w, fault.Input("%s is %d, but %s counts %d: "+
			"set libmpi to the launcher's own library, or give srun --mpi=pmix (Open MPI) or --mpi=pmi2 (MPICH)",
			variable, expected, m.Path, size)
	}
	w = World{Transport: m, Rank: m.rank, Peers: m.size - 1}
	w.findLocalRanks()
	return w, nil
}

// CUDAAware reports whether the library is a CUDA-aware MPI, which takes device memory. Ask after
// [MPI.Init].
func (m *MPI) CUDAAware() (aware bool) {
	if query := m.so.Symbol("MPIX_Query_cuda_support"); query != 0 {
		m.Do(func() { aware = int32(query.Call()) == 1 })
	}
	// Open MPI 4 answers for how it was built, even where its CUDA support is switched off.
	if enabled := m.so.Symbol("opal_cuda_support"); enabled != 0 && strings.Contains(m.Version, "v4.") {
		aware = aware && *dynlib.Pointer[bool](uintptr(enabled))
	}
	return aware
}

// MPI ends the job on an error by itself, unless its site has changed that.
func (m *MPI) check(status uintptr) {
	if int32(status) != 0 {
		m.die("an MPI call failed with error %d", int32(status))
	}
}

func (m *MPI) die(format string, args ...any) {
	line := fmt.Sprintf("rank %d: %s. The same command resumes from the last checkpoint.", m.rank, fmt.Sprintf(format, args...))
	fmt.Fprintln(os.Stderr, "stipple:", line)
	if m.Log != nil {
		m.Log(line)
	}
	os.Exit(1)
}

func (m *MPI) start(job func()) (wait func()) {
	done := make(chan struct{})
	m.jobs <- func() {
		job()
		close(done)
	}
	return func() {
		select {
		case <-done:
		case <-time.After(m.timeout):
			m.die("no answer from the other ranks within mpi_timeout (%s), so one has probably died or hung", m.timeout)
		}
	}
}

// Do runs a function on MPI's thread.
func (m *MPI) Do(job func()) { m.start(job)() }

// StartAllReduce implements [Transport].
func (m *MPI) StartAllReduce(values []float32) func() {
	return m.start(func() {
		for piece := range slices.Chunk(values, 1<<28) { // counts are 32 bits
			m.check(m.allreduce.Call(m.inPlace, uintptr(unsafe.Pointer(unsafe.SliceData(piece))), uintptr(len(piece)), m.float, m.sumOp, m.world))
		}
	})
}

// AllGatherBytes implements [Transport].
func (m *MPI) AllGatherBytes(message []byte) (all [][]byte) {
	m.Do(func() {
		local := int32(len(message))
		sizes := make([]int32, m.size)
		offsets := make([]int32, m.size+1)
		m.check(m.allgather.Call(uintptr(unsafe.Pointer(&local)), 1, m.integer, uintptr(unsafe.Pointer(&sizes[0])), 1, m.integer, m.world))
		for rank, size := range sizes {
			offsets[rank+1] = offsets[rank] + size
			if offsets[rank+1] < 0 {
				m.die("the ranks' messages add up to more than 2 GB")
			}
		}
		buffer := make([]byte, offsets[m.size]+1)
		copy(buffer[offsets[m.rank]:], message)
		m.check(m.allgatherv.Call(m.inPlace, 0, m.bytes, uintptr(unsafe.Pointer(&buffer[0])),
			uintptr(unsafe.Pointer(&sizes[0])), uintptr(unsafe.Pointer(&offsets[0])), m.bytes, m.world))
		for rank := range sizes {
			all = append(all, buffer[offsets[rank]:offsets[rank+1]])
		}
	})
	return all
}

// Finalize calls MPI_Finalize with the other ranks, if this process has initialised MPI.
// Print everything first: once another rank has exited with an error, this one may be killed.
func Finalize() {
	if m := initialised.Load(); m != nil {
		m.finalised.Do(func() { m.Do(m.finalize) })
	}
}

// MPICH signs off from its launcher in an atexit handler, and the launcher kills the job if a
// rank goes without. Go runs no such handlers, but unloading a library runs its own.
func (m *MPI) finalize() {
	m.so.Symbol("MPI_Finalize").Call()
	if m.so.Symbol("ompi_mpi_comm_world") == 0 {
		m.so.Close()
	}
}

// Abort reports an error that the other ranks cannot be told of, and ends them all.
func (m *MPI) Abort(err error) {
	const grace = 3 * time.Second // MPI's thread may be stuck in a collective
	fmt.Fprintf(os.Stderr, "stipple: rank %d: %v\n", m.rank, err)
	m.start(func() { m.so.Symbol("MPI_Abort").Call(m.world, uintptr(fault.ExitCode(err))) })
	time.Sleep(grace)
	os.Exit(fault.ExitCode(err))
}
