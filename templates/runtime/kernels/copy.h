/* Copies and transposes that the compiler could not turn into addressing. */
#ifndef EK_COPY_H
#define EK_COPY_H

#include "parts/move.h"

typedef struct {
    const ek_loop *loops; /* the nested loops, the innermost first */
    int16_t depth;        /* how many loops there are, at least two */
    int16_t size;         /* the bytes of an element */
} ek_copy_layer;

/* Copies elements, with any strides on both sides.

   layer  the layer's record
   from   the first element to read
   to     the first element to write */
EK_FUNCTION void ek_copy(const ek_copy_layer *layer, const void *from, void *to)
{
    const ek_loop line = layer->loops[0];
    const ek_loop plane = layer->loops[1];
    const int size = layer->size;
    for (int32_t n = 0;; n++) {
        int32_t rest = n;
        int32_t source = 0;
        int32_t target = 0;
        for (int d = 2; d < layer->depth; d++) {
            source += rest % layer->loops[d].count * layer->loops[d].from_step;
            target += rest % layer->loops[d].count * layer->loops[d].to_step;
            rest /= layer->loops[d].count;
        }
        if (rest) {
            return;
        }
        for (int32_t i = 0; i < plane.count; i++, source += plane.from_step, target += plane.to_step) {
            ek_copy_line((int8_t *)to + target, (const int8_t *)from + source, line, size);
        }
    }
}

#endif
