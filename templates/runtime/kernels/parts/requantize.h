/* From sums to outputs: bias, scale, zero point, clamp, and for int8 a table. requantize_row.h does this for a row of
   neighbouring channels, and requantize_tile.h for four rows. */
#ifndef EK_PARTS_REQUANTIZE_H
#define EK_PARTS_REQUANTIZE_H

#include "arithmetic.h"

/* A layer is plain when every sum with its bias fits 31 bits (32 if wide) and every shift is from -22 to -1. */
typedef struct {
    const int32_t *channels;       /* for rows: four biases, four multipliers, four shifts, and so on */
    const int8_t *table;           /* maps the output plus 128 to the final output, or null */
    int16_t zero_point, low, high; /* int8 is only saturated: its clamp is part of the table */
    uint8_t rounds_once;                  /* rounds like a 64-bit accumulator */
    uint8_t in_fast_range;
} ek_requantization;

/* The entry for 0 of a table of int8. The empty statement stops gcc from adding the 128 anew for every look-up. */
EK_INLINE const int8_t *ek_middle(const int8_t *table)
{
    table += 128;
#if EK_DSP
    __asm__("" : "+r"(table));
#endif
    return table;
}

/* One output of a plain layer. The variant of int8 is whether it has a table; of int16, whether it is wide. */
EK_INLINE int32_t ek_requantize_one(const ek_requantization *f, int32_t x, ek_factor factor, int size, int variant)
{
    const int32_t bits = -factor.shift;
    if (size == 1) {
        x = ek_saturate_s8(ek_scale_fast(x, factor.multiplier, bits, ek_fast_offset(f->zero_point, bits)));
        return variant ? ek_middle(f->table)[x] : x;
    }
    if (variant) x = (((int32_t)((int64_t)x * factor.multiplier >> 31) >> (bits - 1)) + 1) >> 1;
    else x = ek_scale_fast(x, factor.multiplier, bits, ek_fast_offset(0, bits));
    return ek_clamp(x, f->low, f->high);
}

#if EK_HELIUM

/* ek_requantize_one from q0 to q1. `loop` wraps the steps, given the store's width and advance and the steps' operands. */
#define EK_CLAMPED(to) "vmax.s32 q0, q0, %q[low]\n vmin.s32 " to ", q0, %q[high]\n"
#define EK_REQUANTIZE_VECTOR(loop, multiplier, shift, size, variant)                                                       \
    const int32x4_t low = vdupq_n_s32(f->low), high = vdupq_n_s32(f->high), zero = vdupq_n_s32(f->zero_point);         \
    if (size == 2 && variant) {                                                                                        \
        loop("vqdmulh.s32 q0, q0, " multiplier "\n vrshl.s32 q0, " shift "\n" EK_CLAMPED("q1"), "h", "8",              \
             [low] "w"(low), [high] "w"(high));                                                                        \
    } else if (size == 2) {                                                                                            \
        loop(EK_SCALE("q0", multiplier, "%[one]", shift) EK_CLAMPED("q1"), "h", "8",                                   \
             [low] "w"(low), [high] "w"(high), [one] "r"(1));                                                          \
    } else if (variant) {                                                                                              \
        loop(EK_SCALE("q0", multiplier, "%[one]", shift) "vadd.i32 q0, q0, %q[zero]\n" EK_CLAMPED("q0")                \
             "vldrb.u32 q1, [%[table], q0]\n", "b", "4",                                                               \
             [low] "w"(low), [high] "w"(high), [one] "r"(1), [zero] "w"(zero), [table] "r"(f->table + 128));           \
    } else {                                                                                                           \
        loop(EK_SCALE("q0", multiplier, "%[one]", shift) "vadd.i32 q0, q0, %q[zero]\n" EK_CLAMPED("q1"), "b", "4",     \
             [low] "w"(low), [high] "w"(high), [one] "r"(1), [zero] "w"(zero));                                        \
    }

#endif

#endif
