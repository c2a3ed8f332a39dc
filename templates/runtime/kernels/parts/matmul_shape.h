/* The shape of a product of two activation matrices. Both have the depth as their last, contiguous axis. */
#ifndef EK_PARTS_MATMUL_SHAPE_H
#define EK_PARTS_MATMUL_SHAPE_H

#include "requantize_tile.h"

/* Steps are in bytes. */
typedef struct {
    int32_t batch_step; /* the bytes from one matrix to the next */
    int32_t line_step;  /* the bytes from one row or column to the next */
    int32_t zero_point; /* is subtracted from each element */
} ek_matrix;

typedef struct {
    ek_tile tile;       /* where the outputs go, with a column as a channel */
    ek_matrix left;     /* its lines are the rows */
    ek_matrix right;    /* its lines are the columns */
    int32_t batches;    /* the number of products */
    int32_t rows;       /* of the left matrix, and of the output */
    int32_t depth;      /* the elements of a line */
    int32_t batch_step; /* the bytes from one output matrix to the next */
} ek_matmul_shape;

#endif
