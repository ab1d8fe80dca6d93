// Resampling and colour conversion, with one thread for each of the `count` results.
#pragma once

#include "common.cuh"

__device__ inline void store(float *out, float value) { *out = value; }

__device__ inline void store(uint8_t *out, float value) {
    *out = fminf(fmaxf(value + 0.5f, 0.0f), 255.0f);
}

// Keys' kernel with a = -0.75, as in PyTorch.
__device__ inline float cubic(float distance) {
    const float a = -0.75f;
    return distance <= 1 ? ((a + 2) * distance - (a + 3)) * distance * distance + 1
                         : a * (((distance - 5) * distance + 8) * distance - 4);
}

// From (outer, from, inner) to (outer, to, inner). Mirrors `Axis` in kernels/resample.rs.
struct Axis {
    unsigned from, to, inner, is_cubic;
};

// Reads only the samples under the filter, so the cost is linear in the pixels. Positions are
// doubles: a float has 11 bits left for the fraction at the end of an 8K row.
template <class T>
__device__ inline void resample(const T *x, T *out, unsigned count, const Axis &axis, double first,
                                double step, float radius) {
    const unsigned i = thread_index();
    if (i >= count) return;
    const unsigned line = i / axis.inner;
    x += line / axis.to * axis.from * axis.inner + i % axis.inner;
    const double centre = first + line % axis.to * step;
    const int base = floor(centre), reach = ceilf(radius), last = axis.from - 1;
    const float fraction = centre - base;
    float sum = 0, total = 0;
    for (int offset = 1 - reach; offset <= reach; offset++) {
        const int tap = base + offset, nearest = min(max(tap, 0), last);
        const float distance = fabsf(offset - fraction);
        const float weight = axis.is_cubic    ? cubic(distance)
                             : tap == nearest ? fmaxf(1 - distance / radius, 0.0f)
                                              : 0.0f;
        sum += weight * x[nearest * axis.inner];
        total += weight;
    }
    store(out + i, sum / total);
}

extern "C" __global__ void resample_f32(const float *x, float *out, unsigned count, Axis axis,
                                        double first, double step, float radius) {
    resample(x, out, count, axis, first, step, radius);
}

extern "C" __global__ void resample_u8(const uint8_t *x, uint8_t *out, unsigned count, Axis axis,
                                       double first, double step, float radius) {
    resample(x, out, count, axis, first, step, radius);
}

// For red, green and blue: the weights of Y, Cb and Cr, and an offset.
struct ColourMatrix {
    float rows[3][4];
};

// A chroma sample covers `pitch` pixels a side. One thread for each pixel.
extern "C" __global__ void yuv_to_rgb(const uint8_t *y, const uint8_t *u, const uint8_t *v,
                                      uint8_t *rgb, unsigned count, unsigned width, unsigned pitch,
                                      ColourMatrix matrix) {
    const unsigned i = thread_index();
    if (i >= count) return;
    const unsigned chroma = i / width / pitch * ((width + pitch - 1) / pitch) + i % width / pitch;
#pragma unroll
    for (int channel = 0; channel < 3; channel++) {
        const float *row = matrix.rows[channel];
        store(rgb + 3 * i + channel,
              row[0] * y[i] + row[1] * u[chroma] + row[2] * v[chroma] + row[3]);
    }
}
