// Attention with an online softmax: a tile of scores lives in shared memory, and is never written.
#pragma once

#include "common.cuh"

namespace attend {

// A block has QUERIES queries of one head. It steps through keys and channels TILE at a time.
// kernels/cuda/attention.rs repeats these three.
constexpr int QUERIES = 48, TILE = 64, THREADS = 2 * QUERIES;
// Each thread accumulates ROWS x COLUMNS of a QUERIES x TILE product, in registers.
constexpr int ROWS = 4, COLUMNS = 8, ROW_STEP = QUERIES / ROWS;
// The padding puts neighbouring rows in different banks.
using Row = float[TILE + 4];
using Sums = float[ROWS][COLUMNS];

__device__ inline int first_row() { return threadIdx.x / (TILE / COLUMNS); }
__device__ inline int first_column() { return threadIdx.x % (TILE / COLUMNS) * COLUMNS; }

// Fills HEIGHT rows of `tile`, with zeros beyond the `rows` x `columns` that `x` has.
template <int HEIGHT>
__device__ inline void load(Row *tile, const float *x, unsigned pitch, int rows, int columns) {
    for (int i = threadIdx.x; i < HEIGHT * TILE; i += THREADS) {
        const int row = i / TILE, column = i % TILE;
        tile[row][column] = row < rows && column < columns ? x[row * pitch + column] : 0.0f;
    }
}

// A warp takes 8 channels of 4 keys: whole sectors of global memory, and all 32 banks.
__device__ inline void load_transposed(Row *tile, const float *x, unsigned pitch, int rows,
                                       int columns) {
    for (int i = threadIdx.x; i < TILE * TILE; i += THREADS) {
        const int row = i / 8 % TILE, column = i / (8 * TILE) * 8 + i % 8;
        tile[column][row] = row < rows && column < columns ? x[row * pitch + column] : 0.0f;
    }
}

__device__ inline void multiply_add(Sums &sums, const Row *left, const Row *right) {
    const int row = first_row(), column = first_column();
#pragma unroll 8
    for (int k = 0; k < TILE; k++) {
#pragma unroll
        for (int i = 0; i < ROWS; i++) {
            const float factor = left[row + i * ROW_STEP][k];
#pragma unroll
            for (int j = 0; j < COLUMNS; j++) sums[i][j] += factor * right[k][column + j];
        }
    }
}

// A row's softmax so far. Two neighbouring threads share a row, and each sums its half.
struct Softmax {
    float highest = -INFINITY, sum = 0;

    // Turns the scores of `keys` keys into weights. Returns the factor for earlier weights.
    __device__ float update(Row &scores, int keys, float scale) {
        float peak = highest;
        for (int j = threadIdx.x % 2; j < keys; j += 2) peak = fmaxf(peak, scores[j]);
        peak = fmaxf(peak, __shfl_xor_sync(ALL_LANES, peak, 1));
        const float factor = exp2f((highest - peak) * scale);
        highest = peak;
        sum *= factor;
        for (int j = threadIdx.x % 2; j < TILE; j += 2) {
            scores[j] = j < keys ? exp2f((scores[j] - peak) * scale) : 0.0f;
            sum += scores[j];
        }
        return factor;
    }
};

} // namespace attend

// softmax(q k^T / sqrt(head_width)) v, for (tokens, width) tensors.
// The grid is (query tiles, heads, tiles of a head's channels).
// Without a `table`, all `queries` see all `keys`. With one, each query tile has four entries:
// its first and end query, and the first and end entry of its (first key, end key) pairs.
extern "C" __global__ void __launch_bounds__(attend::THREADS)
    attention(const float *q, const float *k, const float *v, const unsigned *table, float *out,
              unsigned queries, unsigned keys, unsigned width, unsigned head_width) {
    using namespace attend;
    __shared__ __align__(16) Row query_tile[QUERIES], score_tile[QUERIES], key_value_tile[TILE];
    __shared__ float factors[QUERIES];

    const unsigned *entry = table ? table + 4 * blockIdx.x : nullptr;
    const unsigned first_query = table ? entry[0] : blockIdx.x * QUERIES;
    const int query_count = (table ? entry[1] : queries) - first_query;
    const unsigned first_pair = table ? entry[2] : 0, end_pair = table ? entry[3] : 1;
    const int head = blockIdx.y * head_width, first_channel = blockIdx.z * TILE;
    const int channels = head_width - first_channel, row = first_row(), column = first_column();
    const float scale = 1.44269504f * rsqrtf(head_width);

    Softmax softmax;
    Sums mixed = {};
    bool has_queries = false;
    for (unsigned pair = first_pair; pair < end_pair; pair += 2) {
        const unsigned end_key = table ? table[pair + 1] : keys;
        for (unsigned key = table ? table[pair] : 0; key < end_key; key += TILE) {
            const int key_count = min(int(end_key - key), TILE);
            Sums scores = {};
            for (int depth = 0; depth < int(head_width); depth += TILE) {
                __syncthreads();
                if (!has_queries) {
                    load<QUERIES>(query_tile, q + first_query * width + head + depth, width,
                                  query_count, head_width - depth);
                }
                load_transposed(key_value_tile, k + key * width + head + depth, width, key_count,
                                head_width - depth);
                __syncthreads();
                multiply_add(scores, query_tile, key_value_tile);
            }
            has_queries = head_width <= TILE;
#pragma unroll
            for (int i = 0; i < ROWS; i++) {
#pragma unroll
                for (int j = 0; j < COLUMNS; j++) {
                    score_tile[row + i * ROW_STEP][column + j] = scores[i][j];
                }
            }
            __syncthreads();
            load<TILE>(key_value_tile, v + key * width + head + first_channel, width, key_count,
                       channels);
            const float factor = softmax.update(score_tile[threadIdx.x / 2], key_count, scale);
            if (threadIdx.x % 2 == 0) factors[threadIdx.x / 2] = factor;
            __syncthreads();
#pragma unroll
            for (int i = 0; i < ROWS; i++) {
#pragma unroll
                for (int j = 0; j < COLUMNS; j++) mixed[i][j] *= factors[row + i * ROW_STEP];
            }
            multiply_add(mixed, score_tile, key_value_tile);
        }
    }

    __syncthreads();
    const float total = softmax.sum + __shfl_xor_sync(ALL_LANES, softmax.sum, 1);
    if (threadIdx.x % 2 == 0) factors[threadIdx.x / 2] = 1 / total;
    __syncthreads();
    out += first_query * width + head + first_channel;
#pragma unroll
    for (int i = 0; i < ROWS; i++) {
        const int query = row + i * ROW_STEP;
#pragma unroll
        for (int j = 0; j < COLUMNS; j++) {
            if (query < query_count && column + j < channels) {
                out[query * width + column + j] = mixed[i][j] * factors[query];
            }
        }
    }
}
