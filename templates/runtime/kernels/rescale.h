/* Changes the scale of contiguous integers. The output may be the input. */
#ifndef EK_RESCALE_H
#define EK_RESCALE_H

#include "parts/arithmetic.h"

/* This serves QUANTIZE, the ReLUs and products with a number, where one side is int16.
   The output is (x - input_zero_point) * gain, scaled by a factor, plus zero_point, clamped. */
typedef struct {
    ek_factor factor;         /* for inputs from the zero point up */
    ek_factor negative;       /* for inputs below the zero point */
    int32_t count;            /* the number of elements */
    int32_t gain;             /* multiplies each input before it is scaled */
    int16_t input_zero_point; /* is subtracted from each input */
    int16_t zero_point;       /* is added to each output */
    int16_t low;              /* the least output */
    int16_t high;             /* the greatest output */
    int8_t negative_sign;     /* multiplies what `negative` has scaled */
    int8_t input_size;        /* the bytes of an input element */
    int8_t size;              /* the bytes of an output element */
} ek_rescale_layer;

/* Rescales each element.

   layer   the layer's record
   input   the contiguous input
   output  the contiguous output, which may be the input */
EK_FUNCTION void ek_rescale(const ek_rescale_layer *layer, const void *input, void *output)
{
    const ek_rescale_layer l = *layer;
    for (int32_t i = 0; i < l.count; i++) {
        int32_t x = ek_get(input, i, l.input_size) - l.input_zero_point;
        x = x < 0 ? l.negative_sign * ek_scale_small(x * l.gain, l.negative) : ek_scale_small(x * l.gain, l.factor);
        ek_put(output, i, l.size, ek_clamp(ek_wrapping_add(x, l.zero_point), l.low, l.high));
    }
}

#endif
