/* Products of two int8 activation matrices, one output at a time. */
#ifndef EK_MATMUL_S8_H
#define EK_MATMUL_S8_H

#include "parts/matmul.h"

/* Multiplies batches of int8 matrices.

   layer   the layer's record
   left    the left matrices, as [batch][row][depth]
   right   the right matrices, as [batch][column][depth]
   output  the first element of the output */
EK_FUNCTION void ek_matmul_s8(const ek_matmul_layer *layer, const void *left, const void *right, void *output)
{
    ek_matmul(layer, left, right, output, 1);
}

#endif
