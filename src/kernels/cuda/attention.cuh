// Attention with an online softmax: a tile of scores lives in shared memory, and is never written.
#pragma once

#include <mma.h>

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
template <int HEIGHT, class TileRow>
__device__ inline void load(TileRow *tile, const float *x, unsigned pitch, int rows, int columns) {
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

    __device__ float total() const { return sum + __shfl_xor_sync(ALL_LANES, sum, 1); }
};

// A block's queries and keys. Without a `table`, all `queries` see all `keys`. With one, each block
// has four entries: its first and end query, and the first and end entry of its pairs of a first
// and an end key.
struct Window {
    const unsigned *table;
    unsigned keys, first_query;
    int query_count;

    __device__ Window(const unsigned *table, unsigned queries, unsigned keys)
        : table(table), keys(keys),
          first_query(table ? table[4 * blockIdx.x] : blockIdx.x * QUERIES),
          query_count((table ? table[4 * blockIdx.x + 1] : queries) - first_query) {}

    // Calls `visit` with the first key and the number of keys of each tile.
    template <class Visit> __device__ void for_each_tile(Visit visit) const {
        const unsigned end_pair = table ? table[4 * blockIdx.x + 3] : 1;
        for (unsigned pair = table ? table[4 * blockIdx.x + 2] : 0; pair < end_pair; pair += 2) {
            const unsigned end_key = table ? table[pair + 1] : keys;
            for (unsigned key = table ? table[pair] : 0; key < end_key; key += TILE) {
                visit(key, min(int(end_key - key), TILE));
            }
        }
    }
};

// For exp2.
__device__ inline float score_scale(unsigned head_width) {
    return 1.44269504f * rsqrtf(head_width);
}

// On tensor cores each warp has SIDE queries, which are the rows of its threads' softmax.
namespace wmma = nvcuda::wmma;
constexpr int SIDE = 16, STEPS = TILE / SIDE, HALF_PITCH = TILE + 8;
using HalfRow = __half[HALF_PITCH];
using Strip = wmma::fragment<wmma::matrix_a, SIDE, SIDE, SIDE, __half, wmma::row_major>[STEPS];

__device__ inline int warp_row() { return threadIdx.x / WARP_SIZE * SIDE; }

__device__ inline void load_strip(Strip &strip, const HalfRow *tile) {
#pragma unroll
    for (int k = 0; k < STEPS; k++) {
        wmma::load_matrix_sync(strip[k], &tile[warp_row()][k * SIDE], HALF_PITCH);
    }
}

// The warp's rows of `out` become `left` times `right`, or times its transpose.
template <class Order, bool TRANSPOSED>
__device__ inline void multiply(Row *out, const Strip &left, const HalfRow *right) {
#pragma unroll
    for (int column = 0; column < TILE; column += SIDE) {
        wmma::fragment<wmma::accumulator, SIDE, SIDE, SIDE, float> sums;
        wmma::fill_fragment(sums, 0.0f);
#pragma unroll
        for (int k = 0; k < STEPS; k++) {
            wmma::fragment<wmma::matrix_b, SIDE, SIDE, SIDE, __half, Order> factor;
            const __half *corner = TRANSPOSED ? &right[column][k * SIDE] : &right[k * SIDE][column];
            wmma::load_matrix_sync(factor, corner, HALF_PITCH);
            wmma::mma_sync(sums, left[k], factor, sums);
        }
        wmma::store_matrix_sync(&out[warp_row()][column], sums, TILE + 4, wmma::mem_row_major);
    }
    __syncwarp();
}

} // namespace attend

// softmax(q k^T / sqrt(head_width)) v, for (tokens, width) tensors.
// The grid is (query tiles, heads, tiles of a head's channels).
extern "C" __global__ void __launch_bounds__(attend::THREADS)
    attention_f32(const float *q, const float *k, const float *v, const unsigned *table, float *out,
                  unsigned queries, unsigned keys, unsigned width, unsigned head_width) {
    using namespace attend;
    __shared__ __align__(16) Row query_tile[QUERIES], score_tile[QUERIES], key_value_tile[TILE];
    __shared__ float factors[QUERIES];

    const Window window(table, queries, keys);
    const int head = blockIdx.y * head_width, first_channel = blockIdx.z * TILE;
    const int channels = head_width - first_channel, row = first_row(), column = first_column();

    Softmax softmax;
    Sums mixed = {};
    bool has_queries = false;
    window.for_each_tile([&](unsigned key, int key_count) {
        Sums scores = {};
        for (int depth = 0; depth < int(head_width); depth += TILE) {
            __syncthreads();
            if (!has_queries) {
                load<QUERIES>(query_tile, q + window.first_query * width + head + depth, width,
                              window.query_count, head_width - depth);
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
        const float factor =
            softmax.update(score_tile[threadIdx.x / 2], key_count, score_scale(head_width));
        if (threadIdx.x % 2 == 0) factors[threadIdx.x / 2] = factor;
        __syncthreads();
#pragma unroll
        for (int i = 0; i < ROWS; i++) {
#pragma unroll
            for (int j = 0; j < COLUMNS; j++) mixed[i][j] *= factors[row + i * ROW_STEP];
        }
        multiply_add(mixed, score_tile, key_value_tile);
    });

    __syncthreads();
    const float total = softmax.total();
    if (threadIdx.x % 2 == 0) factors[threadIdx.x / 2] = 1 / total;
    __syncthreads();
    out += window.first_query * width + head + first_channel;
#pragma unroll
    for (int i = 0; i < ROWS; i++) {
        const int query = row + i * ROW_STEP;
#pragma unroll
        for (int j = 0; j < COLUMNS; j++) {
            if (query < window.query_count && column + j < channels) {
                out[query * width + column + j] = mixed[i][j] * factors[query];
            }
        }
    }
}

// The same with f16 factors on tensor cores, for heads of at most TILE channels.
extern "C" __global__ void __launch_bounds__(attend::THREADS)
    attention_f16(const float *q, const float *k, const float *v, const unsigned *table, float *out,
                  unsigned queries, unsigned keys, unsigned width, unsigned head_width) {
    using namespace attend;
    __shared__ __align__(32) Row product_tile[QUERIES];
    __shared__ __align__(32) HalfRow left_tile[QUERIES], key_tile[TILE], value_tile[TILE];

    const Window window(table, queries, keys);
    const int head = blockIdx.y * head_width, row = threadIdx.x / 2, parity = threadIdx.x % 2;
    Strip query_strip, weight_strip;
    load<QUERIES>(left_tile, q + window.first_query * width + head, width, window.query_count,
                  head_width);
    __syncthreads();
    load_strip(query_strip, left_tile);

    Softmax softmax;
    float mixed[TILE / 2] = {};
    window.for_each_tile([&](unsigned key, int key_count) {
        __syncthreads();
        load<TILE>(key_tile, k + key * width + head, width, key_count, head_width);
        load<TILE>(value_tile, v + key * width + head, width, key_count, head_width);
        __syncthreads();
        multiply<wmma::col_major, true>(product_tile, query_strip, key_tile);
        const float factor = softmax.update(product_tile[row], key_count, score_scale(head_width));
        for (int j = parity; j < TILE; j += 2) left_tile[row][j] = product_tile[row][j];
        __syncwarp();
        load_strip(weight_strip, left_tile);
        multiply<wmma::row_major, false>(product_tile, weight_strip, value_tile);
#pragma unroll
        for (int j = 0; j < TILE / 2; j++)
            mixed[j] = mixed[j] * factor + product_tile[row][2 * j + parity];
    });

    const float share = 1 / softmax.total();
    out += (window.first_query + row) * width + head + parity;
#pragma unroll
    for (int j = 0; j < TILE / 2; j++) {
        if (row < window.query_count && 2 * j + parity < int(head_width))
            out[2 * j] = mixed[j] * share;
    }
}
