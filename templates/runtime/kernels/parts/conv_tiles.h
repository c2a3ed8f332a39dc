/* Integer convolutions and dense layers, four output positions at a time: im2col, multiply, requantize. */
#ifndef EK_PARTS_CONV_TILES_H
#define EK_PARTS_CONV_TILES_H

#include "dots.h"
#include "requantize_tile.h"
#include "segment.h"

/* In the im2col, each segment starts at a multiple of 4, and weights of zero fill the gaps. */
typedef struct {
    ek_tile tile;                     /* where a tile's outputs go */
    ek_rows rows;                     /* where the inputs lie */
    int32_t im2col_offset;            /* the scratch holds a tile's accumulators, and from here its im2col */
    ek_dots *dots;                    /* the inner loop for this depth */
    ek_tile_requantizer *requantizer; /* writes the outputs of a tile */
} ek_tiles_shape;

typedef struct {
    ek_requantization requantization; /* how accumulators become outputs */
    const ek_tiles_shape *shape;      /* is shared by layers of one shape */
    const int8_t *weights;            /* [group][channel][depth] */
} ek_tiles_layer;

EK_INLINE void ek_gather_tile(const ek_segment *s, ek_four x, int8_t *restrict to, int32_t depth, int size)
{
    const int8_t *const rows[4] = {x.a, x.b, x.c, x.d};
    const int32_t count = s->count;
    const int32_t step = s->step;
    for (int r = 0; r < 4; r++, to += 2 * depth) {
#if EK_WEBASSEMBLY
        if (step == size && ek_wasm_widen(rows[r], to, count, size) == count) {
            continue;
        }
#endif
        if (step == size) {
            for (int32_t k = 0; k < count; k++) {
                ek_put(to, k, 2, ek_get(rows[r], k, size));
            }
        } else {
            for (int32_t k = 0; k < count; k++) {
                ek_put(to, k, 2, ek_get(rows[r] + k * step, 0, size));
            }
        }
    }
}

/* The scratch holds the sums of an even number of channels, then the im2col. */
EK_INLINE void ek_conv_tiles(const ek_tiles_layer *layer, const void *first, const void *second, void *output,
                             void *scratch, int size)
{
    const ek_tiles_shape *shape = layer->shape;
    const int8_t *weights = layer->weights;
    const int8_t *inputs[2];
    ek_requantization requantization = layer->requantization;
    ek_tile shorter;
    ek_s32 *const sums = (ek_s32 *)scratch;
    ek_s32 *const end = sums + 4 * shape->tile.channels;
    int8_t *const im2col = (int8_t *)scratch + shape->im2col_offset;
    for (int32_t plane = 0; plane < shape->rows.planes; plane++) {
        int8_t *out = (int8_t *)output + plane * shape->rows.plane_steps[2];
        ek_plane(&shape->rows, first, second, plane, inputs);
        for (int32_t row = 0, left = shape->rows.rows; left > 0; row += 4, left -= 4) {
            const ek_segment *s = shape->rows.segments;
            do {
                const ek_four x = ek_four_rows(inputs[s->second] + (s->offset + row * s->row_step), s->row_step, left);
                ek_gather_tile(s, x, im2col + s->at, shape->rows.depth, size);
            } while (++s < shape->rows.end);
            shape->dots(im2col, weights, sums, end);
            shape->requantizer(&requantization, ek_tile_of(&shape->tile, left, &shorter), sums,
                               out + row * shape->rows.row_step);
        }
        weights += shape->rows.group_weights;
        requantization.channels += shape->rows.group_channels;
    }
}

#endif
