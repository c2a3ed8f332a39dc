/* SVDF in int8. Each filter weighs the features of a frame, remembers the results, and weighs those over time. */
#ifndef EK_SVDF_H
#define EK_SVDF_H

#include "parts/dot.h"
#include "parts/move.h"

typedef struct {
    const int8_t *feature_weights; /* [filter][depth] */
    const int32_t *feature_biases; /* one for each filter, which stands for the input's zero point */
    const void *time_weights;      /* [filter][memory], of the state's type */
    const int32_t *biases;         /* one for each unit, with the state's zero point folded in */
    int32_t units;                 /* the outputs */
    int32_t rank;                  /* the filters that add up to one unit */
    int32_t depth;                 /* the features of a frame */
    int32_t memory;                /* the frames that a filter remembers */
    int32_t state_size;            /* the bytes of an element of the state: 1 or 2 */
    int32_t state_zero_point;      /* is added to each new element of the state */
    int32_t zero_point;            /* of the output */
    ek_factor feature_factor;      /* from a sum over the features to the state's steps */
    ek_factor time_factor;         /* from a sum over time to the output's steps */
} ek_svdf_layer;

/* `size` is layer->state_size. */
EK_INLINE void ek_svdf_frame(const ek_svdf_layer *layer, const int8_t *x, int8_t *state, int8_t *output, int size)
{
    const ek_svdf_layer l = *layer;
    const int32_t filters = l.units * l.rank;
    const int32_t high = size == 1 ? INT8_MAX : INT16_MAX;
    /* All memories move on by a frame together. The last element of each is then replaced. */
    if (EK_HELIUM && filters * l.memory > 1) {
        ek_move(state, state + size, (filters * l.memory - 1) * size); /* Helium's loop goes forward */
    } else {
        for (int32_t i = 1; i < filters * l.memory; i++) {
            ek_put(state, i - 1, size, ek_get(state, i, size));
        }
    }
    for (int32_t filter = 0; filter < filters; filter++) {
        const int32_t sum = ek_dot_sum32(x, l.feature_weights + filter * l.depth, l.depth, l.feature_biases[filter], 1);
        /* TFLite Micro adds the zero point after it saturates, so the stored value may wrap. */
        const int32_t value = ek_clamp(ek_scale(sum, l.feature_factor), -high - 1, high) + l.state_zero_point;
        ek_put(state, (filter + 1) * l.memory - 1, size, value);
    }
    const int32_t length = l.rank * l.memory;
    for (int32_t unit = 0; unit < l.units; unit++) {
        const int32_t at = unit * length * size;
        const int32_t sum = ek_dot_sum32(state + at, (const int8_t *)l.time_weights + at, length, l.biases[unit], size);
        output[unit] = (int8_t)ek_saturate_s8(ek_wrapping_add(ek_scale(sum, l.time_factor), l.zero_point));
    }
}

/* Computes one frame.

   layer   the layer's record
   input   the frame's features
   state   [filter][memory], the oldest first. It is updated in place
   output  one element for each unit */
EK_FUNCTION void ek_svdf(const ek_svdf_layer *layer, const void *input, void *state, void *output)
{
    if (layer->state_size == 1) {
        ek_svdf_frame(layer, (const int8_t *)input, (int8_t *)state, (int8_t *)output, 1);
    } else {
        ek_svdf_frame(layer, (const int8_t *)input, (int8_t *)state, (int8_t *)output, 2);
    }
}

#endif
