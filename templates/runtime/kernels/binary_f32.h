/* ADD, SUB and MUL in float32. */
#ifndef EK_BINARY_F32_H
#define EK_BINARY_F32_H

#include "parts/lines.h"

/* The output is a + sign * b, or a * b if the sign is 0. */
typedef struct {
    const ek_lines *shape; /* where the operands lie */
    float sign;            /* 1 for ADD, -1 for SUB, 0 for MUL */
    float low;             /* the least output, which a fused activation may raise */
    float high;            /* the greatest output */
} ek_binary_layer_f32;

EK_INLINE void ek_binary_line_f32(const ek_binary_layer_f32 *layer, const void *a, const void *b, void *out,
                                  int32_t count, int size)
{
    const ek_binary_layer_f32 l = *layer;
    const int multiply = l.sign == 0;
    (void)size;
    for (int32_t i = 0; i < count; i++) {
        const float x = ((const ek_f32 *)a)[i];
        const float y = ((const ek_f32 *)b)[i];
        ((ek_f32 *)out)[i] = ek_clamp_f32(multiply ? x * y : x + l.sign * y, l.low, l.high);
    }
}

/* Adds, subtracts or multiplies two float32 tensors.

   layer  the layer's record
   a, b   the first element of each input
   out    the first element of the output, which may be either input */
EK_BINARY_KERNEL(ek_binary_f32, ek_binary_layer_f32, ek_binary_line_f32, 4)

#endif
