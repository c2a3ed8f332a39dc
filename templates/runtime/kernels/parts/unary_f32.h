/* Functions of one float32, over contiguous elements. The output may be the input. */
#ifndef EK_PARTS_UNARY_F32_H
#define EK_PARTS_UNARY_F32_H

#include "arithmetic.h"

/* Defines a kernel that computes `formula` for each element `x`. The kernel takes these parameters:

   alpha   the slope below zero, which only the leaky ReLU uses
   count   the number of elements
   input   the contiguous input
   output  the contiguous output, which may be the input */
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
