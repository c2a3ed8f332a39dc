/* SVDF in int8. Each filter weighs the features of a frame, remembers the results, and weighs those over time. */
#ifndef EK_SVDF_H
#define EK_SVDF_H

#include "parts/arithmetic.h"

typedef struct {
    const int8_t *feature_weights; /* [filter][depth] */
    const void *time_weights;      /* [filter][memory], of the state's type */
    const int32_t *biases;         /* one for each unit */
    int32_t units;                 /* the outputs */
    int32_t rank;                  /* the filters that add up to one unit */
    int32_t depth;                 /* the features of a frame */
    int32_t memory;                /* the frames that a filter remembers */
    int32_t state_size;            /* the bytes of an element of the state: 1 or 2 */
    int32_t input_zero_point;
    int32_t state_zero_point;
    int32_t zero_point;       /* of the output */
    ek_factor feature_factor; /* from a sum over the features to the state's steps */
    ek_factor time_factor;    /* from a sum over time to the output's steps */
} ek_svdf_layer;

/* Moves one filter's memory on by a frame, and gives its sum over time. `size` is layer->state_size. */
EK_INLINE int32_t ek_svdf_filter(const ek_svdf_layer *layer, int32_t filter, const int8_t *x, void *state, int size)
{
    const int8_t *const weights = layer->feature_weights + filter * layer->depth;
    const int32_t high = size == 1 ? INT8_MAX : INT16_MAX;
    const int32_t first = filter * layer->memory;
    const int32_t last = first + layer->memory - 1;
    int32_t sum = 0;
    for (int32_t i = 0; i < layer->depth; i++) {
        sum = ek_wrapping_add(sum, weights[i] * (x[i] - layer->input_zero_point));
    }
    for (int32_t i = first; i < last; i++) {
        ek_put(state, i, size, ek_get(state, i + 1, size));
    }
    /* TFLite Micro adds the zero point after it saturates, so the stored value may wrap. */
    ek_put(state, last, size,
           ek_clamp(ek_scale(sum, layer->feature_factor), -high - 1, high) + layer->state_zero_point);
    sum = 0;
    for (int32_t i = first; i <= last; i++) {
        const int32_t remembered = ek_get(state, i, size) - layer->state_zero_point;
        sum = ek_wrapping_add(sum, ek_get(layer->time_weights, i, size) * remembered);
    }
    return sum;
}

/* One frame. `input` has layer->depth elements and `output` layer->units. `state` is [filter][memory], oldest first. */
EK_FUNCTION void ek_svdf(const ek_svdf_layer *layer, const void *input, void *state, void *output)
{
    const int8_t *const x = (const int8_t *)input;
    for (int32_t unit = 0; unit < layer->units; unit++) {
        int32_t sum = layer->biases[unit];
        for (int32_t filter = unit * layer->rank; filter < (unit + 1) * layer->rank; filter++) {
            const int32_t part = layer->state_size == 1 ? ek_svdf_filter(layer, filter, x, state, 1)
                                                        : ek_svdf_filter(layer, filter, x, state, 2);
            sum = ek_wrapping_add(sum, part);
        }
        ((int8_t *)output)[unit] =
            (int8_t)ek_saturate_s8(ek_wrapping_add(ek_scale(sum, layer->time_factor), layer->zero_point));
    }
}

#endif
