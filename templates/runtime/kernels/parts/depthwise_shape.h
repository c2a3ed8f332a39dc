/* The shape of a depthwise convolution with one output for each input channel. The input is already padded. */
#ifndef EK_PARTS_DEPTHWISE_SHAPE_H
#define EK_PARTS_DEPTHWISE_SHAPE_H

#include "arithmetic.h"

/* Offsets, from the first tap, and steps are in bytes. Weights are [tap][channel]. */
typedef struct {
    const int32_t *taps;
    int32_t tap_count, channels, lines, rows;
    int32_t line_step, row_step, out_line_step, out_row_step;
} ek_depthwise_shape;

#endif
