/* Where the inputs of a convolution lie. The inputs of one output position, its row, are a few runs of elements:
   the lines of a window, the taps of a dilated kernel, or the two sides of a concatenation. */
#ifndef EK_PARTS_SEGMENT_H
#define EK_PARTS_SEGMENT_H

#include "move.h"

/* One evenly spaced run of a row's inputs. Offsets and steps are in bytes. */
typedef struct {
    int32_t second;   /* 1 if it lies in the second input, 0 if in the first */
    int32_t offset;   /* of its first element in that input, for the first row */
    int32_t row_step; /* from one row to the next */
    int32_t step;     /* from one element to the next */
    int32_t count;    /* its elements */
    int32_t at;       /* its place in the im2col */
} ek_segment;

/* A plane is a line of a two-dimensional convolution, or a group of a grouped one, which has weights of its own. */
typedef struct {
    const ek_segment *segments; /* those of one row */
    const ek_segment *end;      /* just past the last of them */
    int32_t planes;             /* the number of planes */
    int32_t rows;               /* the output positions of a plane */
    int32_t depth;              /* the elements of a row, with its padding */
    int32_t row_step;           /* the bytes from one output position to the next */
    int32_t plane_steps[3];     /* the bytes from one plane to the next, in the two inputs and the output */
    int32_t group_weights;      /* how far the weights move with a plane */
    int32_t group_channels;     /* how far the channels' parameters move with a plane */
} ek_rows;

/* Points `inputs` at one plane of both inputs. */
EK_INLINE void ek_plane(const ek_rows *shape, const void *first, const void *second, int32_t plane,
                        const int8_t *inputs[2])
{
    inputs[0] = (const int8_t *)first + plane * shape->plane_steps[0];
    inputs[1] = (const int8_t *)second + plane * shape->plane_steps[1];
}

EK_INLINE void ek_gather_row(const ek_rows *shape, const int8_t *const inputs[2], int32_t row, int8_t *to, int size)
{
    for (const ek_segment *s = shape->segments; s < shape->end; s++) {
        const ek_loop loop = {s->count, s->step, size};
        ek_copy_line(to + s->at, inputs[s->second] + (s->offset + row * s->row_step), loop, size);
    }
}

#endif
