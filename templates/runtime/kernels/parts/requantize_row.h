/* Requantizes the accumulators of one row. The parameters are four biases, four multipliers, four shifts, and so on. */
#ifndef EK_PARTS_REQUANTIZE_ROW_H
#define EK_PARTS_REQUANTIZE_ROW_H

#include "requantize.h"

/* Requantizes one accumulator of any layer. `channels` is where its row's parameters start. */
EK_FUNCTION int32_t ek_requantize_any(const ek_requantization *f, const int32_t *channels, int32_t channel, int64_t sum)
{
    const int32_t *own = channels + channel / 4 * 12 + channel % 4;
    const ek_factor factor = {own[4], own[8]};
    int32_t x;
    if (f->rounds_once) {
        /* A bias past 32 bits keeps its upper part in the low half of the multiplier, which is free. */
        x = ek_scale_rounding_once(sum + own[0] + (int16_t)factor.multiplier * ((int64_t)1 << 32), factor);
    } else {
        x = ek_scale((int32_t)(sum + own[0]), factor);
    }
    x = ek_clamp(ek_wrapping_add(x, f->zero_point), f->low, f->high);
    return f->table ? f->table[x + 128] : x;
}

EK_INLINE void ek_requantize_row(const ek_requantization *f, const int32_t *channels, const ek_s32 *sums, int8_t *out,
                                 int32_t count, int size)
{
    const int variant = size == 1 ? f->table != NULL : f->rounds_once;
    if (!f->in_fast_range) {
        for (int32_t c = 0; c < count; c++) {
            ek_put(out, c, size, ek_requantize_any(f, channels, c, sums[c]));
        }
        return;
    }
    const ek_requantization own = *f;
    for (int32_t c = 0; c < count; c++) {
        const int32_t *channel = channels + (c & ~3) * 2 + c;
        const ek_factor factor = {channel[4], channel[8]};
        ek_put(out, c, size, ek_requantize_one(&own, sums[c] + channel[0], factor, size, variant));
    }
}

#endif
