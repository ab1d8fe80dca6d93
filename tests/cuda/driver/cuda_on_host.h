// As much of the CUDA language as the kernels use, for a host compiler.
#pragma once

#include <assert.h>
#include <bit>
#include <limits>
#include <math.h>

#include "kernel.h"

#define __CUDA_ARCH__ 750
#define __CUDACC_VER_MAJOR__ 13
#define __CUDACC_VER_MINOR__ 0
// Inline, so that only the registered kernels are compiled.
#define __global__ inline
#define __device__
#define __host__
#define __forceinline__ inline
#define __launch_bounds__(threads)
#define __align__(bytes) __attribute__((aligned(bytes)))
// Blocks run one after the other.
#define __shared__ static
#define __syncthreads sim::wait_for_block
#define __syncwarp() sim::exchange(0, 0)

namespace cuda {
namespace std = ::std;
}

template <class T> T __shfl_xor_sync(unsigned, T value, int distance, int = 32) {
    uint64_t bits = 0;
    memcpy(&bits, &value, sizeof value);
    bits = sim::exchange(bits, distance);
    memcpy(static_cast<void *>(&value), &bits, sizeof value);
    return value;
}

struct float2 {
    float x, y;
};
struct alignas(16) float4 {
    float x, y, z, w;
};
inline float2 make_float2(float x, float y) { return {x, y}; }

template <class A, class B> std::common_type_t<A, B> min(A a, B b) { return b < a ? b : a; }
template <class A, class B> std::common_type_t<A, B> max(A a, B b) { return a < b ? b : a; }
inline float rsqrtf(float x) { return 1 / sqrtf(x); }
inline double normcdf(double x) { return erfc(x / -M_SQRT2) / 2; }
inline float normcdff(float x) { return normcdf(x); }

struct __half {
    _Float16 value;
    __half() = default;
    template <class T>
    requires std::is_arithmetic_v<T> __half(T x) : value(x) {}
    operator float() const { return value; }
    __half operator-() const { return -float(value); }
};
#define HALF_OPERATOR(op)                                                                          \
    inline __half operator op(__half a, __half b) { return float(a) op float(b); }                 \
    inline void operator op##=(__half &a, __half b) { a = a op b; }
HALF_OPERATOR(+)
HALF_OPERATOR(-)
HALF_OPERATOR(*)
HALF_OPERATOR(/)
#define __half2float float
#define __float2half __half
#define __half_as_ushort std::bit_cast<unsigned short>
#define __ushort_as_half std::bit_cast<__half>
#define __float_as_int std::bit_cast<int>
#define __float_as_uint std::bit_cast<unsigned>
#define __int_as_float std::bit_cast<float>
#define __uint_as_float std::bit_cast<float>
#define __double_as_longlong std::bit_cast<long long>
#define __longlong_as_double std::bit_cast<double>
#define __hisnan(x) isnan(float(x))
#define __habs(x) __half(fabsf(x))
#define hsqrt(x) __half(sqrtf(x))
#define hcos(x) __half(cosf(x))
#define hsin(x) __half(sinf(x))
#define hlog(x) __half(logf(x))
#define hexp(x) __half(expf(x))
inline __half __hmax_nan(__half a, __half b) { return __hisnan(b) || float(a) < float(b) ? b : a; }
inline __half __hmin_nan(__half a, __half b) { return __hisnan(b) || float(b) < float(a) ? b : a; }

// One thread runs at a time, so these need no locks.
template <class T> T replace(T *place, T value) {
    const T old = *place;
    *place = value;
    return old;
}
template <class T, class V> T atomicAdd(T *at, V x) { return replace<T>(at, *at + T(x)); }
template <class T, class V> T atomicMax(T *at, V x) { return replace<T>(at, max(*at, T(x))); }
template <class T, class V> T atomicMin(T *at, V x) { return replace<T>(at, min(*at, T(x))); }
template <class T, class V> T atomicCAS(T *at, T old, V x) {
    return replace<T>(at, *at == old ? T(x) : *at);
}

// Declared for candle's headers. No registered kernel has 8-bit floats.
enum { __NV_E4M3 };
struct __nv_fp8_e4m3 {
    unsigned char __x;
    __nv_fp8_e4m3(float);
};
__half __nv_cvt_fp8_to_halfraw(unsigned char, int);
