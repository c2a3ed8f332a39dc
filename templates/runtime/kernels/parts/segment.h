/* Where the inputs of a convolution lie. The inputs of one output position, its row, are a few runs of elements:
   the lines of a window, the taps of a dilated kernel, or the two sides of a concatenation. */
#ifndef EK_PARTS_SEGMENT_H
#define EK_PARTS_SEGMENT_H

#include "move.h"

/* Offsets and steps are in bytes, from the first or the second input. `at` is the segment's place in the copy. */
typedef struct {
    int32_t second, offset, row_step, step, count, at;
} ek_segment;

/* A plane is a line of a two-dimensional convolution, or a group of a grouped one, which has weights of its own. */
typedef struct {
    const ek_segment *segments, *end;
    int32_t planes, rows, depth, row_step;
    int32_t plane_steps[3];               /* of the two inputs and the output */
    int32_t group_weights, group_channels; /* how far the weights and the channels' parameters move with a plane */
} ek_rows;

/* Both inputs at one plane. */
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
