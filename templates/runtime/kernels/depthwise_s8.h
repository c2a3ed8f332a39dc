/* Depthwise convolution in int8. */
#ifndef EK_DEPTHWISE_S8_H
#define EK_DEPTHWISE_S8_H

#include "parts/depthwise.h"

EK_FUNCTION void ek_depthwise_s8(const ek_depthwise_layer *layer, const void *input, void *output, void *scratch)
{
    ek_depthwise(layer, input, output, scratch, 1);
}

#endif
