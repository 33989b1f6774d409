// driver_types.h includes this file, which NVIDIA ships only with its compiler. A host compiler needs no more of it.
#define __align__(bytes) __attribute__((aligned(bytes)))
#define __builtin_align__(bytes) __align__(bytes)
#define __VECTOR_TYPE_DEPRECATED__(message)
#define __cuda_builtin_vector__
#define __device__
#define __device_builtin__
#define __host__
#define CUDARTAPI
#define CUDART_CB
