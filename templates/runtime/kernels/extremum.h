/* MINIMUM and MAXIMUM: the smaller or the larger of two stored values. */
#ifndef EK_EXTREMUM_H
#define EK_EXTREMUM_H

#include "parts/lines.h"

typedef struct {
    const ek_lines *shape; /* where the operands lie */
    int32_t size;          /* the bytes of an element: 1 for int8, 2 for int16, 4 for float32 */
    int32_t takes_larger;  /* 1 for MAXIMUM, 0 for MINIMUM */
} ek_extremum_layer;

/* Compares `count` contiguous elements of `a` and `b`, and writes the chosen ones to `out`. */
EK_INLINE void ek_extremum_line(const ek_extremum_layer *layer, const void *a, const void *b, void *out, int32_t count,
                                int size)
{
    const int takes_larger = layer->takes_larger;
    for (int32_t i = 0; i < count; i++) {
        if (size == 4) {
            const float x = ((const ek_f32 *)a)[i];
            const float y = ((const ek_f32 *)b)[i];
            ((ek_f32 *)out)[i] = (x > y) == takes_larger ? x : y;
        } else {
            const int32_t x = ek_get(a, i, size);
            const int32_t y = ek_get(b, i, size);
            ek_put(out, i, size, takes_larger ? ek_max(x, y) : ek_min(x, y));
        }
    }
}

/* Takes the smaller or the larger of each pair of elements.

   layer  the layer's record
   a, b   the first element of each input
   out    the first element of the output, which may be either input */
EK_BINARY_KERNEL(ek_extremum, ek_extremum_layer, ek_extremum_line, layer->size)

#endif
