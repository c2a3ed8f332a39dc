/* PRELU: a negative input is multiplied by its slope, and any other passes. */
#ifndef EK_PRELU_H
#define EK_PRELU_H

#include "parts/lines.h"

/* Float32 uses only the first two members. */
typedef struct {
    const ek_lines *shape;
    int32_t size; /* the bytes of an element, and of a slope */
    int32_t input_zero_point;
    int32_t slope_zero_point;
    int32_t zero_point; /* of the output */
    ek_factor positive; /* from an input to the output's steps */
    ek_factor negative; /* from an input times its slope to the output's steps */
} ek_prelu_layer;

/* Reads `count` contiguous elements of `input` and of `slopes`, and writes as many to `out`. */
EK_INLINE void ek_prelu_line(const ek_prelu_layer *layer, const void *input, const void *slopes, void *out,
                             int32_t count, int size)
{
    const ek_prelu_layer l = *layer;
    const int32_t high = size == 1 ? INT8_MAX : INT16_MAX;
    if (size == 4) {
        for (int32_t i = 0; i < count; i++) {
            const float x = ((const ek_f32 *)input)[i];
            ((ek_f32 *)out)[i] = x < 0 ? x * ((const ek_f32 *)slopes)[i] : x;
        }
        return;
    }
    for (int32_t i = 0; i < count; i++) {
        const int32_t x = ek_get(input, i, size) - l.input_zero_point;
        const int32_t slope = ek_get(slopes, i, size) - l.slope_zero_point;
        const int32_t y = x < 0 ? ek_scale_small(x * slope, l.negative) : ek_scale_small(x, l.positive);
        ek_put(out, i, size, ek_clamp(ek_wrapping_add(y, l.zero_point), -high - 1, high));
    }
}

EK_BINARY_KERNEL(ek_prelu, ek_prelu_layer, ek_prelu_line, layer->size)

#endif
