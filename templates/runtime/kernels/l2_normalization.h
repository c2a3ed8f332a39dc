/* L2_NORMALIZATION: each row divided by its length. The output may be the input. */
#ifndef EK_L2_NORMALIZATION_H
#define EK_L2_NORMALIZATION_H

#include <math.h>

#include "parts/inverse.h"

/* One row of `count` floats. */
EK_INLINE void ek_l2_row_f32(const ek_f32 *x, ek_f32 *y, int32_t count)
{
    float sum = 0;
    for (int32_t i = 0; i < count; i++) {
        sum += x[i] * x[i];
    }
    const float length = sum > 1e-12f ? sqrtf(sum) : 1e-6f;
    for (int32_t i = 0; i < count; i++) {
        y[i] = x[i] / length;
    }
}

/* One row of `count` int8 with this zero point. The output has a scale of 1/128 and no zero point. */
EK_INLINE void ek_l2_row_s8(const int8_t *x, int8_t *y, int32_t count, int32_t zero_point)
{
    int32_t sum = 0;
    for (int32_t i = 0; i < count; i++) {
        sum += (x[i] - zero_point) * (x[i] - zero_point);
    }
    ek_factor factor = ek_inverse_root(sum);
    factor.shift += 7;
    for (int32_t i = 0; i < count; i++) {
        y[i] = (int8_t)ek_saturate_s8(ek_scale(x[i] - zero_point, factor));
    }
}

/* `rows` contiguous rows of `count` elements, which have `size` bytes: 1 for int8, 4 for float32. */
EK_FUNCTION void ek_l2_normalization(int32_t size, int32_t zero_point, int32_t rows, int32_t count, const void *input,
                                     void *output)
{
    for (int32_t at = 0; at < rows * count; at += count) {
        if (size == 4) {
            ek_l2_row_f32((const ek_f32 *)input + at, (ek_f32 *)output + at, count);
        } else {
            ek_l2_row_s8((const int8_t *)input + at, (int8_t *)output + at, count, zero_point);
        }
    }
}

#endif
