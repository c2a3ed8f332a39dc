/* The shape of a product of two activation matrices. Both have the depth as their last, contiguous axis. */
#ifndef EK_PARTS_MATMUL_SHAPE_H
#define EK_PARTS_MATMUL_SHAPE_H

#include "requantize_tile.h"

/* Steps are in bytes. */
typedef struct {
    int32_t batch_step, line_step, zero_point;
} ek_matrix;

typedef struct {
    ek_tile tile; /* a column is a channel */
    ek_matrix left, right;
    int32_t batches, rows, depth, batch_step;
} ek_matmul_shape;

#endif
