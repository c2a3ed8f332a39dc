/* Softmax over contiguous rows of int16. The output may be the input. */
#ifndef EK_SOFTMAX_S16_H
#define EK_SOFTMAX_S16_H

#include "parts/softmax.h"

/* Both curves have 513 points over the range of a uint16. */
typedef struct {
    const int16_t *exps;        /* exp(x) from -10 to 0 */
    const int16_t *reciprocals; /* 1 / (1 + x) from 0 to 1 */
    int32_t rows;               /* the number of rows */
    int32_t count;              /* the elements of a row */
    ek_factor factor;           /* scales a difference of inputs to the range of `exps` */
} ek_softmax_layer_s16;

EK_INLINE int32_t ek_interpolate(const int16_t *curve, int32_t x)
{
    const int16_t *point = curve + (x >> 7);
    return point[0] + (((point[1] - point[0]) * (x & 127) + 64) >> 7);
}

/* Writes the exponentials of one row to y, and returns their sum. */
EK_INLINE int32_t ek_exps_s16(const ek_softmax_layer_s16 *l, const int8_t *x, int8_t *y)
{
    const int32_t largest = ek_largest(x, l->count, 2);
    int32_t sum = 0;
#if EK_HELIUM
    const int32_t fields[] = {l->factor.multiplier,
                              ek_max(l->factor.shift, 0),
                              l->factor.shift < 0,
                              ek_min(l->factor.shift, 0),
                              largest,
                              l->count};
    __asm__ volatile("ldm %[fields], {r5, r6, r8, r10, r12, lr}\n"
                     "vmov.i32 q4, #1\n"
                     "vmov.i32 q5, #127\n"
                     "vmov.i32 q6, #0xFFFF\n"
                     "vmov.i32 q7, #0\n"
                     "dlstp.32 lr, lr\n"
                     "1:\n"
                     "vldrh.s32 q0, [%[x]], #8\n"
                     "vsub.i32 q0, q0, r12\n"
                     "vshl.s32 q0, r6\n"
                     "vqrdmulh.s32 q0, q0, r5\n"
                     "vqdmlah.s32 q0, q0, r8\n"
                     "vrshl.s32 q0, r10\n"
                     "vadd.i32 q0, q0, q6\n"
                     "vqmovunb.s32 q7, q0\n" /* clamps to a uint16: q7's upper halves stay 0 */
                     "vshr.u32 q0, q7, #7\n"
                     "vand q1, q7, q5\n"
                     "vldrh.s32 q2, [%[exps], q0, uxtw #1]\n"
                     "vadd.i32 q0, q0, q4\n"
                     "vldrh.s32 q3, [%[exps], q0, uxtw #1]\n"
                     "vsub.i32 q3, q3, q2\n"
                     "vmul.i32 q1, q1, q3\n"
                     "vrshr.s32 q1, q1, #7\n"
                     "vadd.i32 q1, q1, q2\n"
                     "vstrh.32 q1, [%[y]], #8\n"
                     "vaddva.u32 %[sum], q1\n"
                     "letp lr, 1b"
                     : [sum] "+&Te"(sum), [x] "+&l"(x), [y] "+&l"(y)
                     : [fields] "r"(fields), [exps] "r"(l->exps)
                     : "r5", "r6", "r8", "r10", "r12", "q0", "q1", "q2", "q3", "q4", "q5", "q6", "q7", "lr", "memory");
#else
    for (int32_t i = 0; i < l->count; i++) {
        const int32_t at = ek_wrapping_add(ek_scale_small(ek_get(x, i, 2) - largest, l->factor), 65535);
        const int32_t exponential = ek_interpolate(l->exps, ek_clamp(at, 0, 65535));
        ek_put(y, i, 2, exponential);
        sum += exponential;
    }
#endif
    return sum;
}

/* Computes the softmax of each row.

   layer   the layer's record
   input   the contiguous input
   output  the contiguous output, which may be the input */
EK_FUNCTION void ek_softmax_s16(const ek_softmax_layer_s16 *layer, const void *input, void *output)
{
    const ek_softmax_layer_s16 l = *layer;
    for (int32_t row = 0; row < l.rows; row++) {
        int8_t *y = (int8_t *)output + 2 * row * l.count;
        const int32_t sum = ek_exps_s16(&l, (const int8_t *)input + 2 * row * l.count, y);
        const int32_t zeros = ek_leading_zeros(sum);
        const int32_t bits = 31 - zeros;
        const int32_t fraction = (int32_t)((((uint32_t)sum << (zeros - 1)) + (1 << 13)) >> 14) - 65536;
        const int32_t reciprocal = ek_interpolate(l.reciprocals, ek_min(fraction, 65535));
#if EK_HELIUM
        __asm__ volatile("dlstp.32 lr, %[count]\n"
                         "1:\n"
                         "vldrh.s32 q0, [%[y]]\n"
                         "vmul.i32 q0, q0, %[reciprocal]\n"
                         "vrshl.s32 q0, %[shift]\n"
                         "vqmovnb.s32 q0, q0\n"
                         "vstrh.32 q0, [%[y]], #8\n"
                         "letp lr, 1b"
                         : [y] "+&l"(y)
                         : [count] "r"(l.count), [reciprocal] "r"(reciprocal), [shift] "r"(-bits)
                         : "q0", "lr", "memory");
#else
        for (int32_t i = 0; i < l.count; i++) {
            ek_put(y, i, 2, ek_min((ek_get(y, i, 2) * reciprocal + (1 << (bits - 1))) >> bits, INT16_MAX));
        }
#endif
    }
}

#endif
