/* The inner loops in WebAssembly's vectors, for the sandbox that runs a bundle on the desktop.
   Firmware never uses them. They give the bytes of the portable C, which compilers vectorize poorly for this target. */
#ifndef EK_PARTS_WEBASSEMBLY_H
#define EK_PARTS_WEBASSEMBLY_H

#include "../../platform.h"

#if defined(__wasm_simd128__) && !defined(EK_PORTABLE)
#define EK_WEBASSEMBLY 1
#include <wasm_simd128.h>

/* Eight values of `size` bytes as int16. With a `count` of four, the upper half is zero. */
EK_INLINE v128_t ek_wasm_load(const void *from, int count, int size)
{
    if (size == 2) {
        return count == 8 ? wasm_v128_load(from) : wasm_v128_load64_zero(from);
    }
    return count == 8 ? wasm_i16x8_load8x8(from) : wasm_i16x8_extend_low_i8x16(wasm_v128_load32_zero(from));
}

/* Widens as many whole groups of four of `count` values as there are to int16, and gives how many values that was. */
EK_INLINE int32_t ek_wasm_widen(const int8_t *from, int8_t *to, int32_t count, int size)
{
    int32_t k = 0;
    for (; k + 8 <= count; k += 8) {
        wasm_v128_store(to + 2 * k, ek_wasm_load(from + k * size, 8, size));
    }
    if (k + 4 > count) {
        return k;
    }
    wasm_v128_store64_lane(to + 2 * k, ek_wasm_load(from + k * size, 4, size), 0);
    return k + 4;
}

/* The sums of neighbouring lanes: two from `a`, then two from `b`. */
EK_INLINE v128_t ek_wasm_add_pairs(v128_t a, v128_t b)
{
    return wasm_i32x4_add(wasm_i32x4_shuffle(a, b, 0, 2, 4, 6), wasm_i32x4_shuffle(a, b, 1, 3, 5, 7));
}

/* Two channels' sums over the four int16 rows of an im2col. The depth is a multiple of four. */
EK_INLINE void ek_wasm_dots(const int8_t *im2col, const int8_t *weights, void *result, int depth, int weight_size)
{
    v128_t sums[2][4] = {{{0}}};
#pragma clang loop unroll_count(16)
    for (int k = 0; k < depth; k += 8) {
        const int count = depth - k < 8 ? 4 : 8;
        const v128_t first = ek_wasm_load(weights + k * weight_size, count, weight_size);
        const v128_t second = ek_wasm_load(weights + (depth + k) * weight_size, count, weight_size);
        for (int row = 0; row < 4; row++) {
            const v128_t x = ek_wasm_load(im2col + 2 * (row * depth + k), count, 2);
            sums[0][row] = wasm_i32x4_add(sums[0][row], wasm_i32x4_dot_i16x8(first, x));
            sums[1][row] = wasm_i32x4_add(sums[1][row], wasm_i32x4_dot_i16x8(second, x));
        }
    }
    for (int channel = 0; channel < 2; channel++) {
        const v128_t *const rows = sums[channel];
        const v128_t low = ek_wasm_add_pairs(rows[0], rows[1]);
        const v128_t high = ek_wasm_add_pairs(rows[2], rows[3]);
        wasm_v128_store((int8_t *)result + 16 * channel, ek_wasm_add_pairs(low, high));
    }
}

/* ek_high_mul_add in each lane: the rounded upper word of a * b, plus the offset. */
EK_INLINE v128_t ek_wasm_high_mul_add(v128_t a, int32_t b, v128_t offset)
{
    /* A compiler that saw the same factor in every lane would make slow 64-bit products of these. */
    const volatile v128_t hidden = wasm_i32x4_splat(b);
    const v128_t factor = hidden;
    const v128_t half = wasm_i64x2_const_splat(0x80000000);
    const v128_t low = wasm_i64x2_add(wasm_i64x2_extmul_low_i32x4(a, factor), half);
    const v128_t high = wasm_i64x2_add(wasm_i64x2_extmul_high_i32x4(a, factor), half);
    return wasm_i32x4_add(wasm_i32x4_shuffle(low, high, 1, 3, 5, 7), offset);
}

/* ek_packed_one for the four rows of an int8 channel, before any table. The results are the first four bytes. */
EK_INLINE v128_t ek_wasm_packed_s8(const void *sums, const int32_t channel[3], int32_t zero_point)
{
    const v128_t biased = wasm_i32x4_add(wasm_v128_load(sums), wasm_i32x4_splat(channel[0]));
    const v128_t scaled = ek_wasm_high_mul_add(biased, (int32_t)(2u * (uint32_t)channel[1]), biased);
    const v128_t words = ek_wasm_high_mul_add(scaled, 2 * channel[2], wasm_i32x4_splat(zero_point));
    const v128_t halves = wasm_i16x8_narrow_i32x4(words, words);
    return wasm_i8x16_narrow_i16x8(halves, halves);
}

#else
#define EK_WEBASSEMBLY 0
#endif

#endif
