// A stand-in for the CUDA driver and runtime, cuDNN, cuBLAS, NVRTC and NCCL, with two GPUs. Under it, libtorch's real host code
// runs, and no kernel does. It counts what a program asks of a GPU, and ends the process on a mistake.
// Every other function of those libraries is generated, and only returns success.
//
// Device memory is mapped with no access, so the host faults if it touches any. Whatever is read from it is ones.

#include <dlfcn.h>
#include <driver_types.h>
#include <sys/mman.h>

#include <algorithm>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <map>
#include <mutex>
#include <string>

#define API extern "C"

namespace {

using Stream = void*;

struct State {
  std::recursive_mutex mutex;
  std::map<std::string, long> numbers;  // counts, and the faults that a test has switched on
  std::map<const char*, size_t> device, pinned;
  Stream capturing = nullptr;
  bool invalidated = false;
  long handles = 0;

  // The device lags a few events behind the host, until the host waits for it.
  std::map<void*, long> events;
  long recorded = 0, reached = 0, polls = 0;
};

// Never destroyed, since libraries call in while the process exits.
State& state() {
  static State* s = new State;
  return *s;
}

#define LOCK std::lock_guard<std::recursive_mutex> lock(state().mutex)

thread_local int currentDevice, lastError;

long add(const char* name, long amount = 1) {
  LOCK;
  return state().numbers[name] += amount;
}

long number(const char* name) { return add(name, 0); }

void require(bool condition, const char* mistake) {
  if (condition) return;
  fprintf(stderr, "fake CUDA: %s\n", mistake);
  abort();
}

template <class T> int make(T* handle, const char* kind = "handles") {
  LOCK;
  add(kind);
  *handle = (T)(state().handles += 16);
  return 0;
}

int destroy(const char* kind) { return add(kind, -1), 0; }

bool within(const std::map<const char*, size_t>& blocks, const void* address, size_t size) {
  LOCK;
  auto block = blocks.upper_bound((const char*)address);
  return block != blocks.begin() && (--block, (const char*)address + size <= block->first + block->second);
}

// Work that is captured is only counted as a node of the graph.
int enqueue(const char* kind) {
  LOCK;
  if (state().capturing && number("fail capture")) {
    state().invalidated = true;
    return lastError = cudaErrorStreamCaptureUnsupported;
  }
  add(state().capturing ? "captured" : kind);
  return 0;
}

int launch(dim3 grid, dim3 block) {
  require(grid.x && grid.y && grid.z && grid.y <= 65535 && grid.z <= 65535, "a grid is empty or too large");
  require(block.x && block.x * block.y * block.z <= 1024, "a block is empty or too large");
  if (number("fail launches")) return lastError = cudaErrorNoKernelImageForDevice;
  return enqueue("launches");
}

int waitForDevice() {
  require(!state().capturing, "the host waited during a capture");
  LOCK;
  return state().reached = state().recorded, add("waits"), 0;
}

int upload(void* to, size_t size) {
  require(!state().capturing, "an upload was captured");
  require(within(state().device, to, size), "an upload missed the device's memory");
  return enqueue("uploads");
}

int download(void* to, const void* from, size_t size) {
  require(!state().capturing, "a download was captured");
  require(within(state().device, from, size), "a download missed the device's memory");
  std::fill_n((float*)to, size / sizeof(float), number("read zeros") ? 0 : 1);
  add("downloaded bytes", size);
  return enqueue("downloads");
}

int pin(void** address, size_t size) {
  LOCK;
  require(!state().capturing, "host memory was allocated during a capture");
  state().pinned[(const char*)(*address = malloc(size))] = size;
  return add("pinned"), add("allocations"), 0;
}

int unpin(void* address) {
  LOCK;
  if (!address) return 0;
  require(state().pinned.erase((const char*)address), "unknown host memory was freed");
  return free(address), destroy("pinned");
}

size_t memoryLimit() { return number("megabytes") ? number("megabytes") << 20 : 80ul << 30; }

int captureStatus() { return !state().capturing ? 0 : state().invalidated ? 2 : 1; }

int attribute(int which) {
  switch (which) {
    case cudaDevAttrComputeCapabilityMajor: return 8;
    case cudaDevAttrComputeCapabilityMinor: return 0;
    case cudaDevAttrMultiProcessorCount: return 108;
    case cudaDevAttrWarpSize: return 32;
    case cudaDevAttrMaxGridDimX: return 2147483647;
    case cudaDevAttrMaxGridDimY: case cudaDevAttrMaxGridDimZ: return 65535;
    case cudaDevAttrMaxSharedMemoryPerBlock: return 48 << 10;
    case cudaDevAttrMaxSharedMemoryPerBlockOptin: return 163 << 10;
    case cudaDevAttrMaxThreadsPerMultiProcessor: return 2048;
    default: return 1024;
  }
}

const char name[] = "Fake A100";
const int version = 13020;

const char* describe(int error) {
  return error == cudaErrorMemoryAllocation ? "out of memory"
       : error == cudaErrorNoKernelImageForDevice ? "no kernel image is available for execution on the device"
       : "an injected fault";
}

thread_local struct { dim3 grid, block; size_t shared; Stream stream; } configuration;

}  // namespace

// For tests.
API long fakeAdd(const char* name, long amount) { return add(name, amount); }

// The runtime.

API void* __cudaRegisterFatBinary(void* binary) { return binary; }
API int __cudaPushCallConfiguration(dim3 grid, dim3 block, size_t shared, Stream stream) { return configuration = {grid, block, shared, stream}, 0; }
API int __cudaPopCallConfiguration(dim3* grid, dim3* block, size_t* shared, Stream* stream) {
  return *grid = configuration.grid, *block = configuration.block, *shared = configuration.shared, *stream = configuration.stream, 0;
}
API int __cudaGetKernel(const void** kernel, const void* function) { return *kernel = function, 0; }
API int __cudaLaunchKernel(const void*, dim3 grid, dim3 block) { return launch(grid, block); }
API int cudaLaunchKernel(const void*, dim3 grid, dim3 block) { return launch(grid, block); }
API int cudaLaunchKernelExC(const cudaLaunchConfig_t* c) { return launch(c->gridDim, c->blockDim); }

API int cudaPeekAtLastError() { return lastError; }
API int cudaGetLastError() { const int error = lastError; return lastError = 0, error; }
API const char* cudaGetErrorString(int error) { return describe(error); }
API const char* cudaGetErrorName(int error) { return describe(error); }

API int cudaGetDeviceCount(int* count) { return *count = 2, 0; }
API int cudaGetDevice(int* device) { return *device = currentDevice, 0; }
API int cudaSetDevice(int device) { return currentDevice = device, 0; }
API int cudaDriverGetVersion(int* v) { return *v = version, 0; }
API int cudaRuntimeGetVersion(int* v) { return *v = version, 0; }
API int cudaDeviceGetAttribute(int* value, int which) { return *value = attribute(which), 0; }
API int cudaDeviceGetStreamPriorityRange(int* least, int* greatest) { return *least = 0, *greatest = -5, 0; }
API int cudaGetDeviceProperties(cudaDeviceProp* p) {
  *p = {};
  strcpy(p->name, name);
  p->major = attribute(cudaDevAttrComputeCapabilityMajor);
  p->multiProcessorCount = attribute(cudaDevAttrMultiProcessorCount);
  p->warpSize = attribute(cudaDevAttrWarpSize);
  p->maxThreadsPerMultiProcessor = attribute(cudaDevAttrMaxThreadsPerMultiProcessor);
  p->sharedMemPerBlock = attribute(cudaDevAttrMaxSharedMemoryPerBlock);
  p->sharedMemPerBlockOptin = p->sharedMemPerMultiprocessor = attribute(cudaDevAttrMaxSharedMemoryPerBlockOptin);
  p->maxGridSize[0] = attribute(cudaDevAttrMaxGridDimX);
  p->maxGridSize[1] = p->maxGridSize[2] = attribute(cudaDevAttrMaxGridDimY);
  p->maxThreadsPerBlock = p->maxThreadsDim[0] = p->maxThreadsDim[1] = 1024;
  p->maxThreadsDim[2] = 64;
  p->maxBlocksPerMultiProcessor = 32;
  p->regsPerBlock = p->regsPerMultiprocessor = 1 << 16;
  p->l2CacheSize = 40 << 20;
  p->totalGlobalMem = memoryLimit();
  return 0;
}
API int cudaFuncGetAttributes(cudaFuncAttributes* a) {
  *a = {};
  return a->ptxVersion = a->binaryVersion = 80, a->maxThreadsPerBlock = 1024, a->numRegs = 32, 0;
}
API int cudaOccupancyMaxActiveBlocksPerMultiprocessorWithFlags(int* blocks) { return *blocks = 2, 0; }
API int cudaOccupancyMaxActiveBlocksPerMultiprocessor(int* blocks) { return *blocks = 2, 0; }

API int cudaGetDriverEntryPointByVersion(const char* function, void** address, unsigned, unsigned long long, int* found) {
  *address = dlsym(RTLD_DEFAULT, function);
  if (!*address) *address = (void*)+[] { return 0; };
  if (found) *found = cudaDriverEntryPointSuccess;
  return 0;
}

API int cudaMemGetInfo(size_t* free, size_t* total) { return *total = memoryLimit(), *free = *total - number("device bytes"), 0; }

// libtorch's allocator may grow a graph's pool during a capture, which CUDA allows.
API int cudaMalloc(void** address, size_t size) {
  LOCK;
  if (number("device bytes") + size > memoryLimit()) return lastError = cudaErrorMemoryAllocation;
  *address = mmap(nullptr, size, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
  state().device[(const char*)*address] = size;
  return add("device bytes", size), add("allocations"), 0;
}

API int cudaFree(void* address) {
  LOCK;
  if (!address) return 0;
  require(!state().capturing, "device memory was freed during a capture");
  auto block = state().device.find((const char*)address);
  require(block != state().device.end(), "unknown device memory was freed");
  add("device bytes", -block->second);
  munmap(address, block->second);
  return state().device.erase(block), 0;
}

API int cudaHostAlloc(void** address, size_t size) { return pin(address, size); }
API int cudaFreeHost(void* address) { return unpin(address); }
API int cudaPointerGetAttributes(cudaPointerAttributes* a) { return *a = {}, 0; }
API int cudaMemsetAsync() { return enqueue("launches"); }
API int cudaMemcpyAsync(void* to, const void* from, size_t size, cudaMemcpyKind kind) {
  return kind == cudaMemcpyHostToDevice ? upload(to, size) : kind == cudaMemcpyDeviceToHost ? download(to, from, size) : enqueue("launches");
}

API int cudaStreamCreateWithPriority(Stream* stream) { return make(stream); }
API int cudaEventCreateWithFlags(void** event) { return make(event); }
API int cudaStreamSynchronize() { return waitForDevice(); }
API int cudaEventSynchronize() { return waitForDevice(); }
API int cudaDeviceSynchronize() { return waitForDevice(); }

API int cudaStreamBeginCapture(Stream stream) {
  require(stream && !state().capturing, "a capture began on the default stream, or within another");
  return state().capturing = stream, state().invalidated = false, add("captures"), 0;
}
API int cudaStreamEndCapture(Stream, void** graph) { return state().capturing = nullptr, make(graph); }
API int cudaStreamIsCapturing(Stream stream, int* status) { return *status = stream == state().capturing ? captureStatus() : 0, 0; }
API int cudaStreamGetCaptureInfo(Stream stream, int* status, unsigned long long* id) {
  if (id) *id = number("captures");
  return cudaStreamIsCapturing(stream, status);
}
API int cudaGraphGetNodes(void*, void*, size_t* count) { return *count = 1, 0; }

// The driver.

API int cuInit() { return 0; }
API int cuDriverGetVersion(int* v) { return cudaDriverGetVersion(v); }
API int cuGetErrorString(int error, const char** text) { return *text = describe(error), 0; }
API int cuDeviceGetCount(int* count) { return cudaGetDeviceCount(count); }
API int cuDeviceGet(int* device, int index) { return *device = index, 0; }
API int cuDeviceGetName(char* text) { return strcpy(text, name), 0; }
API int cuDeviceGetPCIBusId(char* text, int size, int device) { return snprintf(text, size, "0000:0%d:00.0", device), 0; }
API int cuDeviceGetAttribute(int* value, int which) { return cudaDeviceGetAttribute(value, which); }
API int cuDeviceTotalMem_v2(size_t* bytes) { return *bytes = 80ul << 30, 0; }
API int cuMemGetInfo_v2(size_t* free, size_t* total) { return cudaMemGetInfo(free, total); }
API int cuCtxGetCurrent(long* context) { return *context = 16, 0; }
API int cuDevicePrimaryCtxGetState(int, unsigned* flags, int* active) { return *flags = 0, *active = 1, 0; }

API int cuMemHostAlloc(void** address, size_t size) { return pin(address, size); }
API int cuMemFreeHost(void* address) { return unpin(address); }
API int cuMemsetD32Async() { return enqueue("launches"); }
API int cuMemcpyHtoDAsync_v2(void* to, const void* from, size_t size) {
  require(within(state().pinned, from, size), "an upload from pageable memory would make the host wait");
  return upload(to, size);
}
API int cuMemcpyDtoHAsync_v2(void* to, const void* from, size_t size) {
  require(within(state().pinned, to, size), "a download to pageable memory would make the host wait");
  return download(to, from, size);
}

API int cuStreamCreate(Stream* stream) { return make(stream, "streams"); }
API int cuStreamDestroy_v2() { return destroy("streams"); }
API int cuStreamWaitEvent() { return 0; }
API int cuStreamSynchronize() { return waitForDevice(); }
API int cuEventCreate(void** event) { return make(event, "events"); }
API int cuEventDestroy_v2() { return destroy("events"); }
API int cuEventRecord(void* event) {
  LOCK;
  return state().events[event] = ++state().recorded, state().polls = 0, 0;
}
API int cuEventQuery(void* event) {
  const int lag = 4, patience = 3;
  LOCK;
  if (number("hang")) return cudaErrorNotReady;
  if (state().events[event] <= std::max(state().reached, state().recorded - lag)) return 0;
  return ++state().polls > patience ? waitForDevice() : cudaErrorNotReady;
}
API int cuEventSynchronize() { return waitForDevice(); }

API int cuModuleLoadData(void** module) { return make(module, "modules"); }
API int cuModuleUnload() { return destroy("modules"); }
API int cuModuleGetFunction(void** function) { return make(function); }
API int cuLaunchKernel(void*, unsigned gx, unsigned gy, unsigned gz, unsigned bx, unsigned by, unsigned bz) { return launch({gx, gy, gz}, {bx, by, bz}); }

API int cuStreamIsCapturing(Stream stream, int* status) { return cudaStreamIsCapturing(stream, status); }
API int cuStreamEndCapture(Stream stream, void** graph) { return cudaStreamEndCapture(stream, graph); }
API int cuGraphInstantiateWithFlags(void** graph) { return make(graph, "graphs"); }
API int cuGraphExecDestroy() { return destroy("graphs"); }
API int cuGraphLaunch() { return enqueue("graph launches"); }

// NVRTC compiles nothing here, which saves minutes. Another test gives the real one the same sources.

API int nvrtcVersion(int* major, int* minor) { return *major = version / 1000, *minor = 99, 0; }
API int nvrtcCreateProgram(void** program) { return make(program); }
API int nvrtcDestroyProgram() { return 0; }
API int nvrtcCompileProgram() { return number("fail compiling"); }
API int nvrtcGetCUBINSize(void*, size_t* size) { return *size = 1, 0; }
API int nvrtcGetCUBIN() { return 0; }
API int nvrtcGetProgramLogSize(void*, size_t* size) { return *size = 64, 0; }
API int nvrtcGetProgramLog(void*, char* log) { return strcpy(log, describe(1)), 0; }

// NCCL.

API const char* ncclGetErrorString(int error) { return describe(error); }
API int ncclGetUniqueId() { return 0; }
API int ncclCommInitRank(void** communicator) { return number("fail NCCL") ? 1 : make(communicator, "communicators"); }
API int ncclCommAbort() { return destroy("communicators"); }
API int ncclAllReduce(const void* from, void* to, size_t count) {
  require(!state().capturing, "an all-reduce was captured, which every rank would have to do at once");
  require(within(state().device, from, 4 * count) && within(state().device, to, 4 * count), "an all-reduce missed the device's memory");
  return enqueue("all-reduces");
}

// cuDNN and cuBLAS. Each convolution and matrix product counts as one launch.

API size_t cudnnGetVersion() { return 99900; }
API size_t cudnnGetCudartVersion() { return version; }
API size_t cublasLtGetVersion() { return version * 10; }
API const char* cudnnGetErrorString(int error) { return describe(error); }
API int cudnnGetProperty(int which, int* value) { return *value = which == 0 ? 9 : which == 1 ? 99 : 0, 0; }
API int cudnnBackendCreateDescriptor(int, void** descriptor) { return make(descriptor); }
API int cudnnBackendGetAttribute(void*, int which, int type, long wanted, long* count, void* values) {
  const int heuristicResults = 202, int64Type = 3;
  if (count) *count = which == heuristicResults;
  if (values && wanted > 0 && type == int64Type) *(long*)values = 0;
  return 0;
}
using P = void*;
API int cudnnGetBatchNormalizationTrainingExReserveSpaceSize(P, P, P, P, P, size_t* size) { return *size = 0; }
API int cudnnGetBatchNormalizationForwardTrainingExWorkspaceSize(P, P, P, P, P, P, P, P, size_t* size) { return *size = 0; }
API int cudnnGetBatchNormalizationBackwardExWorkspaceSize(P, P, P, P, P, P, P, P, P, P, size_t* size) { return *size = 0; }
API int cublasGetMathMode(void*, int* mode) { return *mode = 0, 0; }
API int cublasLtMatmulAlgoGetHeuristic(void*, void*, void*, void*, void*, void*, void*, int, void*, int* count) { return *count = 1, 0; }

#define LAUNCHES(function) API int function() { return enqueue("launches"); }
LAUNCHES(cudnnBackendExecute)
LAUNCHES(cudnnBatchNormalizationForwardTrainingEx)
LAUNCHES(cudnnBatchNormalizationBackwardEx)
LAUNCHES(cudnnBatchNormalizationForwardInference)
LAUNCHES(cudnnSpatialTfSamplerForward)
LAUNCHES(cudnnSpatialTfSamplerBackward)
LAUNCHES(cublasLtMatmul)
LAUNCHES(cublasGemmEx)
LAUNCHES(cublasGemmStridedBatchedEx)
LAUNCHES(cublasSgemm_v2)
LAUNCHES(cublasSgemmEx)
LAUNCHES(cublasSgemmStridedBatched)
LAUNCHES(cublasSgemv_v2)
