/* ADD and SUB in int8, where one multiply-add for each input gives TFLite Micro's result. */
#ifndef EK_LINEAR_S8_H
#define EK_LINEAR_S8_H

#include "parts/lines.h"

/* The output is (a * a_factor + b * b_factor + offset) >> shift, saturated to int8.
   The compiler has checked that against TFLite Micro for all 65,536 pairs of inputs. */
typedef struct {
    const ek_lines *shape; /* where the operands lie */
    int32_t a_factor;      /* multiplies the first input */
    int32_t b_factor;      /* multiplies the second input */
    int32_t offset;        /* holds the three zero points and the rounding */
    int32_t shift;         /* from 1 to 24 */
} ek_linear_layer;

EK_INLINE void ek_linear_line(const ek_linear_layer *layer, const int8_t *a, const int8_t *b, int8_t *out,
                              int32_t count, int size)
{
    const ek_linear_layer l = *layer;
    (void)size;
    for (int32_t i = 0; i < count; i++) {
        out[i] = (int8_t)ek_saturate_s8((a[i] * l.a_factor + l.offset + b[i] * l.b_factor) >> l.shift);
    }
}

/* Adds or subtracts two int8 tensors.

   layer  the layer's record
   a, b   the first element of each input
   out    the first element of the output, which may be either input */
EK_BINARY_KERNEL(ek_linear_s8, ek_linear_layer, ek_linear_line, 1)

#endif
