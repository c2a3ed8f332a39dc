/* Softmax over contiguous rows of float32. The output may be the input. */
#ifndef EK_SOFTMAX_F32_H
#define EK_SOFTMAX_F32_H

#include "parts/exponential_f32.h"

/* Computes the softmax of each row.

   beta    multiplies the inputs
   rows    the number of rows
   count   the elements of a row
   input   the contiguous input
   output  the contiguous output, which may be the input */
EK_FUNCTION void ek_softmax_f32(float beta, int32_t rows, int32_t count, const void *input, void *output)
{
    const ek_f32 *x = (const ek_f32 *)input;
    ek_f32 *y = (ek_f32 *)output;
    for (; rows > 0; rows--, x += count, y += count) {
        float largest = x[0];
        for (int32_t i = 1; i < count; i++) {
            largest = ek_larger(x[i], largest);
        }
        for (int32_t i = 0; i < count; i += EK_LANES) {
            const ek_vf difference = ek_add_n(ek_load(x + i, count - i), -largest);
            ek_store(y + i, ek_exponential(ek_mul_n(difference, beta)), count - i);
        }
        const float reciprocal = 1 / ek_sum(y, count);
        for (int32_t i = 0; i < count; i += EK_LANES) {
            ek_store(y + i, ek_mul_n(ek_load(y + i, count - i), reciprocal), count - i);
        }
    }
}

#endif
