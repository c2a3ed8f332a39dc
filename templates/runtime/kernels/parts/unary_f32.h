/* Functions of one float32, over contiguous elements. The output may be the input. */
#ifndef EK_PARTS_UNARY_F32_H
#define EK_PARTS_UNARY_F32_H

#include "arithmetic.h"

/* Only the leaky ReLU uses `alpha`. */
#define EK_UNARY_F32(name, formula)                                                                                    \
    EK_FUNCTION void name(float alpha, int32_t count, const void *input, void *output)                                 \
    {                                                                                                                  \
        (void)alpha;                                                                                                   \
        for (int32_t i = 0; i < count; i++) {                                                                          \
            const float x = ((const ek_f32 *)input)[i];                                                                \
            ((ek_f32 *)output)[i] = formula;                                                                           \
        }                                                                                                              \
    }

#endif
