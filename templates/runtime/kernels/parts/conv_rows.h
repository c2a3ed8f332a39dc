/* Integer convolutions and dense layers, one output position at a time.
   This suits products of a matrix and a vector, and layers outside the fast range. */
#ifndef EK_PARTS_CONV_ROWS_H
#define EK_PARTS_CONV_ROWS_H

#include "dot.h"
#include "requantize_row.h"
#include "segment.h"

typedef struct {
    const ek_rows *shape;             /* where the inputs and the output lie */
    const int8_t *weights;            /* [group][channel][depth], the last two padded with zeros to multiples of 4 */
    int32_t channels;                 /* the output channels of one group */
    int32_t block_channels;           /* so many channels are requantized at a time */
    int32_t sums_offset;              /* the scratch holds the row, and from here the accumulators of a block */
    ek_requantization requantization; /* how accumulators become outputs */
} ek_rows_layer;

/* Computes the accumulators of four channels. */
EK_INLINE void ek_four_dots(const int8_t *x, const int8_t *w0, int32_t depth, ek_s32 *sums, int size)
{
    const int8_t *w1 = w0 + depth;
    const int8_t *w2 = w1 + depth;
    const int8_t *w3 = w2 + depth;
    int32_t a = 0;
    int32_t b = 0;
    int32_t c = 0;
    int32_t d = 0;
#if EK_HELIUM
    if (size == 1) {
        __asm__("dlstp.8 lr, %[depth]\n"
                "1:\n"
                "vldrb.8 q0, [%[x]], #16\n"
                "vldrb.8 q1, [%[w0]], #16\n"
                "vmlava.s8 %[a], q0, q1\n"
                "vldrb.8 q1, [%[w1]], #16\n"
                "vmlava.s8 %[b], q0, q1\n"
                "vldrb.8 q1, [%[w2]], #16\n"
                "vmlava.s8 %[c], q0, q1\n"
                "vldrb.8 q1, [%[w3]], #16\n"
                "vmlava.s8 %[d], q0, q1\n"
                "letp lr, 1b\n"
                : [a] "+Te"(a), [b] "+Te"(b), [c] "+Te"(c), [d] "+Te"(d), [x] "+r"(x), [w0] "+l"(w0), [w1] "+l"(w1),
                  [w2] "+l"(w2), [w3] "+l"(w3)
                : [depth] "r"(depth)
                : "q0", "q1", "lr", "memory");
    } else {
        __asm__("dlstp.16 lr, %[depth]\n"
                "1:\n"
                "vldrh.16 q0, [%[x]], #16\n"
                "vldrb.s16 q1, [%[w0]], #8\n"
                "vmlava.s16 %[a], q0, q1\n"
                "vldrb.s16 q1, [%[w1]], #8\n"
                "vmlava.s16 %[b], q0, q1\n"
                "vldrb.s16 q1, [%[w2]], #8\n"
                "vmlava.s16 %[c], q0, q1\n"
                "vldrb.s16 q1, [%[w3]], #8\n"
                "vmlava.s16 %[d], q0, q1\n"
                "letp lr, 1b\n"
                : [a] "+Te"(a), [b] "+Te"(b), [c] "+Te"(c), [d] "+Te"(d), [x] "+r"(x), [w0] "+l"(w0), [w1] "+l"(w1),
                  [w2] "+l"(w2), [w3] "+l"(w3)
                : [depth] "r"(depth)
                : "q0", "q1", "lr", "memory");
    }
#elif EK_DSP
    for (const int8_t *const end = w1; w0 < end; x += 4 * size, w0 += 4, w1 += 4, w2 += 4, w3 += 4) {
        int32_t even;
        int32_t odd;
        ek_pairs(x, size, &even, &odd);
        a = ek_dot_four(even, odd, w0, a, 1);
        b = ek_dot_four(even, odd, w1, b, 1);
        c = ek_dot_four(even, odd, w2, c, 1);
        d = ek_dot_four(even, odd, w3, d, 1);
    }
#else
    for (int32_t k = 0; k < depth; k++) {
        const int32_t value = ek_get(x, k, size);
        a += value * w0[k];
        b += value * w1[k];
        c += value * w2[k];
        d += value * w3[k];
    }
#endif
    sums[0] = a;
    sums[1] = b;
    sums[2] = c;
    sums[3] = d;
}

/* With `has_64_bits`, the accumulators have that many. */
EK_INLINE void ek_conv_rows(const ek_rows_layer *layer, const void *first, const void *second, void *output,
                            void *scratch, int size, int has_64_bits)
{
    const ek_rows *shape = layer->shape;
    const int32_t depth = shape->depth;
    int8_t *const x = (int8_t *)scratch;
    ek_s32 *const sums = (ek_s32 *)(void *)(x + layer->sums_offset);
    for (int32_t plane = 0; plane < shape->planes; plane++) {
        const int8_t *inputs[2];
        ek_plane(shape, first, second, plane, inputs);
        for (int32_t row = 0; row < shape->rows; row++) {
            int8_t *out = (int8_t *)output + (plane * shape->plane_steps[2] + row * shape->row_step);
            ek_gather_row(shape, inputs, row, x, size);
            for (int32_t done = 0; done < layer->channels; done += layer->block_channels) {
                const int32_t count = ek_min(layer->channels - done, layer->block_channels);
                const int8_t *w = layer->weights + plane * shape->group_weights + done * depth;
                const int32_t *channels = layer->requantization.channels + plane * shape->group_channels + done * 3;
                if (has_64_bits) {
                    for (int32_t c = 0; c < count; c++) {
                        const int64_t sum = ek_dot_sum64(x, w + c * depth, depth, 1);
                        ek_put(out, done + c, size, ek_requantize_any(&layer->requantization, channels, c, sum));
                    }
                    continue;
                }
                for (int32_t c = 0; c < count; c += 4) {
                    ek_four_dots(x, w + c * depth, depth, sums + c, size);
                }
                ek_requantize_row(&layer->requantization, channels, sums, out + done * size, count, size);
            }
        }
    }
}

#define EK_ROWS_KERNEL(name, size, has_64_bits)                                                                        \
    EK_FUNCTION void name(const ek_rows_layer *layer, const void *first, const void *second, void *output,             \
                          void *scratch)                                                                               \
    {                                                                                                                  \
        ek_conv_rows(layer, first, second, output, scratch, size, has_64_bits);                                        \
    }

#endif
