// Normalisation of (rows, width) tensors.
#pragma once

#include "common.cuh"

// One warp for each row.
extern "C" __global__ void layer_norm(const float *x, const float *weight, const float *bias,
                                      float *out, unsigned rows, unsigned width, float eps,
                                      Activation activation) {
    const unsigned row = thread_index() / WARP_SIZE, lane = threadIdx.x % WARP_SIZE;
    if (row >= rows) return;
    x += row * width;
    float sum = 0, squares = 0;
    for (unsigned i = lane; i < width; i += WARP_SIZE) sum += x[i];
    const float mean = warp_sum(sum) / width;
    for (unsigned i = lane; i < width; i += WARP_SIZE) squares += (x[i] - mean) * (x[i] - mean);
    const float scale = rsqrtf(warp_sum(squares) / width + eps);
    for (unsigned i = lane; i < width; i += WARP_SIZE) {
        out[row * width + i] = activation((x[i] - mean) * scale * weight[i] + bias[i]);
    }
}

// Divides each row of `out` by the length of that row of `x`. One warp for each row.
extern "C" __global__ void divide_by_length(const float *x, float *out, unsigned rows,
                                            unsigned width, unsigned out_width, float min_length) {
    const unsigned row = thread_index() / WARP_SIZE, lane = threadIdx.x % WARP_SIZE;
    if (row >= rows) return;
    x += row * width;
    float squares = 0;
    for (unsigned i = lane; i < width; i += WARP_SIZE) squares += x[i] * x[i];
    const float length = sqrtf(warp_sum(squares));
    for (unsigned i = lane; i < out_width; i += WARP_SIZE) {
        out[row * out_width + i] /= length < min_length ? min_length : length;
    }
}

// Group norm, step 1: the sum and the sum of squares of each channel in each band of rows, as
// (width, bands, 2). Doubles make one pass enough.
extern "C" __global__ void channel_sums(const float *x, double *sums, unsigned rows, unsigned width,
                                        unsigned bands) {
    const unsigned band = thread_index() / width, channel = thread_index() % width;
    if (band >= bands) return;
    double sum = 0, squares = 0;
    for (unsigned row = band; row < rows; row += bands) {
        const double value = x[row * width + channel];
        sum += value;
        squares += value * value;
    }
    sums[2 * (channel * bands + band)] = sum;
    sums[2 * (channel * bands + band) + 1] = squares;
}

// Step 2: each group's mean and inverse deviation. One warp for each group.
extern "C" __global__ void group_statistics(const double *sums, float *statistics, unsigned groups,
                                            unsigned sums_per_group, unsigned group_size,
                                            float eps) {
    const unsigned group = thread_index() / WARP_SIZE, lane = threadIdx.x % WARP_SIZE;
    if (group >= groups) return;
    sums += 2 * group * sums_per_group;
    double sum = 0, squares = 0;
    for (unsigned i = lane; i < sums_per_group; i += WARP_SIZE) {
        sum += sums[2 * i];
        squares += sums[2 * i + 1];
    }
    const double mean = warp_sum(sum) / group_size;
    const float variance = warp_sum(squares) / group_size - mean * mean;
    if (lane == 0) {
        statistics[2 * group] = mean;
        statistics[2 * group + 1] = rsqrtf((variance < 0 ? 0 : variance) + eps);
    }
}

// Step 3. One thread for each element.
extern "C" __global__ void group_norm(const float *x, const float *statistics, const float *weight,
                                      const float *bias, float *out, unsigned count, unsigned width,
                                      unsigned group_width, Activation activation) {
    const unsigned i = thread_index(), channel = i % width;
    if (i >= count) return;
    statistics += 2 * (channel / group_width);
    out[i] = activation((x[i] - statistics[0]) * statistics[1] * weight[channel] + bias[channel]);
}
