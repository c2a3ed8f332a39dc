/* Depthwise convolution in int16. */
#ifndef EK_DEPTHWISE_S16_H
#define EK_DEPTHWISE_S16_H

#include "parts/depthwise.h"

EK_FUNCTION void ek_depthwise_s16(const ek_depthwise_layer *layer, const void *input, void *output, void *scratch)
{
    ek_depthwise(layer, input, output, scratch, 2);
}

#endif
