/* Convolutions and dense layers in int16, one output position at a time, for the depths that suit Helium best. */
#ifndef EK_CONV_ROWS_SPLIT_H
#define EK_CONV_ROWS_SPLIT_H

#include "parts/conv_rows.h"

/* Helium loads twice as many weights at once if it need not widen them. So it splits an int16 x into two int8,
   x - 128 = 256 * high + low, and takes a bias that makes up for the 128. The depth is a multiple of 16, up to 496.
   EK_DOTS_SPLIT(name, depth) defines the ek_dots for one such row; it writes sums[channel]. */
#if EK_HELIUM

#define EK_IF_SPLIT(split, whole) (1 ? split : whole)

/* Four channels at a time. r1 walks the weights of the first two, r3 of the others, and r5 the row, whose first two
   steps stay in q4 to q7. r7 walks the sums, up to r11. */
/* clang-format off */
#define EK_SPLIT_STEP(mla, low, high, load_low, load_high)                                                             \
    load_low "vldrw.32 q2, [r1, #.Ldepth]\n" mla " r2, " low ", q2\n" load_high mla " r10, " high ", q2\n"             \
    "vldrw.32 q3, [r1], #16\n" mla " r0, " low ", q3\n" mla " r8, " high ", q3\n"                                      \
    "vldrw.32 q2, [r3, #.Ldepth]\n" mla " r6, " low ", q2\n" mla " lr, " high ", q2\n"                                 \
    "vldrw.32 q3, [r3], #16\n" mla " r4, " low ", q3\n" mla " r12, " high ", q3\n"
#define EK_DOTS_SPLIT(name, depth)                                                                                     \
    EK_DOTS_IN_ASSEMBLY(name,                                                                                          \
        ".set .Ldepth, " #depth "\n"                                                                                   \
        "push {r4-r8, r10, r11, lr}\n vpush {d8-d15}\n mov r5, r0\n mov r7, r2\n mov r11, r3\n"                        \
        "vldrw.32 q4, [r5], #16\n vldrw.32 q5, [r5], #16\n"                                                            \
        ".if .Ldepth > 16\n vldrw.32 q6, [r5], #16\n vldrw.32 q7, [r5], #16\n .endif\n"                                \
        "1: addw r3, r1, #2 * .Ldepth\n" EK_SPLIT_STEP("vmlav.s8", "q4", "q5", "", "")                                 \
        ".if .Ldepth > 16\n" EK_SPLIT_STEP("vmlava.s8", "q6", "q7", "", "") ".endif\n"                                 \
        ".if .Ldepth > 32\n .rept .Ldepth / 16 - 2\n"                                                                  \
        EK_SPLIT_STEP("vmlava.s8", "q0", "q1", "vldrw.32 q0, [r5], #16\n", "vldrw.32 q1, [r5], #16\n")                 \
        ".endr\n subw r5, r5, #2 * .Ldepth - 64\n .endif\n"                                                            \
        "add r0, r0, r8, lsl #8\n add r2, r2, r10, lsl #8\n add r4, r4, r12, lsl #8\n add r6, r6, lr, lsl #8\n"        \
        "stm r7!, {r0, r2, r4, r6}\n addw r1, r3, #.Ldepth\n cmp r7, r11\n blo 1b\n"                                   \
        "vpop {d8-d15}\n pop {r4-r8, r10, r11, pc}")
/* clang-format on */

#else

#define EK_IF_SPLIT(split, whole) (0 ? split : whole)
#define EK_DOTS_SPLIT(name, depth)                                                                                     \
    EK_FUNCTION void name(const void *x, const void *weights, ek_s32 *sums, const ek_s32 *end)                         \
    {                                                                                                                  \
        for (const int8_t *w = (const int8_t *)weights; sums < end; w += 4 * depth, sums += 4) {                       \
            ek_four_dots((const int8_t *)x, w, depth, sums, 2);                                                        \
        }                                                                                                              \
    }

#endif

/* Computes a convolution or a dense layer in int16.

   layer    the layer's record
   first    the input
   second   the other side of a concatenation, or else the input again
   output   the first element of the output
   scratch  working memory, aligned to 16 bytes */
EK_ROWS_KERNEL(ek_conv_rows_split, 2, EK_ROWS_SPLIT)

#endif
