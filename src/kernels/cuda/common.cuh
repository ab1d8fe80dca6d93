#pragma once

#include <cuda_fp16.h>
#include <math.h>
#include <stdint.h>

constexpr unsigned WARP_SIZE = 32;
constexpr unsigned ALL_LANES = 0xffffffff;

__device__ inline unsigned thread_index() { return blockIdx.x * blockDim.x + threadIdx.x; }

template <class T> __device__ inline T warp_sum(T value) {
    for (int distance = WARP_SIZE / 2; distance > 0; distance /= 2) {
        value += __shfl_xor_sync(ALL_LANES, value, distance);
    }
    return value;
}

// Mirrors `Activation` in kernels/activation.rs.
struct Activation {
    enum : unsigned { NONE, GELU, SILU, CLAMP } kind;
    float low, high;

    __device__ float operator()(float x) const {
        switch (kind) {
        case GELU:
            return 0.5f * x * (1.0f + erff(x * 0.70710678f));
        case SILU:
            return x / (1.0f + expf(-x));
        case CLAMP:
            return isfinite(x) ? fminf(fmaxf(x, low), high) : NAN;
        default:
            return x;
        }
    }
};
