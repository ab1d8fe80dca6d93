// CUDA's warp matrix functions, for 16 x 16 tiles. A warp's first lane holds all of a fragment.
#pragma once

namespace nvcuda::wmma {

struct matrix_a;
struct matrix_b;
struct accumulator;
struct row_major;
struct col_major;
enum layout_t { mem_row_major };

template <class Use, int M, int N, int K, class T, class Order = void> struct fragment {
    static_assert(M == 16 && N == 16 && K == 16);
    float values[16][16];
};

inline bool is_first_lane() { return threadIdx.x % 32 == 0; }

template <class T> void check_alignment(const T *corner, unsigned pitch) {
    if (uintptr_t(corner) % 32 || pitch * sizeof(T) % 16) sim::fail("a misaligned matrix tile");
}

template <class Use, class Order>
void load_matrix_sync(fragment<Use, 16, 16, 16, __half, Order> &tile, const __half *corner,
                      unsigned pitch) {
    if (!is_first_lane()) return;
    check_alignment(corner, pitch);
    for (int i = 0; i < 16; i++) {
        for (int j = 0; j < 16; j++) {
            (std::is_same_v<Order, row_major> ? tile.values[i][j] : tile.values[j][i]) =
                corner[i * pitch + j];
        }
    }
}

using Sums = fragment<accumulator, 16, 16, 16, float>;

inline void fill_fragment(Sums &tile, float value) {
    if (is_first_lane()) std::fill_n(tile.values[0], 16 * 16, value);
}

template <class A, class B> void mma_sync(Sums &out, const A &a, const B &b, const Sums &c) {
    if (!is_first_lane()) return;
    Sums sums = c;
    for (int i = 0; i < 16; i++) {
        for (int k = 0; k < 16; k++) {
            for (int j = 0; j < 16; j++) sums.values[i][j] += a.values[i][k] * b.values[k][j];
        }
    }
    out = sums;
}

inline void store_matrix_sync(float *corner, const Sums &tile, unsigned pitch, layout_t) {
    if (!is_first_lane()) return;
    check_alignment(corner, pitch);
    for (int i = 0; i < 16; i++) std::copy_n(tile.values[i], 16, corner + i * pitch);
}

} // namespace nvcuda::wmma
