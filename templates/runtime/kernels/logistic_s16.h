/* The logistic function in int16. */
#ifndef EK_LOGISTIC_S16_H
#define EK_LOGISTIC_S16_H

#include "parts/sigmoid.h"

/* Computes the logistic function for each element.

   layer   the layer's record
   input   the contiguous input
   output  the contiguous output, which may be the input */
EK_FUNCTION void ek_logistic_s16(const ek_sigmoid_layer *layer, const void *input, void *output)
{
    ek_sigmoid_line(layer, input, output, 0, 0);
}

#endif
