/* The shape of a depthwise convolution with one output for each input channel. The input is already padded. */
#ifndef EK_PARTS_DEPTHWISE_SHAPE_H
#define EK_PARTS_DEPTHWISE_SHAPE_H

#include "arithmetic.h"

/* Offsets and steps are in bytes. The channels of a position are contiguous. */
typedef struct {
    const int32_t *taps;   /* the offset of each tap of a window from its first */
    int32_t tap_count;     /* the taps of a window */
    int32_t channels;      /* of the input, and of the output */
    int32_t lines;         /* the output's height */
    int32_t rows;          /* the output positions in a line */
    int32_t line_step;     /* from a window to the one for the next line */
    int32_t row_step;      /* from a window to the next in its line */
    int32_t out_line_step; /* from an output to the one in the next line */
    int32_t out_row_step;  /* from an output to the next in its line */
} ek_depthwise_shape;

#endif
