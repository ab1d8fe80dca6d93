// Kernels with one thread for each of the `count` elements of the result.
#pragma once

#include "common.cuh"

// out = activation(x + bias) + residual. `bias` and `residual` may be null, and `out` may be `x`.
extern "C" __global__ void bias_activation(const float *x, const float *bias, const float *residual,
                                           float *out, unsigned count, unsigned width,
                                           Activation activation) {
    const unsigned i = thread_index();
    if (i >= count) return;
    const float value = activation(bias ? x[i] + bias[i % width] : x[i]);
    out[i] = residual ? value + residual[i] : value;
}

constexpr int MAX_RANK = 5;

// Passed by value, where candle would upload it. The last axis comes first.
struct Layout {
    unsigned rank, sizes[MAX_RANK], strides[MAX_RANK];
};

// Writes `x` in runs of `run` elements that start `pitch` apart.
template <class T>
__device__ inline void copy_strided(const T *x, T *out, unsigned count, const Layout &layout,
                                    unsigned run, unsigned pitch) {
    const unsigned i = thread_index();
    if (i >= count) return;
    unsigned rest = i, offset = 0;
#pragma unroll
    for (unsigned axis = 0; axis < MAX_RANK; axis++) {
        if (axis < layout.rank) {
            offset += rest % layout.sizes[axis] * layout.strides[axis];
            rest /= layout.sizes[axis];
        }
    }
    out[i / run * pitch + i % run] = x[offset];
}

extern "C" __global__ void copy_strided_f32(const float *x, float *out, unsigned count,
                                            Layout layout, unsigned run, unsigned pitch) {
    copy_strided(x, out, count, layout, run, pitch);
}

extern "C" __global__ void copy_strided_u8(const uint8_t *x, uint8_t *out, unsigned count,
                                           Layout layout, unsigned run, unsigned pitch) {
    copy_strided(x, out, count, layout, run, pitch);
}

extern "C" __global__ void gather_rows(const float *x, const unsigned *rows, float *out,
                                       unsigned count, unsigned width) {
    const unsigned i = thread_index();
    if (i < count) out[i] = x[rows[i / width] * width + i % width];
}

// The mean or the maximum over the middle axis of (outer, length, inner). For short axes.
extern "C" __global__ void reduce_axis(const float *x, float *out, unsigned count, unsigned length,
                                       unsigned inner, unsigned is_max) {
    const unsigned i = thread_index();
    if (i >= count) return;
    x += i / inner * length * inner + i % inner;
    float result = x[0];
    for (unsigned step = 1; step < length; step++) {
        const float value = x[step * inner];
        result = !is_max ? result + value : value > result || isnan(value) ? value : result;
    }
    out[i] = is_max ? result : result / length;
}

struct Convolution {
    unsigned rows, columns, channels, side, stride, out_columns, first_out_row;
};

// The zero-padded window of each output cell, as (cells, side, side, channels).
template <class T>
__device__ inline void im2col(const float *x, T *out, unsigned count, const Convolution &conv) {
    const unsigned i = thread_index();
    if (i >= count) return;
    const unsigned place = i / conv.channels, area = conv.side * conv.side;
    const unsigned cell = place / area, tap = place % area, padding = conv.side / 2;
    // Unsigned, so that what is above or left of the map wraps round to beyond it.
    const unsigned row =
        (conv.first_out_row + cell / conv.out_columns) * conv.stride + tap / conv.side - padding;
    const unsigned column = cell % conv.out_columns * conv.stride + tap % conv.side - padding;
    const bool is_inside = row < conv.rows && column < conv.columns;
    out[i] =
        is_inside ? x[(row * conv.columns + column) * conv.channels + i % conv.channels] : 0.0f;
}

extern "C" __global__ void im2col_f32(const float *x, float *out, unsigned count,
                                      Convolution conv) {
    im2col(x, out, count, conv);
}

extern "C" __global__ void im2col_f16(const float *x, __half *out, unsigned count,
                                      Convolution conv) {
    im2col(x, out, count, conv);
}
