/* Softmax over contiguous rows of float32. The output may be the input. */
#ifndef EK_SOFTMAX_F32_H
#define EK_SOFTMAX_F32_H

#include <math.h>

#include "parts/arithmetic.h"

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
        float sum = 0;
        for (int32_t i = 1; i < count; i++) {
            largest = x[i] > largest ? x[i] : largest;
        }
        for (int32_t i = 0; i < count; i++) {
            y[i] = expf((x[i] - largest) * beta);
            sum += y[i];
        }
        for (int32_t i = 0; i < count; i++) {
            y[i] /= sum;
        }
    }
}

#endif
