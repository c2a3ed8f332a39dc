/* Softmax over contiguous rows. The output may be the input. */
#ifndef EK_SOFTMAX_H
#define EK_SOFTMAX_H

#include <math.h>

#include "arithmetic.h"

EK_INLINE int32_t ek_leading_zeros(int32_t positive)
{
#if defined(__GNUC__)
    return __builtin_clz((unsigned)positive);
#else
    int32_t zeros = 1;
    for (; positive < 1 << 30; positive *= 2) zeros++;
    return zeros;
#endif
}

#define EK_LARGEST_LOOP(bits, load)                                                                                    \
    __asm__("dlstp." bits " lr, %[count]\n"                                                                            \
            "1:" load " q0, [%[x]], #16\n"                                                                             \
            "vmaxv.s" bits " %[largest], q0\n"                                                                         \
            "letp lr, 1b"                                                                                              \
            : [largest] "+&r"(largest), [x] "+&r"(x)                                                                   \
            : [count] "r"(count)                                                                                       \
            : "q0", "lr", "memory")

EK_INLINE int32_t ek_largest(const int8_t *x, int32_t count, int size)
{
    int32_t largest = size == 1 ? INT8_MIN : INT16_MIN;
#if EK_HELIUM
    if (size == 1) EK_LARGEST_LOOP("8", "vldrb.8");
    else EK_LARGEST_LOOP("16", "vldrh.16");
#else
    for (int32_t i = 0; i < count; i++) largest = ek_max(largest, ek_load(x, i, size));
#endif
    return largest;
}

/* int8: exps[255 + x - largest] is the exponential, with 31 fractional bits. Sums have 19. */
typedef struct {
    const int32_t *exps;
    int32_t rows, count;
} ek_softmax_layer_s8;

EK_INLINE int32_t ek_sum_exps(const int32_t *exps, const int8_t *x, int32_t count)
{
    int32_t sum = 0;
#if EK_HELIUM
    __asm__("dlstp.32 lr, %[count]\n"
            "1: vldrb.s32 q0, [%[x]], #4\n"
            "vldrw.u32 q1, [%[exps], q0, uxtw #2]\n"
            "vrshr.u32 q1, q1, #12\n"
            "vaddva.u32 %[sum], q1\n"
            "letp lr, 1b"
            : [sum] "+&Te"(sum), [x] "+&l"(x)
            : [count] "r"(count), [exps] "r"(exps)
            : "q0", "q1", "lr", "memory");
#else
    for (int32_t i = 0; i < count; i++) sum += (int32_t)(((uint32_t)exps[x[i]] + 2048) >> 12);
#endif
    return sum;
}

/* Replaces four sums, each shifted into [1, 2), with their reciprocals: three Newton steps from 48/17 - 32/17 * d. */
EK_INLINE void ek_reciprocals(int32_t sums[4])
{
    enum { START = 1515870810, SLOPE = -1010580540, ONE = 1 << 29 };
#if EK_HELIUM
    __asm__("vldrw.32 q0, [%[sums]]\n vmov.i32 q3, #0x20000000\n"
            "vqrdmulh.s32 q1, q0, %[slope]\n vadd.i32 q1, q1, %[start]\n"
            ".rept 3\n"
            "vqrdmulh.s32 q2, q0, q1\n vsub.i32 q2, q3, q2\n vqrdmulh.s32 q2, q1, q2\n vmla.s32 q1, q2, %[four]\n"
            ".endr\n"
            "vqadd.s32 q1, q1, q1\n vstrw.32 q1, [%[sums]]"
            : "+m"(*(int32_t(*)[4])sums)
            : [sums] "r"(sums), [slope] "r"(SLOPE), [start] "r"(START), [four] "r"(4)
            : "q0", "q1", "q2", "q3");
#else
    for (int i = 0; i < 4; i++) {
        int32_t x = START + ek_high(sums[i], SLOPE);
        for (int step = 0; step < 3; step++) x += 4 * ek_high(x, ONE - ek_high(sums[i], x));
        sums[i] = x >= 1 << 30 ? INT32_MAX : 2 * x;
    }
#endif
}

EK_INLINE void ek_normalize(const int32_t *exps, const int8_t *x, int8_t *y, int32_t count, int32_t reciprocal,
                            int32_t bits)
{
#if EK_HELIUM
    __asm__ volatile("dlstp.32 lr, %[count]\n"
                     "1: vldrb.s32 q0, [%[x]], #4\n"
                     "vldrw.u32 q1, [%[exps], q0, uxtw #2]\n"
                     "vqrdmulh.s32 q1, q1, %[reciprocal]\n vrshl.s32 q1, %[shift]\n"
                     "vsub.i32 q1, q1, %[half]\n vqmovnb.s16 q1, q1\n"
                     "vstrb.32 q1, [%[y]], #4\n"
                     "letp lr, 1b"
                     : [x] "+&l"(x), [y] "+&l"(y)
                     : [count] "r"(count), [exps] "r"(exps),
                       [reciprocal] "r"(reciprocal), [shift] "r"(-bits), [half] "r"(128)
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

EK_FUNCTION void ek_softmax_s8(const ek_softmax_layer_s8 *layer, const void *input, void *output)
{
    const ek_softmax_layer_s8 l = *layer;
    const int8_t *x = (const int8_t *)input;
    int8_t *y = (int8_t *)output;
    int32_t sums[4] = {1 << 30, 1 << 30, 1 << 30, 1 << 30}, bits[4];
    const int32_t *exps[4]; /* indexed by x */
    for (int32_t left = l.rows; left > 0; left -= 4) {
        const int32_t rows = ek_min(left, 4);
        for (int32_t r = 0; r < rows; r++) {
            const uintptr_t top = (uintptr_t)(255 - ek_largest(x + r * l.count, l.count, 1));
            exps[r] = (const int32_t *)((uintptr_t)l.exps + 4 * top);
            const int32_t sum = ek_sum_exps(exps[r], x + r * l.count, l.count), zeros = ek_leading_zeros(sum);
            sums[r] = sum << (zeros - 1);
            bits[r] = 35 - zeros;
        }
        ek_reciprocals(sums);
        for (int32_t r = 0; r < rows; r++, x += l.count, y += l.count) {
            ek_normalize(exps[r], x, y, l.count, sums[r], bits[r]);
        }
    }
}

/* int16: both curves have 513 points over the range of a uint16. */
typedef struct {
    const int16_t *exps, *reciprocals;
    int32_t rows, count;
    ek_factor factor;
} ek_softmax_layer_s16;

EK_INLINE int32_t ek_interpolate(const int16_t *curve, int32_t x)
{
    const int16_t *point = curve + (x >> 7);
    return point[0] + (((point[1] - point[0]) * (x & 127) + 64) >> 7);
}

/* Leaves the exponentials in y. */
EK_INLINE int32_t ek_exps_s16(const ek_softmax_layer_s16 *l, const int8_t *x, int8_t *y)
{
    const int32_t largest = ek_largest(x, l->count, 2);
    int32_t sum = 0;
#if EK_HELIUM
    const int32_t fields[] = {l->factor.multiplier, ek_max(l->factor.shift, 0), l->factor.shift < 0,
                              ek_min(l->factor.shift, 0), largest};
    __asm__ volatile("ldm %[fields], {r8-r12}\n vmov.i32 q4, #1\n vmov.i32 q5, #127\n vmov.i32 q6, #0xFFFF\n"
                     "vmov.i32 q7, #0\n"
                     "dlstp.32 lr, %[count]\n"
                     "1: vldrh.s32 q0, [%[x]], #8\n"
                     "vsub.i32 q0, q0, r12\n vshl.s32 q0, r9\n" EK_SCALE("q0", "r8", "r10", "r11")
                     "vadd.i32 q0, q0, q6\n vqmovunb.s32 q7, q0\n" /* clamps to a uint16: q7's upper halves stay 0 */
                     "vshr.u32 q0, q7, #7\n vand q1, q7, q5\n"
                     "vldrh.s32 q2, [%[exps], q0, uxtw #1]\n"
                     "vadd.i32 q0, q0, q4\n"
                     "vldrh.s32 q3, [%[exps], q0, uxtw #1]\n"
                     "vsub.i32 q3, q3, q2\n vmul.i32 q1, q1, q3\n vrshr.s32 q1, q1, #7\n vadd.i32 q1, q1, q2\n"
                     "vstrh.32 q1, [%[y]], #8\n"
                     "vaddva.u32 %[sum], q1\n"
                     "letp lr, 1b"
                     : [sum] "+&Te"(sum), [x] "+&l"(x), [y] "+&l"(y)
                     : [count] "r"(l->count), [fields] "r"(fields), [exps] "r"(l->exps)
                     : "r8", "r9", "r10", "r11", "r12", "q0", "q1", "q2", "q3", "q4", "q5", "q6", "q7", "lr", "memory");
#else
    for (int32_t i = 0; i < l->count; i++) {
        const int32_t at = ek_wrapping_add(ek_scale_small(ek_load(x, i, 2) - largest, l->factor), 65535);
        const int32_t exponential = ek_interpolate(l->exps, ek_clamp(at, 0, 65535));
        ek_store(y, i, 2, exponential);
        sum += exponential;
    }
#endif
    return sum;
}

EK_FUNCTION void ek_softmax_s16(const ek_softmax_layer_s16 *layer, const void *input, void *output)
{
    const ek_softmax_layer_s16 l = *layer;
    for (int32_t row = 0; row < l.rows; row++) {
        int8_t *y = (int8_t *)output + 2 * row * l.count;
        const int32_t sum = ek_exps_s16(&l, (const int8_t *)input + 2 * row * l.count, y);
        const int32_t zeros = ek_leading_zeros(sum), bits = 31 - zeros;
        const int32_t fraction = (int32_t)((((uint32_t)sum << (zeros - 1)) + (1 << 13)) >> 14) - 65536;
        const int32_t reciprocal = ek_interpolate(l.reciprocals, ek_min(fraction, 65535));
#if EK_HELIUM
        __asm__ volatile("dlstp.32 lr, %[count]\n"
                         "1: vldrh.s32 q0, [%[y]]\n"
                         "vmul.i32 q0, q0, %[reciprocal]\n vrshl.s32 q0, %[shift]\n vqmovnb.s32 q0, q0\n"
                         "vstrh.32 q0, [%[y]], #8\n"
                         "letp lr, 1b"
                         : [y] "+&l"(y)
                         : [count] "r"(l.count), [reciprocal] "r"(reciprocal), [shift] "r"(-bits)
                         : "q0", "lr", "memory");
#else
        for (int32_t i = 0; i < l.count; i++) {
            ek_store(y, i, 2, ek_min((ek_load(y, i, 2) * reciprocal + (1 << (bits - 1))) >> bits, INT16_MAX));
        }
#endif
    }
}

EK_FUNCTION void ek_softmax_f32(float beta, int32_t rows, int32_t count, const void *input, void *output)
{
    const ek_f32 *x = (const ek_f32 *)input;
    ek_f32 *y = (ek_f32 *)output;
    for (; rows > 0; rows--, x += count, y += count) {
        float largest = x[0], sum = 0;
        for (int32_t i = 1; i < count; i++) largest = x[i] > largest ? x[i] : largest;
        for (int32_t i = 0; i < count; i++) sum += y[i] = expf((x[i] - largest) * beta);
        for (int32_t i = 0; i < count; i++) y[i] /= sum;
    }
}

#endif
