package torch

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"sync"

	"github.com/stipple-ml/stipple/internal/base/dynlib"
	"github.com/stipple-ml/stipple/internal/base/fault"
	"github.com/stipple-ml/stipple/internal/engine"
)

// A Library is libtorch, through its stable C ABI. A process can hold only one.
type Library struct {
	Path, Source string
	Major, Minor int
	// MissingCUDA lists the CUDA functions that the engine needs and this build lacks.
	MissingCUDA []string

	so   dynlib.Library
	deps []dynlib.Library // NVIDIA's, which came with it
	jobs chan func()
	abi
	cuda cudaABI

	// Only the library's thread uses these.
	streams  map[int]uintptr // by GPU
	switches map[string]bool
	pools    uintptr // made for graphs so far
}

// abi is the functions that are called. All but the last group are in every version from 2.10.
type abi struct {
	dispatch, newHandle, deleteHandle, newList, pushBack dynlib.Func
	emptyStrided, fromBlob, copyInto, dataPointer        dynlib.Func
	numThreads, newString, undefined                     dynlib.Func
	subtract                                             func(a, b handle, alpha float64, result *handle) int32

	newWord, operatorNew, lastError, setOpenMPThreads, setMKLThreads dynlib.Func

	types                               map[dtype]uintptr
	cpuType, cudaType, contiguousFormat uintptr
}

// abiVersion is the version whose conventions the calls follow.
const abiVersion = 2<<56 | 10<<48

var loaded struct {
	sync.Mutex
	*Library
}

// Load finds and opens libtorch.
func Load(setting string) (*Library, error) {
	loaded.Lock()
	defer loaded.Unlock()
	file, source, err := Find(setting)
	if err := cmp.Or(dynlib.Supported(), err); err != nil {
		return nil, err
	}
	if l := loaded.Library; l != nil {
		if l.Path != file {
			return nil, fmt.Errorf("cannot load %s: this process already has %s", file, l.Path)
		}
		return l, nil
	}
	l := &Library{Path: file, Source: source, jobs: make(chan func()), streams: map[int]uintptr{}, switches: map[string]bool{}}
	// Each thread that calls libtorch gets its own team of threads, so only this one does.
	go func() {
		runtime.LockOSThread()
		for job := range l.jobs {
			job()
		}
	}()
	if failure := l.do(func() { err = l.open() }); failure != nil || err != nil {
		close(l.jobs)
		return nil, fmt.Errorf("%s: %w", file, cmp.Or(failure, err))
	}
	loaded.Library = l
	return l, nil
}

// preload opens a pip wheel's CUDA libraries, as importing torch does. If that fails, so does opening libtorch, with the better message.
func (l *Library) preload() {
	// Otherwise an nvJitLink on the library path would displace the wheel's, and NVRTC would not find its built-ins.
	packages := filepath.Join(filepath.Dir(l.Path), "..", "..")
	var files []string
	for _, name := range []string{"libnvJitLink", "libnvrtc-builtins", "libnvrtc"} {
		found, _ := fs.Glob(os.DirFS(packages), "nvidia/*/lib/"+name+".so.*")
		for _, file := range found {
			files = append(files, filepath.Join(packages, file))
		}
	}
	for _, file := range append(files, filepath.Join(filepath.Dir(l.Path), libraryFile("libtorch_global_deps"))) {
		if library, err := dynlib.Open(file); err == nil {
			l.deps = append(l.deps, library)
		}
	}
	slices.Reverse(l.deps)
}

// symbol finds a function of libtorch or of what it depends on. One that the process already has comes first, as it does for libtorch itself.
func (l *Library) symbol(name string) dynlib.Func {
	for _, library := range append([]dynlib.Library{dynlib.Process, l.so}, l.deps...) {
		if f := library.Symbol(name); f != 0 {
			return f
		}
	}
	return 0
}

func (l *Library) open() (err error) {
	l.preload()
	l.so, err = dynlib.Open(l.Path)
	if err != nil {
		return err
	}
	if version := l.so.Symbol("aoti_torch_abi_version"); version != 0 {
		v := uint64(version.Call())
		l.Major, l.Minor = int(v>>56), int(v>>48&0xff)
	}
	if uint64(l.Major)<<56|uint64(l.Minor)<<48 < abiVersion {
		return errors.New("this libtorch is older than 2.10: upgrade it")
	}

	var missing []string
	need := func(name string) dynlib.Func {
		f := l.symbol(name)
		if f == 0 {
			missing = append(missing, name)
		}
		return f
	}
	constant := func(name string) uintptr {
		if f := need("aoti_torch_" + name); f != 0 {
			return uintptr(int32(f.Call()))
		}
		return 0
	}
	l.abi = abi{
		dispatch: need("torch_call_dispatcher"), newList: need("torch_new_list_reserve_size"), pushBack: need("torch_list_push_back"),
		newHandle: need("aoti_torch_new_tensor_handle"), deleteHandle: need("aoti_torch_delete_tensor_object"),
		emptyStrided: need("aoti_torch_empty_strided"), fromBlob: need("aoti_torch_create_tensor_from_blob"),
		copyInto: need("aoti_torch_copy_"), dataPointer: need("aoti_torch_get_data_ptr"), numThreads: need("torch_get_num_threads"),
		newString: need("torch_new_string_handle"), undefined: need("aoti_torch_new_uninitialized_tensor"),

		newWord: l.so.Symbol("torch_new_stable_ivalue"), operatorNew: need("_Znwm"),
		lastError:        l.so.Symbol("torch_exception_get_what_without_backtrace"),
		setOpenMPThreads: l.so.Symbol("omp_set_num_threads"), setMKLThreads: l.so.Symbol("MKL_Set_Num_Threads_Local"),

		cpuType: constant("device_type_cpu"), cudaType: constant("device_type_cuda"), contiguousFormat: constant("memory_format_contiguous_format"),
		types: map[dtype]uintptr{},
	}
	for _, t := range []dtype{float32Type, bfloat16Type, float16Type, float64Type, int64Type, boolType} {
		l.types[t] = constant("dtype_" + string(t))
	}
	subtract := need("aoti_torch_aten_subtract_Tensor")
	if len(missing) > 0 {
		return fmt.Errorf("this libtorch lacks %s", strings.Join(missing, ", "))
	}
	subtract.Bind(&l.subtract)
	l.cuda = findCUDA(need)
	l.MissingCUDA = missing
	return nil
}

func (l *Library) String() string { return fmt.Sprintf("libtorch %d.%d", l.Major, l.Minor) }

// A failure is an exception from libtorch, or an error from CUDA. It unwinds to catch.
type failure struct{ error }

// check takes the status of a call.
func (l *Library) check(what string, status uintptr) {
	if int32(status) == 0 {
		return
	}
	if l.lastError == 0 { // before 2.13
		panic(failure{fmt.Errorf("%s failed, and libtorch printed the cause above. If it ran out of memory: %s", what, engine.MemoryAdvice)})
	}
	panic(failed(what, strings.TrimSpace(dynlib.String(l.lastError.Call()))))
}

func failed(what, detail string) failure {
	if strings.Contains(detail, "out of memory") || strings.Contains(detail, "can't allocate memory") {
		return failure{fault.Input("%s ran out of memory (%s): %s", what, detail, engine.MemoryAdvice)}
	}
	return failure{fmt.Errorf("%s failed: %s", what, detail)}
}

// catch returns the failure that work ends with.
func catch(work func()) (err error) {
	defer func() {
		switch cause := recover().(type) {
		case nil:
		case failure:
			err = cause.error
		default:
			panic(cause)
		}
	}()
	work()
	return nil
}

// do runs a job on the library's thread.
func (l *Library) do(job func()) (err error) {
	done := make(chan struct{})
	l.jobs <- func() {
		defer close(done)
		err = catch(job)
	}
	<-done
	return err
}
