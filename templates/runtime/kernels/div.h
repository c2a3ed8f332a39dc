/* DIV in int8 and in float32. */
#ifndef EK_DIV_H
#define EK_DIV_H

#include "parts/inverse.h"
#include "parts/lines.h"

typedef struct {
    const ek_lines *shape;
    int32_t size; /* the bytes of an element */
    int32_t a_zero_point;
    int32_t b_zero_point;
    int32_t zero_point; /* of the output */
    ek_factor factor;   /* from the quotient of stored values to the output's steps */
    float low;          /* the limits of the output */
    float high;
} ek_div_layer;

/* a / b in the output's steps. A divisor of zero, on which TFLite Micro aborts, saturates the output. */
EK_INLINE int32_t ek_div_steps(int32_t a, int32_t b, ek_factor factor)
{
    if (a == 0 || b == 0) {
        return a * 256;
    }
    const int32_t dividend = b < 0 ? -a : a;
    /* The dividend is shifted up as far as it goes, so that the product with the reciprocal keeps its bits. */
    const int32_t magnitude = dividend < 0 ? -dividend : dividend;
    const int32_t headroom = ek_spare_bits(dividend < 0 ? 2 * magnitude - 1 : magnitude) - (dividend > 0);
    const ek_factor inverse = ek_inverse(b < 0 ? -b : b);
    const int32_t quotient = ek_doubling_high_mul((int32_t)((uint32_t)dividend << headroom), inverse.multiplier);
    const int32_t bits = headroom - inverse.shift - factor.shift;
    return bits > 31 ? 0 : ek_round_shift(ek_doubling_high_mul(quotient, factor.multiplier), bits);
}

/* Divides `count` contiguous elements of `a` by those of `b`, and writes the quotients to `out`. */
EK_INLINE void ek_div_line(const ek_div_layer *layer, const void *a, const void *b, void *out, int32_t count, int size)
{
    const ek_div_layer l = *layer;
    for (int32_t i = 0; i < count; i++) {
        if (size == 4) {
            ((ek_f32 *)out)[i] = ek_clamp_f32(((const ek_f32 *)a)[i] / ((const ek_f32 *)b)[i], l.low, l.high);
        } else {
            const int32_t steps =
                ek_div_steps(ek_get(a, i, 1) - l.a_zero_point, ek_get(b, i, 1) - l.b_zero_point, l.factor);
            ek_put(out, i, 1, ek_clamp(ek_wrapping_add(steps, l.zero_point), (int32_t)l.low, (int32_t)l.high));
        }
    }
}

EK_BINARY_KERNEL(ek_div, ek_div_layer, ek_div_line, layer->size)

#endif
