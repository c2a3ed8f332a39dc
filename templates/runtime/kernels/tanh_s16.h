/* The hyperbolic tangent in int16. */
#ifndef EK_TANH_S16_H
#define EK_TANH_S16_H

#include "parts/sigmoid.h"

EK_FUNCTION void ek_tanh_s16(const ek_sigmoid_layer *layer, const void *input, void *output)
{
    ek_sigmoid_line(layer, input, output, 1, 0);
}

#endif
