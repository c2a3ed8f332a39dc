/* The inverse square root of contiguous integers. The output may be the input. */
#ifndef EK_RSQRT_H
#define EK_RSQRT_H

#include "parts/inverse.h"

typedef struct {
    int32_t count;
    int32_t size; /* the bytes of an element */
    int32_t input_zero_point;
    int32_t zero_point; /* of the output */
    ek_factor factor;   /* from a root with 20 fractional bits to the output's steps */
} ek_rsqrt_layer;

/* An input of zero gives the largest output. So does a negative one, which TFLite Micro reports as an error. */
EK_FUNCTION void ek_rsqrt(const ek_rsqrt_layer *layer, const void *input, void *output)
{
    const int32_t high = layer->size == 1 ? INT8_MAX : INT16_MAX;
    for (int32_t i = 0; i < layer->count; i++) {
        const int32_t x = ek_get(input, i, layer->size) - layer->input_zero_point;
        int32_t y = high;
        if (x > 0) {
            ek_factor root = ek_inverse_root(x);
            root.shift += 20;
            y = ek_wrapping_add(ek_scale(ek_scale(1, root), layer->factor), layer->zero_point);
        }
        ek_put(output, i, layer->size, ek_clamp(y, -high - 1, high));
    }
}

#endif
