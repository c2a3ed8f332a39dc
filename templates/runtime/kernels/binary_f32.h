/* ADD, SUB and MUL in float32. */
#ifndef EK_BINARY_F32_H
#define EK_BINARY_F32_H

#include "parts/lines.h"

/* a + sign * b, or a * b when the sign is 0. */
typedef struct {
    const ek_lines *shape;
    float sign, low, high;
} ek_binary_layer_f32;

EK_INLINE void ek_binary_line_f32(const ek_binary_layer_f32 *layer, const void *a, const void *b, void *out,
                                  int32_t count, int size)
{
    const ek_binary_layer_f32 l = *layer;
    const int multiply = l.sign == 0;
    (void)size;
    for (int32_t i = 0; i < count; i++) {
        const float x = ((const ek_f32 *)a)[i], y = ((const ek_f32 *)b)[i];
        ((ek_f32 *)out)[i] = ek_clamp_f32(multiply ? x * y : x + l.sign * y, l.low, l.high);
    }
}

EK_BINARY_KERNEL(ek_binary_f32, ek_binary_layer_f32, ek_binary_line_f32, 4)

#endif
