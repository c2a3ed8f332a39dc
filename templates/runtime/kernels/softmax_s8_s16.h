/* Softmax over contiguous rows of int8, to int16 with a scale of 2^-16 and a zero point of -32768. */
#ifndef EK_SOFTMAX_S8_S16_H
#define EK_SOFTMAX_S8_S16_H

#include "parts/inverse.h"

/* exps[255 + x - largest] is the exponential, with 31 fractional bits. Each of the `rows` has `count` elements. */
EK_FUNCTION void ek_softmax_s8_s16(const int32_t *exps, int32_t rows, int32_t count, const void *input, void *output)
{
    const int8_t *x = (const int8_t *)input;
    ek_s16 *y = (ek_s16 *)output;
    for (int32_t row = 0; row < rows; row++) {
        int32_t largest = INT8_MIN;
        for (int32_t i = 0; i < count; i++) {
            largest = ek_max(largest, x[i]);
        }
        int32_t sum = 0; /* with 19 fractional bits */
        for (int32_t i = 0; i < count; i++) {
            sum += ek_round_shift(exps[255 + x[i] - largest], 12);
        }
        ek_factor factor = ek_inverse(sum);
        factor.shift += 19 + 16 - 31;
        for (int32_t i = 0; i < count; i++) {
            y[i] = (int16_t)ek_saturate_s16(ek_scale(exps[255 + x[i] - largest], factor) + INT16_MIN);
        }
        x += count;
        y += count;
    }
}

#endif
