/* The hyperbolic tangent in int16. */
#ifndef EK_TANH_S16_H
#define EK_TANH_S16_H

#include "parts/sigmoid.h"

/* Computes the hyperbolic tangent for each element.

   layer   the layer's record
   input   the contiguous input
   output  the contiguous output, which may be the input */
EK_FUNCTION void ek_tanh_s16(const ek_sigmoid_layer *layer, const void *input, void *output)
{
    ek_sigmoid_line(layer, input, output, 1, 0);
}

#endif
