// cuBLAS's general products, with its rounding of TF32 and f16 factors.

#include <atomic>
#include <bit>
#include <cublas_v2.h>
#include <utility>

#include "simulator.h"

struct cublasContext {
    cudaStream_t stream = nullptr;
    std::atomic<bool> is_in_use = false;
};

namespace {

// A column-major matrix, or its transpose.
struct Factor {
    const void *values;
    cudaDataType type;
    bool is_transposed;
    int leading;
    long long batch_stride;

    // As (outer / panel, depth, panel), padded with zeros. `outer` are the rows as it is used.
    std::vector<float> pack(int batch, int outer, int depth, int panel, bool is_tf32) const {
        const size_t size = type == CUDA_R_16F ? 2 : 4;
        const char *start = static_cast<const char *>(values) + batch * batch_stride * size;
        const size_t down = is_transposed ? leading : 1, across = is_transposed ? 1 : leading;
        if (leading < (is_transposed ? depth : outer))
            sim::fail("a leading dimension is too small");
        sim::check_access(start, ((outer - 1) * down + (depth - 1) * across + 1) * size);
        std::vector<float> packed(size_t(outer + panel - 1) / panel * panel * depth);
        for (size_t row = 0; row < size_t(outer); row++) {
            float *target = &packed[row / panel * depth * panel + row % panel];
            for (size_t k = 0, at = row * down; k < size_t(depth); k++, at += across) {
                const float value = size == 2 ? reinterpret_cast<const _Float16 *>(start)[at]
                                              : reinterpret_cast<const float *>(start)[at];
                // The worse of the two roundings that GPUs use: the 13 lowest bits are cut off.
                const uint32_t mask = is_tf32 && value == value ? ~0x1fffu : ~0u;
                target[k * panel] = std::bit_cast<float>(std::bit_cast<uint32_t>(value) & mask);
            }
        }
        return packed;
    }
};

constexpr int LANES = 8, ROWS = 2 * LANES, COLUMNS = 6;
using Vector = float __attribute__((vector_size(4 * LANES), aligned(4)));

void multiply(const std::vector<float> &a, const std::vector<float> &b, float *c, size_t m,
              size_t n, size_t depth, size_t leading) {
    for (size_t top = 0; top < m; top += ROWS) {
        for (size_t left = 0; left < n; left += COLUMNS) {
            const Vector *rows = reinterpret_cast<const Vector *>(&a[top * depth]);
            const float *columns = &b[left * depth];
            Vector sums[COLUMNS][2] = {};
            for (size_t k = 0; k < depth; k++) {
                for (int j = 0; j < COLUMNS; j++) {
                    sums[j][0] += rows[2 * k] * columns[k * COLUMNS + j];
                    sums[j][1] += rows[2 * k + 1] * columns[k * COLUMNS + j];
                }
            }
            Vector tile[COLUMNS][2];
            for (int j = 0; j < COLUMNS; j++) tile[j][0] = sums[j][0], tile[j][1] = sums[j][1];
            for (size_t j = 0; j < COLUMNS && left + j < n; j++) {
                memcpy(c + (left + j) * leading + top, tile[j],
                       4 * std::min<size_t>(ROWS, m - top));
            }
        }
    }
}

} // namespace

cublasStatus_t cublasCreate(cublasHandle_t *handle) {
    ENTRY;
    sim::forbid_in_capture(nullptr);
    static bool is_busy = sim::has_fault("busy-at-first");
    if (std::exchange(is_busy, false)) return CUBLAS_STATUS_NOT_INITIALIZED;
    *handle = new cublasContext;
    return CUBLAS_STATUS_SUCCESS;
}

cublasStatus_t cublasDestroy(cublasHandle_t handle) {
    ENTRY;
    sim::forbid_in_capture(nullptr);
    delete handle;
    return CUBLAS_STATUS_SUCCESS;
}

cublasStatus_t cublasSetStream(cublasHandle_t handle, cudaStream_t stream) {
    ENTRY;
    handle->stream = stream;
    return CUBLAS_STATUS_SUCCESS;
}

cublasStatus_t cublasGemmStridedBatchedEx(cublasHandle_t handle, cublasOperation_t op_a,
                                          cublasOperation_t op_b, int m, int n, int k,
                                          const void *alpha, const void *a, cudaDataType type_a,
                                          int lda, long long stride_a, const void *b,
                                          cudaDataType type_b, int ldb, long long stride_b,
                                          const void *beta, void *c, cudaDataType type_c, int ldc,
                                          long long stride_c, int batches,
                                          cublasComputeType_t compute, cublasGemmAlgo_t) {
    if (handle->is_in_use.exchange(true)) sim::fail("two threads share a cuBLAS handle");
    ENTRY;
    const bool is_tf32 = compute == CUBLAS_COMPUTE_32F_FAST_TF32, is_f16 = type_a == CUDA_R_16F;
    const bool has_types = type_a == type_b && type_c == CUDA_R_32F &&
                           (is_tf32 ? !is_f16 : compute == CUBLAS_COMPUTE_32F) &&
                           (is_f16 || type_a == CUDA_R_32F);
    if (!has_types || *static_cast<const float *>(alpha) != 1 ||
        *static_cast<const float *>(beta)) {
        sim::fail("this kind of product is not simulated");
    }
    if (ldc < m) sim::fail("a leading dimension is too small");
    const char *flops = is_tf32 ? "tf32_flops" : is_f16 ? "f16_flops" : "f32_flops";
    sim::count(flops, 2ull * m * n * k * batches);
    const Factor left = {a, type_a, op_a != CUBLAS_OP_N, lda, stride_a};
    const Factor right = {b, type_b, op_b == CUBLAS_OP_N, ldb, stride_b};
    const CUresult status = sim::submit(handle->stream, [=] {
        for (int batch = 0; batch < batches && m && n; batch++) {
            float *out = static_cast<float *>(c) + batch * stride_c;
            sim::check_access(out, 4 * (size_t(n - 1) * ldc + m));
            multiply(left.pack(batch, m, k, ROWS, is_tf32),
                     right.pack(batch, n, k, COLUMNS, is_tf32), out, m, n, k, ldc);
            if (sim::has_fault("wrong-products")) *out += 1;
        }
    });
    handle->is_in_use = false;
    return status ? CUBLAS_STATUS_EXECUTION_FAILED : CUBLAS_STATUS_SUCCESS;
}

cublasStatus_t cublasGemmEx(cublasHandle_t handle, cublasOperation_t op_a, cublasOperation_t op_b,
                            int m, int n, int k, const void *alpha, const void *a,
                            cudaDataType type_a, int lda, const void *b, cudaDataType type_b,
                            int ldb, const void *beta, void *c, cudaDataType type_c, int ldc,
                            cublasComputeType_t compute, cublasGemmAlgo_t algorithm) {
    return cublasGemmStridedBatchedEx(handle, op_a, op_b, m, n, k, alpha, a, type_a, lda, 0, b,
                                      type_b, ldb, 0, beta, c, type_c, ldc, 0, 1, compute,
                                      algorithm);
}

NOT_SIMULATED(cublasDgemmStridedBatched)
