/* Integer ADD and SUB with any scales. */
#ifndef EK_PARTS_ADD_H
#define EK_PARTS_ADD_H

#include "lines.h"

/* b is the input with the larger scale. It is rescaled by a power of two, and so without rounding:

       x   = scale((a << bits) + a_offset, a's factor), where bits is 20 for int8 and 15 for int16
       out = scale(a_sign * x + b * b_up + b_offset, the output's factor) + zero_point */
typedef struct {
    const ek_lines *shape; /* where the operands lie */
    int32_t a_multiplier;  /* of a's factor */
    int32_t multiplier;    /* of the output's factor */
    int32_t low;           /* the least output */
    int32_t high;          /* the greatest output */
    int32_t a_offset;      /* removes a's zero point */
    int32_t b_offset;      /* removes b's zero point */
    int32_t a_shift;       /* of a's factor, below 0 */
    int32_t a_sign;        /* -1 if a is subtracted, or else 1 */
    int32_t b_up;          /* a power of two, negative if b is subtracted */
    int32_t shift;         /* of the output's factor, at most 0 */
    int32_t zero_point;    /* of the output */
} ek_add_layer;

EK_INLINE void ek_add_line(const ek_add_layer *layer, const int8_t *a, const int8_t *b, int8_t *out, int32_t count,
                           int size)
{
    const ek_add_layer l = *layer;
    const ek_factor a_factor = {l.a_multiplier, l.a_shift};
    const ek_factor factor = {l.multiplier, l.shift};
    for (int32_t i = 0; i < count; i++) {
        int32_t x = ek_scale_small(size == 1 ? a[i] * (1 << 20) + l.a_offset : ek_get(a, i, 2) * (1 << 15), a_factor);
        x = ek_scale_small(l.a_sign * x + ek_get(b, i, size) * l.b_up + (size == 1 ? l.b_offset : 0), factor);
        ek_put(out, i, size, ek_clamp(size == 1 ? x + l.zero_point : x, l.low, l.high));
    }
}

#endif
