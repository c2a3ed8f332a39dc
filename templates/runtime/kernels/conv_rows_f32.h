/* Float convolutions and dense layers, one output position at a time. The weights are [depth][channel], so that
   neighbouring channels share a vector and no sum is taken across one. */
#ifndef EK_CONV_ROWS_F32_H
#define EK_CONV_ROWS_F32_H

#include "parts/segment.h"

typedef struct {
    const ek_rows *shape; /* where the inputs and the output lie */
    const float *weights; /* [group][depth][channel] */
    const float *bias;    /* [group][channel] */
    int32_t channels;     /* the output channels of one group */
    float low;            /* the least output, which a fused activation may raise */
    float high;           /* the greatest output */
} ek_rows_layer_f32;

#if EK_GNU
#define EK_UNROLLED _Pragma("GCC unroll 24")
#else
#define EK_UNROLLED
#endif

/* Computes `count` neighbouring channels: 1, or a multiple of 4 up to 24. Their accumulators stay in registers. */
EK_INLINE void ek_channels_f32(const ek_rows_layer_f32 *l, const ek_f32 *x, const float *w, const float *bias,
                               ek_f32 *out, const int count)
{
    const int32_t depth = l->shape->depth;
#if EK_HELIUM_FLOAT
    if (count > 1) {
        float32x4_t sums[6];
        EK_UNROLLED
        for (int v = 0; v < count / 4; v++) {
            sums[v] = vldrwq_f32(bias + 4 * v);
        }
        for (int32_t k = 0; k < depth; k++, w += l->channels) {
            EK_UNROLLED
            for (int v = 0; v < count / 4; v++) {
                sums[v] = vfmaq_n_f32(sums[v], vldrwq_f32(w + 4 * v), x[k]);
            }
        }
        EK_UNROLLED
        for (int v = 0; v < count / 4; v++) {
            const float32x4_t clamped = vminnmq_f32(vmaxnmq_f32(sums[v], vdupq_n_f32(l->low)), vdupq_n_f32(l->high));
            /* Stored as integers, for the reason that ../vector/helium.h gives at ek_untraced. */
            vstrwq_s32((int32_t *)(void *)out + 4 * v, vreinterpretq_s32_f32(clamped));
        }
        return;
    }
#endif
    float sums[24];
    EK_UNROLLED
    for (int c = 0; c < count; c++) {
        sums[c] = bias[c];
    }
    for (int32_t k = 0; k < depth; k++, w += l->channels) {
        EK_UNROLLED
        for (int c = 0; c < count; c++) {
            sums[c] += x[k] * w[c];
        }
    }
    EK_UNROLLED
    for (int c = 0; c < count; c++) {
        out[c] = ek_clamp_f32(sums[c], l->low, l->high);
    }
}

/* Computes a convolution or a dense layer in float32.

   layer    the layer's record
   first    the input
   second   the other side of a concatenation, or else the input again
   output   the first element of the output
   scratch  working memory, aligned to 16 bytes */
EK_FUNCTION void ek_conv_rows_f32(const ek_rows_layer_f32 *layer, const void *first, const void *second, void *output,
                                  void *scratch)
{
    const ek_rows_layer_f32 l = *layer;
    const ek_rows shape = *l.shape;
    for (int32_t plane = 0; plane < shape.planes; plane++) {
        const float *weights = l.weights + plane * shape.group_weights;
        const float *bias = l.bias + plane * shape.group_channels;
        const int8_t *inputs[2];
        ek_plane(&shape, first, second, plane, inputs);
        for (int32_t row = 0; row < shape.rows; row++) {
            ek_f32 *out = (ek_f32 *)output + (plane * shape.plane_steps[2] + row * shape.row_step) / 4;
            ek_gather_row(&shape, inputs, row, (int8_t *)scratch, 4);
            const ek_f32 *const x = (const ek_f32 *)scratch;
            int32_t c = 0;
            for (; c + 24 <= l.channels; c += 24) {
                ek_channels_f32(&l, x, weights + c, bias + c, out + c, 24);
            }
            for (; c + 16 <= l.channels; c += 16) {
                ek_channels_f32(&l, x, weights + c, bias + c, out + c, 16);
            }
            for (; c + 4 <= l.channels; c += 4) {
                ek_channels_f32(&l, x, weights + c, bias + c, out + c, 4);
            }
            for (; c < l.channels; c++) {
                ek_channels_f32(&l, x, weights + c, bias + c, out + c, 1);
            }
        }
    }
}

#endif
