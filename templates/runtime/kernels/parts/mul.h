/* Integer MUL. */
#ifndef EK_PARTS_MUL_H
#define EK_PARTS_MUL_H

#include "lines.h"

typedef struct {
    const ek_lines *shape; /* where the operands lie */
    ek_factor factor;      /* scales the product */
    int16_t a_zero_point;  /* of the first input */
    int16_t b_zero_point;  /* of the second input */
    int16_t zero_point;    /* of the output */
    int16_t low;           /* the least output */
    int16_t high;          /* the greatest output */
} ek_mul_layer;

EK_INLINE void ek_mul_line(const ek_mul_layer *layer, const int8_t *a, const int8_t *b, int8_t *out, int32_t count,
                           int size)
{
    const ek_mul_layer l = *layer;
    if (size == 1 && l.low == INT8_MIN && l.high == INT8_MAX && l.factor.shift < 0 && l.factor.shift >= -22) {
        const int32_t bits = -l.factor.shift;
        const int32_t offset = ek_fast_offset(l.zero_point, bits);
        for (int32_t i = 0; i < count; i++) {
            const int32_t x = (a[i] - l.a_zero_point) * (b[i] - l.b_zero_point);
            out[i] = (int8_t)ek_saturate_s8(ek_scale_fast(x, l.factor.multiplier, bits, offset));
        }
        return;
    }
    for (int32_t i = 0; i < count; i++) {
        const int32_t x = (ek_get(a, i, size) - l.a_zero_point) * (ek_get(b, i, size) - l.b_zero_point);
        ek_put(out, i, size, ek_clamp(ek_wrapping_add(ek_scale_small(x, l.factor), l.zero_point), l.low, l.high));
    }
}

#endif
