/* Integer depthwise convolution. */
#ifndef EK_PARTS_DEPTHWISE_H
#define EK_PARTS_DEPTHWISE_H

#include "depthwise_shape.h"
#include "requantize_row.h"

typedef struct {
    const ek_depthwise_shape *shape;  /* where the input and the output lie */
    const int8_t *weights;            /* [tap][channel] */
    int32_t block_channels;           /* so many channels are computed at a time */
    ek_requantization requantization; /* how accumulators become outputs */
} ek_depthwise_layer;

/* Adds one tap's products to the sums, or starts the sums with them. */
EK_INLINE void ek_depthwise_tap(const int8_t *x, const int8_t *w, ek_s32 *restrict sums, int32_t count, int size,
                                int first)
{
    for (int32_t c = 0; c < count; c++) {
        sums[c] = (first ? 0 : sums[c]) + ek_get(x, c, size) * w[c];
    }
}

EK_INLINE void ek_depthwise(const ek_depthwise_layer *layer, const void *input, void *output, void *scratch, int size)
{
    const ek_depthwise_shape s = *layer->shape;
    ek_s32 *const sums = (ek_s32 *)scratch;
    for (int32_t line = 0; line < s.lines; line++) {
        for (int32_t row = 0; row < s.rows; row++) {
            const int8_t *x = (const int8_t *)input + (line * s.line_step + row * s.row_step);
            int8_t *out = (int8_t *)output + (line * s.out_line_step + row * s.out_row_step);
            for (int32_t done = 0; done < s.channels; done += layer->block_channels) {
                const int32_t count = ek_min(s.channels - done, layer->block_channels);
                const int8_t *w = layer->weights + done;
                ek_depthwise_tap(x + done * size, w, sums, count, size, 1);
                for (int32_t t = 1; t < s.tap_count; t++) {
                    ek_depthwise_tap(x + (s.taps[t] + done * size), w + t * s.channels, sums, count, size, 0);
                }
                ek_requantize_row(&layer->requantization, layer->requantization.channels + 3 * done, sums,
                                  out + done * size, count, size);
            }
        }
    }
}

#endif
