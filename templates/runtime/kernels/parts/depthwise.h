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

/* Eight channels a turn. The even ones are in q2 and the odd ones in q3; vld2 and vst2 keep them in order. */
/* clang-format off */
#define EK_TAP_LOOP(load, bytes, products)                                                                             \
    __asm__ volatile("dls lr, %[turns]\n"                                                                              \
                     "1:" load " q0, [%[x]], #" bytes "\n"                                                             \
                     "vldrb.s16 q1, [%[w]], #8\n" products                                                             \
                     "vst20.32 {q2, q3}, [%[sums]]\n vst21.32 {q2, q3}, [%[sums]]!\n"                                  \
                     "le lr, 1b"                                                                                       \
                     : [x] "+l"(x), [w] "+l"(w), [sums] "+r"(sums)                                                     \
                     : [turns] "r"(count >> 3)                                                                         \
                     : "q0", "q1", "q2", "q3", "q4", "lr", "memory")
#define EK_FIRST_TAP "vmullb.s16 q2, q0, q1\n vmullt.s16 q3, q0, q1\n"
#define EK_NEXT_TAP                                                                                                    \
    "vld20.32 {q2, q3}, [%[sums]]\n vmullb.s16 q4, q0, q1\n vld21.32 {q2, q3}, [%[sums]]\n vmullt.s16 q0, q0, q1\n"    \
    "vadd.i32 q2, q2, q4\n vadd.i32 q3, q3, q0\n"
/* clang-format on */

/* Adds one tap's products to the sums, or starts the sums with them. */
EK_INLINE void ek_depthwise_tap(const int8_t *x, const int8_t *w, ek_s32 *restrict sums, int32_t count, int size,
                                int first)
{
#if EK_HELIUM
    if (EK_LIKELY(count >= 8)) {
        if (size == 1 && first) {
            EK_TAP_LOOP("vldrb.s16", "8", EK_FIRST_TAP);
        } else if (size == 1) {
            EK_TAP_LOOP("vldrb.s16", "8", EK_NEXT_TAP);
        } else if (first) {
            EK_TAP_LOOP("vldrh.16", "16", EK_FIRST_TAP);
        } else {
            EK_TAP_LOOP("vldrh.16", "16", EK_NEXT_TAP);
        }
    }
    count &= 7;
#endif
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
