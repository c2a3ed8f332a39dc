/* S-shaped functions of contiguous int16. The output may be the input. */
#ifndef EK_PARTS_SIGMOID_H
#define EK_PARTS_SIGMOID_H

#include "arithmetic.h"

/* The int16 logistic function and tanh interpolate between the points of one curve.
   A point has its value in the upper half of a word, and the rise to the next point in the lower half. */
typedef struct {
    const uint32_t *curve; /* 256 points */
    int32_t count;         /* the number of elements */
    int32_t multiplier;    /* scales an input to the curve's range */
    int32_t shift;         /* the right shift after that multiplier */
    ek_factor factor;      /* for SiLU, scales the product of the input and its logistic */
} ek_sigmoid_layer;

/* q0 is the input and q1 its scaled form; the result is q2. */
/* clang-format off */
#define EK_SIGMOID_LOOP(bits, drop, sign, ...)                                                                         \
    __asm__ volatile("dlstp.32 lr, %[count]\n"                                                                         \
                     "1: vldrh.s32 q0, [%[input]], #8\n"                                                               \
                     "vmul.i32 q1, q0, %[multiplier]\n vrshl.s32 q1, %[shift]\n"                                       \
                     "vabs.s32 q2, q1\n vmin.s32 q2, q2, %q[limit]\n"                                                  \
                     "vshr.u32 q3, q2, #" bits "\n"                                                                    \
                     "vldrw.u32 q4, [%[curve], q3, uxtw #2]\n"                                                         \
                     "vsli.32 q2, %q[zero], #" bits "\n vmullb.u16 q2, q2, q4\n"                                       \
                     "vshr.u32 q4, q4, #16\n vmla.s32 q2, q4, %[one_step]\n"                                           \
                     "vrshr.u32 q2, q2, #" drop "\n" sign "vstrh.32 q2, [%[output]], #8\n"                             \
                     "letp lr, 1b"                                                                                     \
                     : [input] "+&l"(input), [output] "+&l"(output)                                                    \
                     : [count] "h"(l.count), [multiplier] "h"(l.multiplier), [shift] "h"(-l.shift),                    \
                       [curve] "r"(l.curve), [one_step] "r"(1 << step_bits), [limit] "w"(vdupq_n_s32(limit)),          \
                       [zero] "w"(vdupq_n_s32(0)), __VA_ARGS__                                                         \
                     : "q0", "q1", "q2", "q3", "q4", "lr", EK_VPR, "memory")
#define EK_MIRROR "vpt.s32 lt, q1, zr\n vsubt.i32 q2, %q[one], q2\n"
/* clang-format on */

/* Computes tanh if `is_tanh`, or else the logistic function. With `gate`, that multiplies the input, which gives SiLU. */
EK_INLINE void ek_sigmoid_line(const ek_sigmoid_layer *layer, const void *input, void *output, int is_tanh, int gate)
{
    const ek_sigmoid_layer l = *layer;
    const int step_bits = is_tanh ? 8 : 9;
    const int drop = is_tanh ? 8 : 10;
    const int32_t limit = (is_tanh ? 255 : 254) << step_bits;
#if EK_HELIUM
    if (is_tanh) {
        EK_SIGMOID_LOOP("8", "8",
                        "vsub.i32 q2, q2, %[one]\n vpt.s32 lt, q1, zr\n vnegt.s32 q2, q2\n", [one] "r"(32768));
        return;
    }
    if (!gate) {
        EK_SIGMOID_LOOP("9", "10", EK_MIRROR, [one] "w"(vdupq_n_s32(32768)));
        return;
    }
    if (l.factor.shift < 0) {
        EK_SIGMOID_LOOP("9", "10",
                        EK_MIRROR "vmul.i32 q2, q2, q0\n" EK_SCALE("q2", "%[out_multiplier]", "%[fix]",
                                                                   "%[out_shift]") "vqmovnb.s32 q2, q2\n",
                        [one] "w"(vdupq_n_s32(32768)), [out_multiplier] "r"(l.factor.multiplier), [fix] "r"(1),
                        [out_shift] "r"(l.factor.shift));
        return;
    }
#endif
    for (int32_t i = 0; i < l.count; i++) {
        const int32_t x = ek_get(input, i, 2);
        const int32_t scaled = (x * l.multiplier + (1 << l.shift >> 1)) >> l.shift;
        const uint32_t size = (uint32_t)ek_min(scaled < 0 ? -scaled : scaled, limit);
        const uint32_t point = l.curve[size >> step_bits];
        const uint32_t line = (point >> 16 << step_bits) + (size & ((1u << step_bits) - 1)) * (point & 0xFFFF);
        int32_t y = (int32_t)((line + (1u << (drop - 1))) >> drop);
        y = scaled < 0 ? 32768 - y : is_tanh ? y - 32768 : y;
        ek_put(output, i, 2, gate ? ek_saturate_s16(ek_scale_small(x * y, l.factor)) : y);
    }
}

#endif
