/* ADD and SUB in int8, where one multiply-add for each input gives TFLite Micro's result. */
#ifndef EK_LINEAR_S8_H
#define EK_LINEAR_S8_H

#include "parts/lines.h"

/* An int8 sum that the compiler has proven equal, for all 65,536 inputs, to this formula, saturated. */
typedef struct {
    const ek_lines *shape;
    int32_t a_factor, b_factor, offset, shift;
} ek_linear_layer;

EK_INLINE void ek_linear_line(const ek_linear_layer *layer, const int8_t *a, const int8_t *b, int8_t *out,
                              int32_t count, int size)
{
    const ek_linear_layer l = *layer;
    (void)size;
#if EK_HELIUM
    EK_BINARY_LOOP("b", "4",
                   "vmlas.s32 q0, %q[a_factor], %[offset]\n vmla.s32 q0, q1, %[b_factor]\n"
                   "vqshl.s32 q0, %[up]\n vshr.s32 q0, q0, #24\n",
                   EK_VECTOR(a_factor, l.a_factor), [offset] "r"(l.offset), [b_factor] "r"(l.b_factor),
                   [up] "r"(24 - l.shift));
#else
    for (int32_t i = 0; i < count; i++) {
        out[i] = (int8_t)ek_saturate_s8((a[i] * l.a_factor + l.offset + b[i] * l.b_factor) >> l.shift);
    }
#endif
}

EK_BINARY_KERNEL(ek_linear_s8, ek_linear_layer, ek_linear_line, 1)

#endif
