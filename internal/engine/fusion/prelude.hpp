// What generated kernels are built from. Without CUDA, a block's threads run one after another,
// so a thread keeps nothing but shared memory from one EACH_THREAD to the next.

#define THREADS 256
#define EACH_LANE _Pragma("unroll") for (int l = 0; l < LANES; l++)

struct bf16 { unsigned short bits; };
struct fp16 { unsigned short bits; };

#ifdef __CUDACC__

#define DEVICE static __device__ __forceinline__
#define KERNEL(name) extern "C" __global__ void __launch_bounds__(THREADS) name(const Arguments a)
#define BLOCK ((int)blockIdx.x)
#define SHARED __shared__
#define EACH_THREAD for (int t = threadIdx.x, once = 1; once; once = 0)
#define SYNC __syncthreads()

DEVICE float fromBits(unsigned x) { return __uint_as_float(x); }
DEVICE unsigned toBits(float x) { return __float_as_uint(x); }
DEVICE float widen(fp16 x) { float y; asm("cvt.f32.f16 %0, %1;" : "=f"(y) : "h"(x.bits)); return y; }
DEVICE void narrow(fp16& y, float x) { asm("cvt.rn.f16.f32 %0, %1;" : "=h"(y.bits) : "f"(x)); }
DEVICE void addAtomically(float* to, float x) { atomicAdd(to, x); }
DEVICE float loadUncached(const float* from) { return __ldcg(from); }

// Tells the last of some blocks to get here, which then sees what the others wrote. The counter wraps to 0 for the next launch.
DEVICE bool arrivesLast(unsigned* counter, unsigned blocks) {
  __threadfence();
  __syncthreads();
  const bool last = __syncthreads_or(threadIdx.x == 0 && atomicInc(counter, blocks - 1) == blocks - 1);
  __threadfence();
  return last;
}

#else

#define DEVICE static inline
#define KERNEL(name) static void name(const Arguments& a, int blockIndex)
#define BLOCK blockIndex
#define SHARED
#define EACH_THREAD for (int t = 0; t < THREADS; t++)
#define SYNC

extern "C" float expf(float), expm1f(float), logf(float), log1pf(float), sqrtf(float), sinf(float), cosf(float), tanhf(float),
    erff(float), floorf(float), fabsf(float), fmaf(float, float, float);

DEVICE float fromBits(unsigned x) { return __builtin_bit_cast(float, x); }
DEVICE unsigned toBits(float x) { return __builtin_bit_cast(unsigned, x); }
DEVICE float widen(fp16 x) { return __builtin_bit_cast(_Float16, x); }
DEVICE void narrow(fp16& y, float x) { y = __builtin_bit_cast(fp16, (_Float16)x); }
DEVICE void addAtomically(float* to, float x) { *to += x; }
DEVICE float loadUncached(const float* from) { return *from; }
DEVICE bool arrivesLast(unsigned* counter, unsigned blocks) { return (*counter = (*counter + 1) % blocks) == 0; }

#endif

DEVICE float widen(float x) { return x; }
DEVICE float widen(bf16 x) { return fromBits((unsigned)x.bits << 16); }
DEVICE void narrow(float& y, float x) { y = x; }
DEVICE void narrow(bf16& y, float x) {
#if __CUDA_ARCH__ >= 800
  asm("cvt.rn.bf16.f32 %0, %1;" : "=h"(y.bits) : "f"(x));
#else
  y.bits = x != x ? 0x7fff : (toBits(x) + 0x7fff + (toBits(x) >> 16 & 1)) >> 16;
#endif
}
template <class T> DEVICE float roundTo(float x) { T y; narrow(y, x); return widen(y); }

template <class T, int LANES> struct alignas(sizeof(T) * LANES < 16 ? sizeof(T) * LANES : 16) Vector { T at[LANES]; };

template <class T, int LANES> DEVICE void load(float (&to)[LANES], const T* from) {
  const Vector<T, LANES> v = *(const Vector<T, LANES>*)from;
  EACH_LANE to[l] = widen(v.at[l]);
}

template <class T, int LANES> DEVICE void store(T* to, const float (&from)[LANES]) {
  Vector<T, LANES> v;
  EACH_LANE narrow(v.at[l], from[l]);
  *(Vector<T, LANES>*)to = v;
}

DEVICE void scatter(float* to, float x) { if (x != 0) addAtomically(to, x); }

// These pass a NaN on, unlike fmaxf and fminf.
DEVICE float maximum(float a, float b) { return a > b || a != a ? a : b; }
DEVICE float minimum(float a, float b) { return a < b || a != a ? a : b; }

DEVICE float sigmoid(float x) { return 1 / (1 + expf(-x)); }
DEVICE float normalCDF(float x) { return 0.5f + 0.5f * erff(x * 0.70710678f); }
DEVICE float swishGrad(float x, float dy) { const float s = sigmoid(x); return dy * s * (1 + x * (1 - s)); }
DEVICE float geluGrad(float x, float dy) { return dy * (normalCDF(x) + x * expf(-0.5f * x * x) * 0.39894228f); }

template <class I> DEVICE I nearestRow(float x, I rows) { return !(x > 0) ? 0 : x >= (float)rows || (I)x >= rows ? rows - 1 : (I)x; }
template <class I> DEVICE I reflect(I i, I size) { return i < 0 ? -i : i >= size ? 2 * (size - 1) - i : i; }

DEVICE unsigned mix(unsigned h) {
  h = (h ^ h >> 16) * 0x85ebca6bu;
  h = (h ^ h >> 13) * 0xc2b2ae35u;
  return h ^ h >> 16;
}

// This is ir.Uniform.
DEVICE float uniform(float key0, float key1, unsigned salt, unsigned element) {
  const unsigned a = mix((unsigned)key0 + salt), b = mix((unsigned)key1 + a + 0x9e3779b9u);
  return (mix(mix(element + a) ^ b) >> 8) * (1.0f / (1 << 24));
}

// A Grid shares a loop out. A thread has one of COLUMNS, and goes down every (DOWN × SPLITS)th row.
// A block is ACROSS × DOWN threads, and neighbouring threads differ in their row if BY_ROW, or else in their column.
template <class I, I COLUMNS, int ACROSS, int DOWN, int SPLITS, bool BY_ROW> struct Grid {
  static constexpr int TILES = (COLUMNS + ACROSS - 1) / ACROSS, STRIDE = DOWN * SPLITS;

  DEVICE int down(int t) { return BY_ROW ? t % DOWN : t / ACROSS; }
  DEVICE I column(int block, int t) { return (I)(block % TILES) * ACROSS + (BY_ROW ? t / DOWN : t % ACROSS); }
  DEVICE I firstRow(int block, int t) { return block / TILES * DOWN + down(t); }
  DEVICE bool active(int block, int t) { return t < ACROSS * DOWN && column(block, t) < COLUMNS; }

  // A thread has WIDTH totals for each of COUNT reductions. Those whose bit is set in MAXIMA are maxima, and the others sums.
  // The order of the additions is fixed, so the result is the same in every run.
  template <int COUNT, int WIDTH, unsigned MAXIMA> struct Reduction {
    static constexpr int TOTALS = COUNT * WIDTH;
    float totals[TOTALS];

    DEVICE bool isMaximum(int i) { return MAXIMA >> i / WIDTH & 1; }
    DEVICE float combine(int i, float a, float b) { return isMaximum(i) ? maximum(a, b) : a + b; }
#define EACH_TOTAL _Pragma("unroll") for (int i = 0; i < TOTALS; i++)
    DEVICE void clear(Reduction& r) { EACH_TOTAL r.totals[i] = isMaximum(i) ? fromBits(0xff800000u) : 0; }
    DEVICE void add(Reduction& r, int i, float x) { r.totals[i] = combine(i, r.totals[i], x); }
    DEVICE void share(const Reduction& r, float* shared, int t) { EACH_TOTAL shared[i * THREADS + t] = r.totals[i]; }

    DEVICE void withinBlock(float* shared) {
      _Pragma("unroll") for (int step = THREADS / 2; step > 0; step /= 2) {
        if (step >= DOWN) continue;
        SYNC;
        EACH_THREAD if (t < ACROSS * DOWN && down(t) < step && down(t) + step < DOWN) {
          const int other = t + step * (BY_ROW ? 1 : ACROSS);
          EACH_TOTAL shared[i * THREADS + t] = combine(i, shared[i * THREADS + t], shared[i * THREADS + other]);
        }
      }
    }

    DEVICE void finish(int block, float* shared, float* const (&results)[COUNT], unsigned* counters, float* partials) {
      withinBlock(shared);
      if (SPLITS > 1) {
        EACH_THREAD if (active(block, t) && down(t) == 0) {
          EACH_TOTAL partials[(block / TILES * TOTALS + i) * COLUMNS + column(block, t)] = shared[i * THREADS + t];
        }
        if (!arrivesLast(counters + block % TILES, SPLITS)) return;
        EACH_THREAD if (active(block, t)) {
          Reduction r;
          clear(r);
          for (int split = down(t); split < SPLITS; split += DOWN) {
            EACH_TOTAL add(r, i, loadUncached(partials + (split * TOTALS + i) * COLUMNS + column(block, t)));
          }
          share(r, shared, t);
        }
        withinBlock(shared);
      }
      EACH_THREAD if (active(block, t) && down(t) == 0) {
        EACH_TOTAL results[i / WIDTH][column(block, t) * WIDTH + i % WIDTH] = shared[i * THREADS + t];
      }
    }
  };
};
