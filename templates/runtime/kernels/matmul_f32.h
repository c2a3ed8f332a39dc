/* Products of two float32 activation matrices, one output at a time. */
#ifndef EK_MATMUL_F32_H
#define EK_MATMUL_F32_H

#include "parts/matmul.h"

/* Multiplies batches of float32 matrices.

   layer   the layer's record
   left    the left matrices, as [batch][row][depth]
   right   the right matrices, as [batch][column][depth]
   output  the first element of the output */
EK_FUNCTION void ek_matmul_f32(const ek_matmul_layer *layer, const void *left, const void *right, void *output)
{
    ek_matmul(layer, left, right, output, 4);
}

#endif
