/* Depthwise convolution in int8. */
#ifndef EK_DEPTHWISE_S8_H
#define EK_DEPTHWISE_S8_H

#include "parts/depthwise.h"

/* Computes a depthwise convolution in int8.

   layer    the layer's record
   input    the first tap of the first window
   output   the first element of the output
   scratch  room for the accumulators of one block of channels */
EK_FUNCTION void ek_depthwise_s8(const ek_depthwise_layer *layer, const void *input, void *output, void *scratch)
{
    ek_depthwise(layer, input, output, scratch, 1);
}

#endif
