/* Copies and transposes that the compiler could not turn into addressing. */
#ifndef EK_COPY_H
#define EK_COPY_H

#include "parts/move.h"

typedef struct {
    const ek_loop *loops; /* the innermost first; at least two */
    int16_t depth, size;
} ek_copy_layer;

EK_FUNCTION void ek_copy(const ek_copy_layer *layer, const void *from, void *to)
{
    const ek_loop line = layer->loops[0], plane = layer->loops[1];
    const int size = layer->size;
    for (int32_t n = 0;; n++) {
        int32_t rest = n, source = 0, target = 0;
        for (int d = 2; d < layer->depth; d++) {
            source += rest % layer->loops[d].count * layer->loops[d].from_step;
            target += rest % layer->loops[d].count * layer->loops[d].to_step;
            rest /= layer->loops[d].count;
        }
        if (rest) return;
        for (int32_t i = 0; i < plane.count; i++, source += plane.from_step, target += plane.to_step) {
            ek_copy_line((int8_t *)to + target, (const int8_t *)from + source, line, size);
        }
    }
}

#endif
