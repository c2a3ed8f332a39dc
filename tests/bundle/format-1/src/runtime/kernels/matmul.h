/* Products of two activation matrices. Both have the depth as their last, contiguous axis. */
#ifndef EK_MATMUL_H
#define EK_MATMUL_H

#include "dot.h"
#include "dots.h"
#include "finish_tile.h"

/* Steps are in bytes. */
typedef struct {
    int32_t batch_step, line_step, zero_point;
} ek_matrix;

typedef struct {
    ek_tile tile; /* a column is a channel */
    ek_matrix left, right;
    int32_t batches, rows, depth, batch_step;
} ek_matmul_shape;

typedef struct {
    ek_matmul_shape shape;
    ek_dots *dots;
    ek_tile_finisher *finisher;
    ek_finish finish;
} ek_matmul_tiles_layer;

#if EK_DSP
/* One line in the pairs of dots.h, `next` words apart. */
EK_INLINE void ek_widen_line(const int8_t *from, int32_t depth, int32_t zero_point, int8_t *to, int next)
{
    const uint32_t offsets = (uint16_t)-zero_point * 0x10001u;
    ek_s32 *pairs = (ek_s32 *)(void *)to;
    for (; depth > 0; depth -= 4, from += 4, pairs += 2 * next) {
        uint32_t word = (uint8_t)zero_point * 0x1010101u;
        if (depth >= 4) word = (uint32_t)ek_word(from);
        else for (int32_t i = depth; i--;) word = word << 8 | (uint8_t)from[i];
        __asm__("sxtab16 %0, %1, %2" : "=r"(pairs[0]) : "r"(offsets), "r"(word));
        __asm__("sxtab16 %0, %1, %2, ror #8" : "=r"(pairs[next]) : "r"(offsets), "r"(word));
    }
}
#else
EK_INLINE void ek_widen_line(const int8_t *from, int32_t depth, int32_t zero_point, int8_t *restrict to, int next)
{
    (void)next;
    for (int32_t k = 0; k < depth; k++) ek_store(to, k, 2, from[k] - zero_point);
}
#endif

/* Up to four lines of int8 without their zero point, as the patch of dots.h or else as its weights. */
EK_INLINE void ek_widen(const ek_matrix *m, const int8_t *from, int32_t lines, int32_t depth, int8_t *to, int is_patch)
{
    ek_four x = ek_four_rows(from, m->line_step, lines);
    const int32_t padded = (depth + 7) & ~7, step = is_patch ? EK_PATCH_AT(1, 0, padded, 2) : 2 * padded;
#if EK_HELIUM
#define EK_WIDEN(row, store)                                                                                           \
    "vldrb.s16 q0, [%[" row "]], #8\n vsub.i16 q0, q0, %[zero]\n vstrh.16 q0, [%[to]]" store "\n"
#define EK_WIDEN_LOOP(next, last, ...)                                                                                 \
    __asm__ volatile("dlstp.16 lr, %[depth]\n"                                                                         \
                     "1:" EK_WIDEN("a", next) EK_WIDEN("b", next) EK_WIDEN("c", next) EK_WIDEN("d", last)              \
                     "letp lr, 1b"                                                                                     \
                     : [a] "+l"(x.a), [b] "+l"(x.b), [c] "+l"(x.c), [d] "+l"(x.d), [to] "+r"(to)                       \
                     : [zero] "h"(m->zero_point), __VA_ARGS__                                                          \
                     : "q0", "lr", "memory")
    if (is_patch) EK_WIDEN_LOOP(", #16", ", #16", [depth] "r"(depth));
    else EK_WIDEN_LOOP("\n add %[to], %[step]", "\n add %[to], %[back]",
                       [depth] "r"(depth), [step] "h"(step), [back] "h"(16 - 3 * step));
#else
    const int8_t *const rows[4] = {x.a, x.b, x.c, x.d};
    for (int r = 0; r < 4; r++) ek_widen_line(rows[r], depth, m->zero_point, to + r * step, is_patch ? 4 : 1);
#endif
}

/* The scratch holds the sums of an even number of columns, the patch, and the right matrix in groups of four lines.
   Lines are padded to a multiple of 8, the patch's with zeros. */
EK_UNSPECIALIZED
EK_FUNCTION void ek_matmul_tiles(const ek_matmul_tiles_layer *layer, const void *left, const void *right, void *output,
                                 void *scratch)
{
    const ek_matmul_shape *s = &layer->shape;
    const int32_t line_bytes = 2 * ((s->depth + 7) & ~7);
    ek_s32 *const sums = (ek_s32 *)scratch, *const end = sums + 4 * s->tile.channels;
    int8_t *const patch = (int8_t *)(end + 4 * (s->tile.channels & 1)), *const columns = patch + 4 * line_bytes;
    ek_tile shorter;
#if EK_HELIUM
    ek_clear_patch(patch, s->depth, 2);
#else
    memset(patch, 0, (size_t)(4 * line_bytes));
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
            ek_widen(&s->left, x + row * s->left.line_step, rows, s->depth, patch, 1);
            layer->dots(patch, columns, sums, end);
            layer->finisher(&layer->finish, ek_tile_of(&s->tile, rows, &shorter), sums, out + row * s->tile.rows[1]);
        }
    }
}

/* One row of int16 times all columns, scaled. EK_WIDE_ROW(name, depth) defines it for a depth of up to 56. */
typedef struct {
    int32_t columns, column_step, out_step, multiplier, bits;
} ek_wide_columns;

typedef void ek_wide_row(const int8_t *x, const int8_t *w, int8_t *out, const ek_wide_columns *c);

#if EK_HELIUM
/* The row stays in q0 to q6. Its last vector is loaded under a predicate, as is each column's. */
#define EK_EACH_VECTOR(to, from, then)                                                                                 \
    ".irp n, 0, 1, 2, 3, 4, 5, 6\n"                                                                                    \
    ".if 8 * \\n + 8 <= .Ldepth\n vldrh.16 " to ", [" from ", #16 * \\n]\n"                                            \
    ".elseif 8 * \\n < .Ldepth\n vpst\n vldrht.16 " to ", [" from ", #16 * \\n]\n .endif\n" then ".endr\n"
#define EK_WIDE_ROW(name, depth)                                                                                       \
    EK_NAKED void name(EK_UNUSED const int8_t *x, EK_UNUSED const int8_t *w, EK_UNUSED int8_t *out,                    \
                       EK_UNUSED const ek_wide_columns *c)                                                             \
    {                                                                                                                  \
        __asm__(".set .Ldepth, " #depth "\n"                                                                           \
                "push {r4-r8, r10, r11, lr}\n vpush {d8-d15}\n movs r4, #.Ldepth & 7\n vctp.16 r4\n"                   \
                EK_EACH_VECTOR("q\\n", "r0", "")                                                                       \
                "ldm r3, {r4-r8}\n dls lr, r4\n"                                                                       \
                "1:\n" EK_EACH_VECTOR("q7", "r1",                                                                      \
                    ".if \\n == 0\n vmlalv.s16 r10, r11, q0, q7\n"                                                     \
                    ".elseif 8 * \\n < .Ldepth\n vmlalva.s16 r10, r11, q\\n, q7\n .endif\n")                           \
                "add r1, r5\n umull r0, r3, r10, r7\n mla r3, r11, r7, r3\n sqrshrl r0, r3, #64, r8\n"                 \
                "ssat r0, #16, r0\n strh r0, [r2]\n add r2, r6\n le lr, 1b\n"                                          \
                "vpop {d8-d15}\n pop {r4-r8, r10, r11, pc}");                                                          \
    }
#else
#define EK_WIDE_ROW(name, depth)                                                                                       \
    EK_FUNCTION void name(const int8_t *x, const int8_t *w, int8_t *out, const ek_wide_columns *columns)               \
    {                                                                                                                  \
        const ek_wide_columns c = *columns;                                                                            \
        const ek_factor factor = {c.multiplier << 16, 15 - c.bits};                                                    \
        for (int32_t i = 0; i < c.columns; i++) {                                                                      \
            const int64_t sum = ek_dot_wide(x, w + i * c.column_step, depth, 2);                                       \
            ek_store(out + i * c.out_step, 0, 2, ek_saturate_s16(ek_scale_wide(sum, factor)));                         \
        }                                                                                                              \
    }
#endif

typedef struct {
    ek_matmul_shape shape;
    ek_factor factor;
    int32_t zero_point;
    ek_wide_row *row; /* for a short int16 depth, or null */
} ek_matmul_layer;

/* One output at a time, for int8 that is not plain (size 1), int16 (2) and float32 (4). */
EK_INLINE void ek_matmul(const ek_matmul_layer *layer, const void *left, const void *right, void *output, int size)
{
    const ek_matmul_layer l = *layer;
    const ek_matmul_shape s = l.shape;
    const ek_wide_columns all = {s.tile.channels, s.right.line_step, s.tile.channel_step, l.factor.multiplier >> 16,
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
                    ek_store(out, 0, 2, ek_saturate_s16(ek_scale_wide(ek_dot_wide(x, w, s.depth, 2), l.factor)));
                } else {
                    int32_t sum = 0;
                    for (int32_t k = 0; k < s.depth; k++) {
                        sum += (x[k] - s.left.zero_point) * (ek_load(w, k, 1) - s.right.zero_point);
                    }
                    ek_store(out, 0, 1, ek_saturate_s8(ek_wrapping_add(ek_scale(sum, l.factor), l.zero_point)));
                }
            }
        }
    }
}

EK_FUNCTION void ek_matmul_s8(const ek_matmul_layer *layer, const void *left, const void *right, void *output)
{
    ek_matmul(layer, left, right, output, 1);
}

EK_FUNCTION void ek_matmul_s16(const ek_matmul_layer *layer, const void *left, const void *right, void *output)
{
    ek_matmul(layer, left, right, output, 2);
}

EK_FUNCTION void ek_matmul_f32(const ek_matmul_layer *layer, const void *left, const void *right, void *output)
{
    ek_matmul(layer, left, right, output, 4);
}

#endif
