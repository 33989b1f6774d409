package torch

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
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
	jobs chan func()
	abi
	cuda cudaABI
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

// Load finds and opens libtorch. tf32 lets NVIDIA GPUs round the inputs of float32
// convolutions to 10 bits; the ABI has no switch for it, so the first call decides.
func Load(setting string, tf32 bool) (*Library, error) {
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
	if !tf32 {
		_ = os.Setenv("NVIDIA_TF32_OVERRIDE", "0") // fails only for a malformed name
	}
	l := &Library{Path: file, Source: source, jobs: make(chan func())}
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

func (l *Library) open() (err error) {
	// A pip wheel names its CUDA libraries here. If that fails, so does the next, with the better message.
	_, _ = dynlib.Open(filepath.Join(filepath.Dir(l.Path), libraryFile("libtorch_global_deps")))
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
		f := l.so.Symbol(name)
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

// A failure is an exception from libtorch. It unwinds to do.
type failure struct{ error }

// check takes the status of a call.
func (l *Library) check(what string, status uintptr) {
	if int32(status) == 0 {
		return
	}
	detail := "libtorch printed the cause above"
	if l.lastError != 0 {
		detail = strings.TrimSpace(dynlib.String(l.lastError.Call()))
	}
	if strings.Contains(detail, "out of memory") || strings.Contains(detail, "can't allocate memory") {
		panic(failure{fault.Input("%s ran out of memory (%s): %s", what, detail, engine.MemoryAdvice)})
	}
	panic(failure{fmt.Errorf("%s failed: %s", what, detail)})
}

// do runs a job on the library's thread.
func (l *Library) do(job func()) (err error) {
	done := make(chan struct{})
	l.jobs <- func() {
		defer close(done)
		defer func() {
			switch cause := recover().(type) {
			case nil:
			case failure:
				err = cause.error
			default:
				panic(cause)
			}
		}()
		job()
	}
	<-done
	return err
}
