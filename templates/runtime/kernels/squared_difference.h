/* SQUARED_DIFFERENCE: (a - b)^2. */
#ifndef EK_SQUARED_DIFFERENCE_H
#define EK_SQUARED_DIFFERENCE_H

#include "parts/lines.h"

/* Float32 uses only the first two members. */
typedef struct {
    const ek_lines *shape;
    int32_t size; /* the bytes of an element */
    int32_t bits; /* both inputs are shifted up by this many before they are scaled */
    int32_t a_zero_point;
    int32_t b_zero_point;
    int32_t zero_point; /* of the output */
    ek_factor a_factor; /* these two bring the inputs to a common step */
    ek_factor b_factor;
    ek_factor factor; /* from the square to the output's steps */
} ek_squared_difference_layer;

/* Reads `count` contiguous elements of `a` and of `b`, and writes as many to `out`. */
EK_INLINE void ek_squared_difference_line(const ek_squared_difference_layer *layer, const void *a, const void *b,
                                          void *out, int32_t count, int size)
{
    const ek_squared_difference_layer l = *layer;
    const int32_t high = size == 1 ? INT8_MAX : INT16_MAX;
    for (int32_t i = 0; i < count; i++) {
        if (size == 4) {
            const float difference = ((const ek_f32 *)a)[i] - ((const ek_f32 *)b)[i];
            ((ek_f32 *)out)[i] = difference * difference;
        } else {
            const int32_t x = ek_scale((ek_get(a, i, size) - l.a_zero_point) * (1 << l.bits), l.a_factor);
            const int32_t y = ek_scale((ek_get(b, i, size) - l.b_zero_point) * (1 << l.bits), l.b_factor);
            const int32_t result = ek_wrapping_add(ek_scale((x - y) * (x - y), l.factor), l.zero_point);
            ek_put(out, i, size, ek_clamp(result, -high - 1, high));
        }
    }
}

EK_BINARY_KERNEL(ek_squared_difference, ek_squared_difference_layer, ek_squared_difference_line, layer->size)

#endif
