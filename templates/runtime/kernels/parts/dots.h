/* The multiply-adds of a tile: four rows of activations, the im2col, times every row of a weight matrix.
   The im2col is int16, one row after another.

   EK_DOTS(name, depth) defines an ek_dots for int8 weights, and EK_DOTS_PAIRED(name, depth) one for int16 weights.
   The depth is a constant, so that the loops are unrolled. It is a multiple of 4, or of 8 for EK_DOTS_PAIRED. */
#ifndef EK_PARTS_DOTS_H
#define EK_PARTS_DOTS_H

#include "arithmetic.h"
#include "webassembly.h"

/* Writes sums[channel][row] up to `end`. */
typedef void ek_dots(const void *im2col, const void *weights, ek_s32 *sums, const ek_s32 *end);

/* The starts of four rows. Where there are fewer, the last is repeated. */
typedef struct {
    const int8_t *a; /* the first row */
    const int8_t *b; /* the second row */
    const int8_t *c; /* the third row */
    const int8_t *d; /* the fourth row */
} ek_four;

EK_INLINE ek_four ek_four_rows(const int8_t *first, int32_t step, int32_t rows)
{
    ek_four four = {first, first, first, first};
    if (EK_LIKELY(rows >= 4)) {
        four.b += step;
        four.c += 2 * step;
        four.d = four.c + step;
    } else if (rows > 1) {
        four.b += step;
        four.c = first + (rows - 1) * step;
        four.d = four.c;
    }
    return four;
}

#if EK_WEBASSEMBLY
/* Two channels at a time. The weights and the sums have room for an even number. */
#define EK_DOTS_OF(name, depth, weight)                                                                                \
    EK_FUNCTION void name(const void *im2col, const void *weights, ek_s32 *sums, const ek_s32 *end)                    \
    {                                                                                                                  \
        for (const weight *w = (const weight *)weights; sums < end; w += 2 * depth, sums += 8) {                       \
            ek_wasm_dots((const int8_t *)im2col, (const int8_t *)w, sums, depth, sizeof(weight));                      \
        }                                                                                                              \
    }
#else
#define EK_DOTS_OF(name, depth, weight)                                                                                \
    EK_FUNCTION void name(const void *im2col, const void *weights, ek_s32 *sums, const ek_s32 *end)                    \
    {                                                                                                                  \
        const ek_s16 *x = (const ek_s16 *)im2col;                                                                      \
        for (const weight *w = (const weight *)weights; sums < end; w += depth, sums += 4) {                           \
            int32_t a = 0;                                                                                             \
            int32_t b = 0;                                                                                             \
            int32_t c = 0;                                                                                             \
            int32_t d = 0;                                                                                             \
            for (int k = 0; k < depth; k++) {                                                                          \
                a += w[k] * x[k];                                                                                      \
                b += w[k] * x[depth + k];                                                                              \
                c += w[k] * x[2 * depth + k];                                                                          \
                d += w[k] * x[3 * depth + k];                                                                          \
            }                                                                                                          \
            sums[0] = a;                                                                                               \
            sums[1] = b;                                                                                               \
            sums[2] = c;                                                                                               \
            sums[3] = d;                                                                                               \
        }                                                                                                              \
    }
#endif

#define EK_DOTS(name, depth) EK_DOTS_OF(name, depth, int8_t)
#define EK_DOTS_PAIRED(name, depth) EK_DOTS_OF(name, depth, ek_s16)

#endif
