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

#if EK_DSP
/* Widens one line into the pairs of dots.h, which lie `next` words apart. */
EK_INLINE void ek_widen_line(const int8_t *from, int32_t depth, int32_t zero_point, int8_t *to, int next)
{
    const uint32_t offsets = (uint16_t)-zero_point * 0x10001u;
    ek_s32 *pairs = (ek_s32 *)(void *)to;
    EK_ROLLED
    for (; depth > 0; depth -= 4, from += 4, pairs += 2 * next) {
        uint32_t word = (uint8_t)zero_point * 0x1010101u;
        const volatile uint8_t *const bytes = (const uint8_t *)from; /* so that their loads are not joined */
        if (depth < 4) {
            EK_ROLLED
            for (int32_t i = depth; i--;) {
                word = word << 8 | bytes[i];
            }
        } else if (((uintptr_t)from & 3) == 0) {
            word = (uint32_t)ek_word_at(from);
        } else {
            word = bytes[0] | bytes[1] << 8 | bytes[2] << 16 | (uint32_t)bytes[3] << 24;
        }
        __asm__("sxtab16 %0, %1, %2" : "=r"(pairs[0]) : "r"(offsets), "r"(word));
        __asm__("sxtab16 %0, %1, %2, ror #8" : "=r"(pairs[next]) : "r"(offsets), "r"(word));
    }
}
#else
EK_INLINE void ek_widen_line(const int8_t *from, int32_t depth, int32_t zero_point, int8_t *restrict to, int next)
{
    (void)next;
    for (int32_t k = 0; k < depth; k++) {
        ek_put(to, k, 2, from[k] - zero_point);
    }
}
#endif

/* Widens up to four lines to int16 and subtracts their zero point. They become the im2col of dots.h, or its weights. */
EK_INLINE void ek_widen(const ek_matrix *m, const int8_t *from, int32_t lines, int32_t depth, int8_t *to, int is_im2col)
{
    ek_four x = ek_four_rows(from, m->line_step, lines);
    const int32_t padded = (depth + 7) & ~7;
    const int32_t step = is_im2col ? EK_IM2COL_AT(1, 0, padded, 2) : 2 * padded;
#if EK_HELIUM
    /* clang-format off */
#define EK_WIDEN(row, store)                                                                                           \
    "vldrb.s16 q0, [%[" row "]], #8\n vsub.i16 q0, q0, %[zero]\n vstrh.16 q0, [%[to]]" store "\n"
#define EK_WIDEN_LOOP(next, last, ...)                                                                                 \
    __asm__ volatile("dlstp.16 lr, %[depth]\n"                                                                         \
                     "1:" EK_WIDEN("a", next) EK_WIDEN("b", next) EK_WIDEN("c", next) EK_WIDEN("d", last)              \
                     "letp lr, 1b"                                                                                     \
                     : [a] "+l"(x.a), [b] "+l"(x.b), [c] "+l"(x.c), [d] "+l"(x.d), [to] "+r"(to)                       \
                     : [zero] "h"(m->zero_point), __VA_ARGS__                                                          \
                     : "q0", "lr", "memory")
    /* clang-format on */
    if (is_im2col) {
        EK_WIDEN_LOOP(", #16", ", #16", [depth] "r"(depth));
    } else {
        EK_WIDEN_LOOP("\n add %[to], %[step]",
                      "\n add %[to], %[back]", [depth] "r"(depth), [step] "h"(step), [back] "h"(16 - 3 * step));
    }
#else
    const int8_t *const rows[4] = {x.a, x.b, x.c, x.d};
    for (int r = 0; r < 4; r++) {
        ek_widen_line(rows[r], depth, m->zero_point, to + r * step, is_im2col ? 4 : 1);
    }
#endif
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
    if (EK_DSP) {
        EK_UNSPECIALIZED(layer); /* Helium's code is short enough to copy */
    }
    const ek_matmul_shape *s = &layer->shape;
    const int32_t line_bytes = layer->line_bytes;
    ek_s32 *const sums = (ek_s32 *)scratch;
    ek_s32 *const end = sums + 4 * s->tile.channels;
    int8_t *const im2col = (int8_t *)scratch + layer->im2col_offset;
    int8_t *const columns = (int8_t *)scratch + layer->columns_offset;
    ek_tile shorter;
#if EK_HELIUM
    ek_clear_im2col(im2col, s->depth, 2);
#else
    memset(im2col, 0, (size_t)(4 * line_bytes));
#endif
    for (int32_t batch = 0; batch < s->batches; batch++) {
        const int8_t *x = (const int8_t *)left + batch * s->left.batch_step;
        const int8_t *w = (const int8_t *)right + batch * s->right.batch_step;
        int8_t *out = (int8_t *)output + batch * s->batch_step;
        for (int32_t c = 0; c < s->tile.channels; c += 4) {
            const int32_t lines = s->tile.channels - c;
            ek_widen(&s->right, w + c * s->right.line_step, lines, s->depth, columns + c * line_bytes, 0);
        }
        for (int32_t row = 0, rows = s->rows; rows > 0; row += 4, rows -= 4) {
            ek_widen(&s->left, x + row * s->left.line_step, rows, s->depth, im2col, 1);
            layer->dots(im2col, columns, sums, end);
            layer->requantizer(&layer->requantization, ek_tile_of(&s->tile, rows, &shorter), sums,
                               out + row * s->tile.rows[1]);
        }
    }
}

#endif
