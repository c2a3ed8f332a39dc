/* ARG_MAX: where in each row its largest value first stands. */
#ifndef EK_ARG_MAX_H
#define EK_ARG_MAX_H

#include "parts/arithmetic.h"

/* Reads `rows` contiguous rows of `count` elements, which have `size` bytes: 1 for int8, 4 for float32.
   Writes one int32 for each row. */
EK_FUNCTION void ek_arg_max(int32_t size, int32_t rows, int32_t count, const void *input, void *output)
{
    const ek_f32 *const reals = (const ek_f32 *)input;
    const int8_t *const bytes = (const int8_t *)input;
    for (int32_t row = 0; row < rows; row++) {
        const int32_t first = row * count;
        int32_t best = first;
        for (int32_t i = first + 1; i < first + count; i++) {
            if (size == 4 ? reals[i] > reals[best] : bytes[i] > bytes[best]) {
                best = i;
            }
        }
        ((ek_s32 *)output)[row] = best - first;
    }
}

#endif
