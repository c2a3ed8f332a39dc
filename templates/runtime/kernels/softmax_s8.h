/* Softmax over contiguous rows of int8. The output may be the input. */
#ifndef EK_SOFTMAX_S8_H
#define EK_SOFTMAX_S8_H

#include "parts/softmax.h"

/* An exponential has 31 fractional bits, and a sum of them has 19. */
typedef struct {
    const int32_t *exps; /* exps[255 + x - largest] is exp(x - largest) */
    int32_t rows;        /* the number of rows */
    int32_t count;       /* the elements of a row */
} ek_softmax_layer_s8;

EK_INLINE int32_t ek_sum_exps(const int32_t *exps, const int8_t *x, int32_t count)
{
    int32_t sum = 0;
#if EK_HELIUM
    __asm__("dlstp.32 lr, %[count]\n"
            "1:\n"
            "vldrb.s32 q0, [%[x]], #4\n"
            "vldrw.u32 q1, [%[exps], q0, uxtw #2]\n"
            "vrshr.u32 q1, q1, #12\n"
            "vaddva.u32 %[sum], q1\n"
            "letp lr, 1b"
            : [sum] "+&Te"(sum), [x] "+&l"(x)
            : [count] "r"(count), [exps] "r"(exps)
            : "q0", "q1", "lr", "memory");
#else
    for (int32_t i = 0; i < count; i++) {
        sum += (int32_t)(((uint32_t)exps[x[i]] + 2048) >> 12);
    }
#endif
    return sum;
}

/* Replaces four sums, each shifted into [1, 2), with their reciprocals: three Newton steps from 48/17 - 32/17 * d. */
EK_INLINE void ek_reciprocals(int32_t sums[4])
{
    enum {
        START = 1515870810,
        SLOPE = -1010580540,
        ONE = 1 << 29
    };
#if EK_HELIUM
    __asm__("vldrw.32 q0, [%[sums]]\n"
            "vmov.i32 q3, #0x20000000\n"
            "vqrdmulh.s32 q1, q0, %[slope]\n"
            "vadd.i32 q1, q1, %[start]\n"
            ".rept 3\n"
            "vqrdmulh.s32 q2, q0, q1\n"
            "vsub.i32 q2, q3, q2\n"
            "vqrdmulh.s32 q2, q1, q2\n"
            "vmla.s32 q1, q2, %[four]\n"
            ".endr\n"
            "vqadd.s32 q1, q1, q1\n"
            "vstrw.32 q1, [%[sums]]"
            : "+m"(*(int32_t(*)[4])sums)
            : [sums] "r"(sums), [slope] "r"(SLOPE), [start] "r"(START), [four] "r"(4)
            : "q0", "q1", "q2", "q3");
#else
    for (int i = 0; i < 4; i++) {
        int32_t x = START + ek_doubling_high_mul(sums[i], SLOPE);
        for (int step = 0; step < 3; step++) {
            x += 4 * ek_doubling_high_mul(x, ONE - ek_doubling_high_mul(sums[i], x));
        }
        sums[i] = x >= 1 << 30 ? INT32_MAX : 2 * x;
    }
#endif
}

EK_INLINE void ek_normalize(const int32_t *exps, const int8_t *x, int8_t *y, int32_t count, int32_t reciprocal,
                            int32_t bits)
{
#if EK_HELIUM
    __asm__ volatile(
        "dlstp.32 lr, %[count]\n"
        "1:\n"
        "vldrb.s32 q0, [%[x]], #4\n"
        "vldrw.u32 q1, [%[exps], q0, uxtw #2]\n"
        "vqrdmulh.s32 q1, q1, %[reciprocal]\n"
        "vrshl.s32 q1, %[shift]\n"
        "vsub.i32 q1, q1, %[half]\n"
        "vqmovnb.s16 q1, q1\n"
        "vstrb.32 q1, [%[y]], #4\n"
        "letp lr, 1b"
        : [x] "+&l"(x), [y] "+&l"(y)
        : [count] "r"(count), [exps] "r"(exps), [reciprocal] "r"(reciprocal), [shift] "r"(-bits), [half] "r"(128)
        : "q0", "q1", "lr", "memory");
#else
    /* Nothing is negative, so the two roundings are one addition. */
    const int64_t halves = (1 << 30) + ((int64_t)1 << (30 + bits));
    for (int32_t i = 0; i < count; i++) {
        const int32_t upper = (int32_t)(((int64_t)exps[x[i]] * reciprocal + halves) >> 32);
        y[i] = (int8_t)ek_saturate_s8((upper >> (bits - 1)) - 128);
    }
#endif
}

/* Computes the softmax of each row.

   layer   the layer's record
   input   the contiguous input
   output  the contiguous output, which may be the input */
EK_FUNCTION void ek_softmax_s8(const ek_softmax_layer_s8 *layer, const void *input, void *output)
{
    const ek_softmax_layer_s8 l = *layer;
    const int8_t *x = (const int8_t *)input;
    int8_t *y = (int8_t *)output;
    int32_t sums[4] = {1 << 30, 1 << 30, 1 << 30, 1 << 30};
    int32_t bits[4];
    const int32_t *exps[4]; /* indexed by x */
    for (int32_t left = l.rows; left > 0; left -= 4) {
        const int32_t rows = ek_min(left, 4);
        for (int32_t r = 0; r < rows; r++) {
            const uintptr_t top = (uintptr_t)(255 - ek_largest(x + r * l.count, l.count, 1));
            exps[r] = (const int32_t *)((uintptr_t)l.exps + 4 * top);
            const int32_t sum = ek_sum_exps(exps[r], x + r * l.count, l.count);
            const int32_t zeros = ek_leading_zeros(sum);
            sums[r] = sum << (zeros - 1);
            bits[r] = 35 - zeros;
        }
        ek_reciprocals(sums);
        for (int32_t r = 0; r < rows; r++, x += l.count, y += l.count) {
            ek_normalize(exps[r], x, y, l.count, sums[r], bits[r]);
        }
    }
}

#endif
