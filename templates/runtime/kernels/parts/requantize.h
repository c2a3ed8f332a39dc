/* Requantization turns accumulators into outputs: add the bias, scale, add the zero point, clamp, and for int8 look up
   a table. requantize_row.h does that for the channels of one row, and requantize_tile.h for four rows. */
#ifndef EK_PARTS_REQUANTIZE_H
#define EK_PARTS_REQUANTIZE_H

#include "arithmetic.h"

/* A layer is in the fast range if every shift is from -22 to -1, and every accumulator with its bias fits 31 bits.
   It may fill 32 bits if the layer rounds once. */
typedef struct {
    const int32_t *channels; /* each channel's bias, multiplier and shift, in the order that the kernel takes */
    const int8_t *table;     /* maps the output plus 128 to the final output, or is null */
    int16_t zero_point;      /* of the output */
    int16_t low;             /* the least output. A narrower clamp of int8 is part of the table */
    int16_t high;            /* the greatest output */
    uint8_t rounds_once;     /* whether it rounds as TFLite Micro does with a 64-bit accumulator */
    uint8_t in_fast_range;   /* see above */
} ek_requantization;

/* Gives the entry for 0 of an int8 table. */
EK_INLINE const int8_t *ek_middle(const int8_t *table)
{
    return table + 128;
}

/* Requantizes one accumulator, with its bias, of a layer in the fast range.
   For int8, `variant` says whether there is a table. For int16, it says whether the layer rounds once. */
EK_INLINE int32_t ek_requantize_one(const ek_requantization *f, int32_t x, ek_factor factor, int size, int variant)
{
    const int32_t bits = -factor.shift;
    if (size == 1) {
        x = ek_saturate_s8(ek_scale_fast(x, factor.multiplier, bits, ek_fast_offset(f->zero_point, bits)));
        return variant ? ek_middle(f->table)[x] : x;
    }
    if (variant) {
        x = (((int32_t)((int64_t)x * factor.multiplier >> 31) >> (bits - 1)) + 1) >> 1;
    } else {
        x = ek_scale_fast(x, factor.multiplier, bits, ek_fast_offset(0, bits));
    }
    return ek_clamp(x, f->low, f->high);
}

#endif
