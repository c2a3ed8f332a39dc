/* Requantizes the accumulators of a tile, for a layer in the fast range. The compiler picks the function.

   The strided functions take a bias, a multiplier and a shift for each channel, and write with any steps.
   The packed ones write channels that make whole, aligned words. They shift by multiplying, and take:
     int8    bias, multiplier, 2^(31 + shift) + 1. docs/compiler.md explains why that rounds as TFLite Micro does.
     int16   bias, multiplier * 2^shift, for a layer that rounds once and whose multipliers lose no bit that way. */
#ifndef EK_PARTS_REQUANTIZE_TILE_H
#define EK_PARTS_REQUANTIZE_TILE_H

#include "requantize.h"
#include "webassembly.h"

/* Where the outputs of a tile go. A tile of fewer than four rows repeats its last row. */
typedef struct {
    int32_t rows[4];      /* the offset of each row, in bytes */
    int32_t channels;     /* the outputs of a row */
    int32_t channel_step; /* the bytes from one channel to the next */
} ek_tile;

/* Requantizes one tile.

   f     the layer's requantization
   tile  where the outputs go
   sums  the accumulators, as [channel][row]
   out   the first output */
typedef void ek_tile_requantizer(const ek_requantization *f, const ek_tile *tile, const ek_s32 *sums, int8_t *out);

/* Gives `tile` if four rows are left. Otherwise it writes a tile of the remaining rows to `shorter`, and gives that. */
EK_INLINE const ek_tile *ek_tile_of(const ek_tile *tile, int32_t rows, ek_tile *shorter)
{
    if (EK_LIKELY(rows >= 4)) {
        return tile;
    }
    *shorter = *tile;
    shorter->rows[1] = tile->rows[rows > 1];
    shorter->rows[2] = tile->rows[rows - 1];
    shorter->rows[3] = tile->rows[rows - 1];
    return shorter;
}

EK_INLINE void ek_requantize_strided(const ek_requantization *requantization, const ek_tile *tile, const ek_s32 *sums,
                                     int8_t *out, int size, int variant)
{
    const ek_requantization f = *requantization;
    const ek_tile t = *tile;
    const int32_t *channel = f.channels;
    const int32_t *const end = channel + 3 * t.channels;
    for (int32_t at = 0; channel < end; channel += 3, sums += 4, at += t.channel_step) {
        const int32_t bias = channel[0];
        const ek_factor factor = {channel[1], channel[2]};
        ek_put(out + at, 0, size, ek_requantize_one(&f, sums[0] + bias, factor, size, variant));
        ek_put(out + at + t.rows[1], 0, size, ek_requantize_one(&f, sums[1] + bias, factor, size, variant));
        ek_put(out + at + t.rows[2], 0, size, ek_requantize_one(&f, sums[2] + bias, factor, size, variant));
        ek_put(out + at + t.rows[3], 0, size, ek_requantize_one(&f, sums[3] + bias, factor, size, variant));
    }
}

EK_INLINE int32_t ek_packed_one(const ek_requantization *f, int32_t sum, const int32_t channel[3], int size,
                                int variant)
{
    if (size == 2) {
        const int32_t x = ek_high_mul_add(sum + channel[0], 2 * channel[1], 0);
        return variant ? ek_clamp(x, f->low, f->high) : ek_saturate_s16(x);
    }
    const int32_t scaled = ek_doubling_high_mul_add(sum + channel[0], channel[1], 0);
    const int32_t x = ek_saturate_s8(ek_high_mul_add(scaled, 2 * channel[2], f->zero_point));
    return variant ? ek_middle(f->table)[x] : x;
}

EK_INLINE void ek_requantize_packed(const ek_requantization *requantization, const ek_tile *tile, const ek_s32 *sums,
                                    int8_t *out, int size, int variant)
{
    const ek_requantization f = *requantization;
    const ek_tile t = *tile;
    const ek_s32 *const end = sums + 4 * t.channels;
#if EK_WEBASSEMBLY
#pragma clang loop unroll_count(4)
#endif
    for (const int32_t *channel = f.channels; sums < end; channel += 4 - size, sums += 4, out += size) {
        const int32_t own[3] = {channel[0], channel[1], size == 1 ? channel[2] : 0};
#if EK_WEBASSEMBLY
        if (size == 1) {
            const int32_t four = wasm_i32x4_extract_lane(ek_wasm_packed_s8(sums, own, f.zero_point), 0);
            for (int row = 0; row < 4; row++) {
                const int8_t x = (int8_t)(four >> 8 * row);
                out[t.rows[row]] = variant ? ek_middle(f.table)[x] : x;
            }
            continue;
        }
#endif
        ek_put(out, 0, size, ek_packed_one(&f, sums[0], own, size, variant));
        ek_put(out + t.rows[1], 0, size, ek_packed_one(&f, sums[1], own, size, variant));
        ek_put(out + t.rows[2], 0, size, ek_packed_one(&f, sums[2], own, size, variant));
        ek_put(out + t.rows[3], 0, size, ek_packed_one(&f, sums[3], own, size, variant));
    }
}

#define EK_TILE_REQUANTIZER(name, body, size, variant)                                                                 \
    EK_FUNCTION void name(const ek_requantization *f, const ek_tile *tile, const ek_s32 *sums, int8_t *out)            \
    {                                                                                                                  \
        body(f, tile, sums, out, size, variant);                                                                       \
    }

#endif
