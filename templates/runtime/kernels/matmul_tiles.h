/* Products of two int8 activation matrices, four rows at a time. */
#ifndef EK_MATMUL_TILES_H
#define EK_MATMUL_TILES_H

#include "parts/dots.h"
#include "parts/matmul_shape.h"

typedef struct {
    ek_matmul_shape shape;            /* where the operands lie */
    int32_t line_bytes;               /* the bytes of one row or column, widened to int16 and padded */
    int32_t im2col_offset;            /* where the scratch holds four rows of the left matrix */
    int32_t columns_offset;           /* where the scratch holds the right matrix */
    ek_dots *dots;                    /* the inner loop for this depth */
    ek_tile_requantizer *requantizer; /* writes the outputs of a tile */
    ek_requantization requantization; /* how accumulators become outputs */
} ek_matmul_tiles_layer;

/* Widens four lines to int16 and subtracts their zero point. Where fewer are left, it repeats the last. */
EK_INLINE void ek_widen(const ek_matrix *m, const int8_t *from, int32_t lines, int32_t depth, int8_t *restrict to)
{
    const ek_four x = ek_four_rows(from, m->line_step, lines);
    const int8_t *const rows[4] = {x.a, x.b, x.c, x.d};
    const int32_t padded = (depth + 7) & ~7;
    const int32_t zero_point = m->zero_point;
    for (int r = 0; r < 4; r++) {
        for (int32_t k = 0; k < depth; k++) {
            ek_put(to + 2 * r * padded, k, 2, rows[r][k] - zero_point);
        }
    }
}

/* Multiplies batches of int8 matrices.

   layer    the layer's record
   left     the left matrices, as [batch][row][depth]
   right    the right matrices, as [batch][column][depth]
   output   the first element of the output
   scratch  room for a tile's accumulators, its im2col, and the right matrix */
EK_FUNCTION void ek_matmul_tiles(const ek_matmul_tiles_layer *layer, const void *left, const void *right, void *output,
                                 void *scratch)
{
    const ek_matmul_shape *s = &layer->shape;
    const int32_t line_bytes = layer->line_bytes;
    ek_s32 *const sums = (ek_s32 *)scratch;
    ek_s32 *const end = sums + 4 * s->tile.channels;
    int8_t *const im2col = (int8_t *)scratch + layer->im2col_offset;
    int8_t *const columns = (int8_t *)scratch + layer->columns_offset;
    ek_tile shorter;
    memset(im2col, 0, (size_t)(4 * line_bytes));
    for (int32_t batch = 0; batch < s->batches; batch++) {
        const int8_t *x = (const int8_t *)left + batch * s->left.batch_step;
        const int8_t *w = (const int8_t *)right + batch * s->right.batch_step;
        int8_t *out = (int8_t *)output + batch * s->batch_step;
        for (int32_t c = 0; c < s->tile.channels; c += 4) {
            const int32_t lines = s->tile.channels - c;
            ek_widen(&s->right, w + c * s->right.line_step, lines, s->depth, columns + c * line_bytes);
        }
        for (int32_t row = 0, rows = s->rows; rows > 0; row += 4, rows -= 4) {
            ek_widen(&s->left, x + row * s->left.line_step, rows, s->depth, im2col);
            layer->dots(im2col, columns, sums, end);
            layer->requantizer(&layer->requantization, ek_tile_of(&s->tile, rows, &shorter), sums,
                               out + row * s->tile.rows[1]);
        }
    }
}

#endif
