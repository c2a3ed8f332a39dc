/* SiLU in int16. */
#ifndef EK_SILU_S16_H
#define EK_SILU_S16_H

#include "parts/sigmoid.h"

EK_FUNCTION void ek_silu_s16(const ek_sigmoid_layer *layer, const void *input, void *output)
{
    ek_sigmoid_line(layer, input, output, 0, 1);
}

#endif
