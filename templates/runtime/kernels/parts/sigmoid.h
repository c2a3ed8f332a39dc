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

/* Computes tanh if `is_tanh`, or else the logistic function. With `gate`, that multiplies the input, which gives SiLU. */
EK_INLINE void ek_sigmoid_line(const ek_sigmoid_layer *layer, const void *input, void *output, int is_tanh, int gate)
{
    const ek_sigmoid_layer l = *layer;
    const int step_bits = is_tanh ? 8 : 9;
    const int drop = is_tanh ? 8 : 10;
    const int32_t limit = (is_tanh ? 255 : 254) << step_bits;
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
