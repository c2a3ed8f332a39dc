/* SiLU in int16. */
#ifndef EK_SILU_S16_H
#define EK_SILU_S16_H

#include "parts/sigmoid.h"

/* Computes x * logistic(x) for each element.

   layer   the layer's record
   input   the contiguous input
   output  the contiguous output, which may be the input */
EK_FUNCTION void ek_silu_s16(const ek_sigmoid_layer *layer, const void *input, void *output)
{
    ek_sigmoid_line(layer, input, output, 0, 1);
}

#endif
