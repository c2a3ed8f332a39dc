/* Depthwise convolution in float32. */
#ifndef EK_DEPTHWISE_F32_H
#define EK_DEPTHWISE_F32_H

#include "parts/depthwise_shape.h"

typedef struct {
    const ek_depthwise_shape *shape; /* where the input and the output lie */
    const float *weights;            /* [tap][channel] */
    const float *bias;               /* one for each channel */
    float low;                       /* the least output, which a fused activation may raise */
    float high;                      /* the greatest output */
} ek_depthwise_layer_f32;

/* Computes a depthwise convolution in float32.

   layer   the layer's record
   input   the first tap of the first window
   output  the first element of the output */
EK_FUNCTION void ek_depthwise_f32(const ek_depthwise_layer_f32 *layer, const void *input, void *output)
{
    const ek_depthwise_layer_f32 l = *layer;
    const ek_depthwise_shape s = *l.shape;
    for (int32_t line = 0; line < s.lines; line++) {
        for (int32_t row = 0; row < s.rows; row++) {
            const ek_f32 *x = (const ek_f32 *)input + (line * s.line_step + row * s.row_step) / 4;
            ek_f32 *out = (ek_f32 *)output + (line * s.out_line_step + row * s.out_row_step) / 4;
            for (int32_t c = 0; c < s.channels; c++) {
                float sum = 0;
                for (int32_t t = 0; t < s.tap_count; t++) {
                    sum += x[s.taps[t] / 4 + c] * l.weights[t * s.channels + c];
                }
                out[c] = ek_clamp_f32(sum + l.bias[c], l.low, l.high);
            }
        }
    }
}

#endif
