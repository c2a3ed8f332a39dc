/* The logistic function in int16. */
#ifndef EK_LOGISTIC_S16_H
#define EK_LOGISTIC_S16_H

#include "parts/sigmoid.h"

EK_FUNCTION void ek_logistic_s16(const ek_sigmoid_layer *layer, const void *input, void *output)
{
    ek_sigmoid_line(layer, input, output, 0, 0);
}

#endif
