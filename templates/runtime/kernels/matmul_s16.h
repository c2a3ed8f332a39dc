/* Products of two int16 activation matrices, one output at a time. */
#ifndef EK_MATMUL_S16_H
#define EK_MATMUL_S16_H

#include "parts/matmul.h"

/* Multiplies batches of int16 matrices.

   layer   the layer's record
   left    the left matrices, as [batch][row][depth]
   right   the right matrices, as [batch][column][depth]
   output  the first element of the output */
EK_FUNCTION void ek_matmul_s16(const ek_matmul_layer *layer, const void *left, const void *right, void *output)
{
    ek_matmul(layer, left, right, output, 2);
}

#endif
