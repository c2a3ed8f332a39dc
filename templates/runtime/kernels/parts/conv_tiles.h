/* Integer convolutions and dense layers, four output positions at a time: im2col, multiply, requantize. */
#ifndef EK_PARTS_CONV_TILES_H
#define EK_PARTS_CONV_TILES_H

#include "dots.h"
#include "requantize_tile.h"
#include "segment.h"

/* In the im2col, each segment starts at a multiple of 4, and weights of zero fill the gaps.
   A segment that starts inside a vector ends with that vector. */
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

#if EK_HELIUM

/* clang-format off */
#define EK_GATHER_STRIDED(load, store, advance)                                                                        \
    __asm__ volatile("dlstp.16 lr, %[count]\n"                                                                         \
                     "1:" load " q0, [%[a], %q[offsets]]\n" store " q0, [%[to]]\n"                                     \
                     load " q1, [%[b], %q[offsets]]\n" store " q1, [%[to], #16]\n"                                     \
                     load " q0, [%[c], %q[offsets]]\n" store " q0, [%[to], #32]\n"                                     \
                     load " q1, [%[d], %q[offsets]]\n" store " q1, [%[to], #48]\n"                                     \
                     "vadd.i16 %q[offsets], %q[offsets], %[step]\n" advance "letp lr, 1b"                              \
                     : [to] "+&l"(to), [offsets] "+w"(offsets), [move] "+&r"(move)                                     \
                     : [a] "r"(x.a), [b] "r"(x.b), [c] "r"(x.c), [d] "r"(x.d), [count] "h"(s->count),                  \
                       [step] "h"(8 * s->step)                                                                         \
                     : "q0", "q1", "lr", "memory")
/* clang-format on */

EK_INLINE void ek_gather_tile(const ek_segment *s, ek_four x, int8_t *to, int32_t depth, int size)
{
    (void)depth;
    if (EK_LIKELY(s->step == size)) {
        __asm__ volatile("dlstp.8 lr, %[bytes]\n"
                         "1: vldrb.8 q0, [%[a]], #16\n vstrb.8 q0, [%[to]], #64\n"
                         "vldrb.8 q1, [%[b]], #16\n vstrb.8 q1, [%[to], #-48]\n"
                         "vldrb.8 q0, [%[c]], #16\n vstrb.8 q0, [%[to], #-32]\n"
                         "vldrb.8 q1, [%[d]], #16\n vstrb.8 q1, [%[to], #-16]\n"
                         "letp lr, 1b"
                         : [a] "+r"(x.a), [b] "+r"(x.b), [c] "+r"(x.c), [d] "+r"(x.d), [to] "+r"(to)
                         : [bytes] "r"(s->count * size)
                         : "q0", "q1", "lr", "memory");
        return;
    }
    uint16x8_t offsets = vmulq_n_u16(vidupq_n_u16(0, 1), (uint16_t)s->step);
    int32_t move = size == 1 ? 8 : 64; /* eight int8 are half a vector, so their moves are 8 and 56 in turn */
    if (size == 1) {
        EK_GATHER_STRIDED("vldrb.u16", "vstrb.16", "add %[to], %[move]\n eor %[move], %[move], #48\n");
    } else {
        EK_GATHER_STRIDED("vldrh.u16", "vstrh.16", "add %[to], %[move]\n");
    }
}

#elif EK_DSP

/* Four elements of each of two rows, as the pairs of dots.h. */
EK_INLINE void ek_gather_pairs(const int8_t *a, const int8_t *b, ek_s32 *to, int size)
{
    int32_t even[2];
    int32_t odd[2];
    ek_pairs(a, size, &even[0], &odd[0]);
    ek_pairs(b, size, &even[1], &odd[1]);
    to[0] = even[0];
    to[1] = even[1];
    to[4] = odd[0];
    to[5] = odd[1];
}

/* The same for one row that need not start at a word. */
EK_INLINE void ek_gather_unaligned(const int8_t *row, int8_t *to, int size)
{
    ek_put(to, 0, 2, ek_get(row, 0, size));
    ek_put(to, 8, 2, ek_get(row, 1, size));
    ek_put(to, 1, 2, ek_get(row, 2, size));
    ek_put(to, 9, 2, ek_get(row, 3, size));
}

EK_INLINE void ek_gather_tile(const ek_segment *s, ek_four x, int8_t *to, int32_t depth, int size)
{
    const int32_t count = s->count;
    const int32_t step = s->step;
    (void)depth;
    int32_t k = 0;
    if (EK_LIKELY(step == size && ek_both_aligned(x.a, x.b))) { /* the rows are evenly spaced, so all four are */
        for (ek_s32 *pairs = (ek_s32 *)(void *)to; k < (count & ~3); k += 4, pairs += 8) {
            ek_gather_pairs(x.a + k * size, x.b + k * size, pairs, size);
            ek_gather_pairs(x.c + k * size, x.d + k * size, pairs + 2, size);
        }
    } else if (step == size) {
        EK_ROLLED
        for (int8_t *pairs = to; k < (count & ~3); k += 4, pairs += 32) {
            ek_gather_unaligned(x.a + k * size, pairs, size);
            ek_gather_unaligned(x.b + k * size, pairs + 4, size);
            ek_gather_unaligned(x.c + k * size, pairs + 8, size);
            ek_gather_unaligned(x.d + k * size, pairs + 12, size);
        }
    }
    EK_ROLLED
    for (; k < count; k++) {
        ek_put(to + EK_IM2COL_AT(0, k, depth, size), 0, 2, ek_get(x.a + k * step, 0, size));
        ek_put(to + EK_IM2COL_AT(1, k, depth, size), 0, 2, ek_get(x.b + k * step, 0, size));
        ek_put(to + EK_IM2COL_AT(2, k, depth, size), 0, 2, ek_get(x.c + k * step, 0, size));
        ek_put(to + EK_IM2COL_AT(3, k, depth, size), 0, 2, ek_get(x.d + k * step, 0, size));
    }
}

#else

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

#endif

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
    ek_clear_im2col(im2col, shape->rows.depth, size);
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
