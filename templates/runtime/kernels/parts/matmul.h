/* Products of two activation matrices, one output at a time. */
#ifndef EK_PARTS_MATMUL_H
#define EK_PARTS_MATMUL_H

#include "dot.h"
#include "matmul_shape.h"

typedef struct {
    int32_t columns;     /* how many the right matrix has */
    int32_t column_step; /* the bytes from one to the next */
    int32_t out_step;    /* the bytes from one output to the next */
    int32_t multiplier;  /* the 15 bits of the factor */
    int32_t bits;        /* the right shift after the multiplier */
} ek_matmul_columns;

/* Multiplies one row of int16 by all columns. EK_MATMUL_ROW_S16(name, depth) defines one for a depth of up to 56. */
typedef void ek_matmul_row_s16(const int8_t *x, const int8_t *w, int8_t *out, const ek_matmul_columns *c);

#define EK_MATMUL_ROW_S16(name, depth)                                                                                 \
    EK_FUNCTION void name(const int8_t *x, const int8_t *w, int8_t *out, const ek_matmul_columns *columns)             \
    {                                                                                                                  \
        const ek_matmul_columns c = *columns;                                                                          \
        const ek_factor factor = {c.multiplier << 16, 15 - c.bits};                                                    \
        for (int32_t i = 0; i < c.columns; i++) {                                                                      \
            const int64_t sum = ek_dot_sum64(x, w + i * c.column_step, depth, 2);                                      \
            ek_put(out + i * c.out_step, 0, 2, ek_saturate_s16(ek_scale_rounding_once(sum, factor)));                  \
        }                                                                                                              \
    }

typedef struct {
    ek_matmul_shape shape;  /* where the operands lie */
    ek_factor factor;       /* scales an integer accumulator */
    int32_t zero_point;     /* of the output */
    ek_matmul_row_s16 *row; /* the inner loop for a short int16 depth, or null */
} ek_matmul_layer;

/* Computes one output at a time: for int8 outside the fast range (size 1), int16 (2) and float32 (4). */
EK_INLINE void ek_matmul(const ek_matmul_layer *layer, const void *left, const void *right, void *output, int size)
{
    const ek_matmul_layer l = *layer;
    const ek_matmul_shape s = l.shape;
    const ek_matmul_columns all = {s.tile.channels, s.right.line_step, s.tile.channel_step, l.factor.multiplier >> 16,
                                   15 - l.factor.shift};
    for (int32_t batch = 0; batch < s.batches; batch++) {
        const int8_t *const columns = (const int8_t *)right + batch * s.right.batch_step;
        for (int32_t row = 0; row < s.rows; row++) {
            const int8_t *const x = (const int8_t *)left + (batch * s.left.batch_step + row * s.left.line_step);
            int8_t *const line = (int8_t *)output + (batch * s.batch_step + row * s.tile.rows[1]);
            if (size == 2 && l.row) {
                l.row(x, columns, line, &all);
                continue;
            }
            for (int32_t c = 0; c < s.tile.channels; c++) {
                const void *w = columns + c * s.right.line_step;
                void *out = line + c * s.tile.channel_step;
                if (size == 4) {
                    *(ek_f32 *)out = ek_dot_f32((const ek_f32 *)(const void *)x, (const ek_f32 *)w, s.depth);
                } else if (size == 2) {
                    ek_put(out, 0, 2,
                           ek_saturate_s16(ek_scale_rounding_once(ek_dot_sum64(x, w, s.depth, 2), l.factor)));
                } else {
                    int32_t sum = 0;
                    for (int32_t k = 0; k < s.depth; k++) {
                        sum += (x[k] - s.left.zero_point) * (ek_get(w, k, 1) - s.right.zero_point);
                    }
                    ek_put(out, 0, 1, ek_saturate_s8(ek_wrapping_add(ek_scale(sum, l.factor), l.zero_point)));
                }
            }
        }
    }
}

#endif
