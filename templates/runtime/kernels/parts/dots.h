/* The multiply-adds of a tile: four rows of activations, the im2col, times every row of a weight matrix.

   EK_DOTS_S8(name, depth) and EK_DOTS_S16(name, depth) define an ek_dots for int8 or int16 activations and int8
   weights. EK_DOTS_PAIRED(name, depth) defines one for int16 on both sides. The depth is a constant, so that the
   loops are unrolled: a multiple of 4, or of 8 for EK_DOTS_PAIRED. EK_IM2COL_AT gives an element's place in bytes. */
#ifndef EK_PARTS_DOTS_H
#define EK_PARTS_DOTS_H

#include "arithmetic.h"
#include "webassembly.h"

/* Writes sums[channel][row] up to `end`. Helium does an even number of channels, and loads up to 15 bytes past the
   last weight: the compiler leaves room for both. */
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

/* Before the first tile: Helium multiplies whole vectors, so the im2col's last ones must be zero past the depth. */
EK_INLINE void ek_clear_im2col(int8_t *im2col, int32_t depth, int size)
{
#if EK_HELIUM
    __asm__ volatile("vmov.i32 q0, #0\n vstrw.32 q0, [%0]\n vstrw.32 q0, [%0, #16]\n"
                     "vstrw.32 q0, [%0, #32]\n vstrw.32 q0, [%0, #48]"
                     :
                     : "r"(im2col + ((depth * size - 1) & ~15) * 4)
                     : "q0", "memory");
#else
    (void)im2col;
    (void)depth;
    (void)size;
#endif
}

#define EK_DOTS_IN_ASSEMBLY(name, text)                                                                                \
    EK_NAKED void name(EK_UNUSED const void *im2col, EK_UNUSED const void *weights, EK_UNUSED ek_s32 *sums,            \
                       EK_UNUSED const ek_s32 *end)                                                                    \
    {                                                                                                                  \
        __asm__(text);                                                                                                 \
    }

#if EK_HELIUM

/* The im2col keeps its type, in vectors: the first of each row, then the second of each, and so on. Lanes past the
   depth are zero. */
#define EK_IM2COL_AT(row, k, depth, size) ((k) * (size) / 16 * 64 + (row) * 16 + (k) * (size) % 16)

/* Two channels at a time fill the eight even registers, the only ones that vmlav can write. The first vector of each
   row stays in q4 to q7. r5 walks the im2col, r1 and r3 the two channels' weights, and r11 the sums. r7 is their end,
   but counts turns during a deep loop. A step moves on by .Lw bytes of weights, and its last load by .Lx bytes of
   im2col; the last step uses both to reach the next channels, if it can. */
/* clang-format off */
#define EK_DOTS_FIRST(load, type)                                                                                      \
    load " q0, [r1], #.Lw\n vmlav" type " r0, q4, q0\n"                                                                \
    load " q1, [r3], #.Lw\n vmlav" type " r2, q5, q0\n"                                                                \
    "vmlav" type " r4, q6, q0\n vmlav" type " r6, q7, q0\n"                                                            \
    "vmlav" type " r8, q4, q1\n vmlav" type " r10, q5, q1\n"                                                           \
    "vmlav" type " r12, q6, q1\n vmlav" type " lr, q7, q1\n"
#define EK_DOTS_NEXT(load, type)                                                                                       \
    load " q0, [r1], #.Lw\n vldrw.32 q2, [r5], #16\n vmlava" type " r0, q2, q0\n"                                      \
    load " q1, [r3], #.Lw\n vmlava" type " r8, q2, q1\n"                                                               \
    "vldrw.32 q3, [r5], #16\n vmlava" type " r2, q3, q0\n"                                                             \
    "vldrw.32 q2, [r5], #16\n vmlava" type " r10, q3, q1\n vmlava" type " r4, q2, q0\n"                                \
    "vldrw.32 q3, [r5], #.Lx\n vmlava" type " r12, q2, q1\n"                                                           \
    "vmlava" type " r6, q3, q0\n vmlava" type " lr, q3, q1\n"
#define EK_DOTS(name, steps, row_bytes, step_bytes, load, type)                                                        \
    EK_DOTS_IN_ASSEMBLY(name,                                                                                          \
        ".set .Lmore, " steps " - 1\n"                                                                                 \
        ".set .Lskip, 2 * " row_bytes " - .Lmore * " step_bytes "\n"                                                   \
        ".set .Lw, " step_bytes "\n .set .Lx, 16\n"                                                                    \
        "push {r3-r8, r10, r11, lr}\n vpush {d8-d15}\n"                                                                \
        "vldrw.32 q4, [r0]\n mov r11, r2\n vldrw.32 q5, [r0, #16]\n mov r7, r3\n movw r3, #" row_bytes "\n"            \
        "vldrw.32 q6, [r0, #32]\n add r3, r1\n vldrw.32 q7, [r0, #48]\n add r5, r0, #64\n"                             \
        "1:\n"                                                                                                         \
        ".if .Lmore\n"                                                                                                 \
            EK_DOTS_FIRST(load, type)                                                                                  \
            ".if .Lmore > 12\n"                                                                                        \
                "movw r7, #(.Lmore - 1) / 4\n"                                                                         \
                "2:\n .rept 4\n" EK_DOTS_NEXT(load, type) ".endr\n subs r7, #1\n bne 2b\n"                             \
                "ldr r7, [sp, #64]\n"                                                                                  \
                ".set .Lrest, (.Lmore - 1) & 3\n"                                                                      \
            ".else\n .set .Lrest, .Lmore - 1\n .endif\n"                                                               \
            ".rept .Lrest\n" EK_DOTS_NEXT(load, type) ".endr\n"                                                        \
        ".endif\n"                                                                                                     \
        ".if .Lskip < 128\n .set .Lw, .Lskip\n .endif\n"                                                               \
        ".if .Lmore < 9\n .set .Lx, 16 - 64 * .Lmore\n .endif\n"                                                       \
        ".if .Lmore\n" EK_DOTS_NEXT(load, type) ".else\n" EK_DOTS_FIRST(load, type) ".endif\n"                         \
        "stm r11!, {r0, r2, r4, r6, r8, r10, r12, lr}\n"                                                               \
        ".if .Lskip >= 128\n movw r0, #.Lskip - .Lw\n add r1, r0\n add r3, r0\n .endif\n"                              \
        ".if .Lmore >= 9\n movw r0, #64 * .Lmore\n sub r5, r5, r0\n .endif\n"                                          \
        "cmp r11, r7\n blo 1b\n"                                                                                       \
        "vpop {d8-d15}\n pop {r3-r8, r10, r11, pc}")
/* clang-format on */

#define EK_DOTS_S8(name, depth) EK_DOTS(name, "(" #depth " + 15) / 16", #depth, "16", "vldrb.8", ".s8")
#define EK_DOTS_S16(name, depth) EK_DOTS(name, "(" #depth " + 7) / 8", #depth, "8", "vldrb.s16", ".s16")
#define EK_DOTS_PAIRED(name, depth) EK_DOTS(name, #depth " / 8", "2 * " #depth, "16", "vldrh.16", ".s16")

#elif EK_DSP

/* The im2col is int16, in the pairs that sxtb16 makes of four weights: elements 0 and 2 of each row, then 1 and 3. */
#define EK_IM2COL_AT(row, k, depth, size) (((k) & ~3) * 8 + ((k) & 1) * 16 + (row) * 4 + ((k) & 2))

/* One channel at a time: r4 to r7 are its four sums. r0 walks the im2col, which it loads into r3, r8, r10 and r11.
   r1 walks the weights: `weights` puts their next two pairs in r12 and lr. r2 walks the sums, but counts turns during
   a deep loop. The stack holds the im2col's start and the end of the sums. */
/* clang-format off */
#define EK_DOTS_PAIR(pair)                                                                                             \
    "ldm r0!, {r3, r8, r10, r11}\n smlad r4, r3, " pair ", r4\n smlad r5, r8, " pair ", r5\n"                          \
    "smlad r6, r10, " pair ", r6\n smlad r7, r11, " pair ", r7\n"
#define EK_DOTS_NEXT(weights) weights EK_DOTS_PAIR("r12") EK_DOTS_PAIR("lr")
#define EK_DOTS(name, depth, weights)                                                                                  \
    EK_DOTS_IN_ASSEMBLY(name,                                                                                          \
        ".set .Lmore, " depth " / 4 - 1\n"                                                                             \
        "push {r0, r3-r8, r10, r11, lr}\n"                                                                             \
        "1:" weights                                                                                                   \
        "ldm r0!, {r3, r8, r10, r11}\n"                                                                                \
        "smuad r4, r3, r12\n smuad r5, r8, r12\n smuad r6, r10, r12\n smuad r7, r11, r12\n"                            \
        EK_DOTS_PAIR("lr")                                                                                             \
        ".if .Lmore >= 16\n"                                                                                           \
            "push {r2}\n movw r2, #.Lmore / 8\n"                                                                       \
            "2:\n .rept 8\n" EK_DOTS_NEXT(weights) ".endr\n subs r2, #1\n bne 2b\n"                                    \
            "pop {r2}\n"                                                                                               \
            ".set .Lmore, .Lmore & 7\n"                                                                                \
        ".endif\n"                                                                                                     \
        ".rept .Lmore\n" EK_DOTS_NEXT(weights) ".endr\n"                                                               \
        "stm r2!, {r4-r7}\n ldrd r0, r3, [sp]\n cmp r2, r3\n blo 1b\n"                                                 \
        "pop {r0, r3-r8, r10, r11, pc}")
/* clang-format on */

/* clang-format off */
#define EK_DOTS_S8(name, depth) EK_DOTS(name, #depth, "ldr lr, [r1], #4\n sxtb16 r12, lr\n sxtb16 lr, lr, ror #8\n")
#define EK_DOTS_S16 EK_DOTS_S8
#define EK_DOTS_PAIRED(name, depth) EK_DOTS(name, #depth, "ldm r1!, {r12, lr}\n")
/* clang-format on */

#else

/* The im2col is int16, one row after another. */
#define EK_IM2COL_AT(row, k, depth, size) (((row) * (depth) + (k)) * 2)

#if EK_WEBASSEMBLY
/* Two channels at a time, as with Helium. The weights and the sums have room for an even number. */
#define EK_DOTS(name, depth, weight)                                                                                   \
    EK_FUNCTION void name(const void *im2col, const void *weights, ek_s32 *sums, const ek_s32 *end)                    \
    {                                                                                                                  \
        for (const weight *w = (const weight *)weights; sums < end; w += 2 * depth, sums += 8) {                       \
            ek_wasm_dots((const int8_t *)im2col, (const int8_t *)w, sums, depth, sizeof(weight));                      \
        }                                                                                                              \
    }
#else
#define EK_DOTS(name, depth, weight)                                                                                   \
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

#define EK_DOTS_S8(name, depth) EK_DOTS(name, depth, int8_t)
#define EK_DOTS_S16 EK_DOTS_S8
#define EK_DOTS_PAIRED(name, depth) EK_DOTS(name, depth, ek_s16)

#endif

#endif
