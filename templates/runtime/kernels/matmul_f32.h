/* Products of two float32 activation matrices, one output at a time. */
#ifndef EK_MATMUL_F32_H
#define EK_MATMUL_F32_H

#include "parts/matmul.h"

EK_FUNCTION void ek_matmul_f32(const ek_matmul_layer *layer, const void *left, const void *right, void *output)
{
    ek_matmul(layer, left, right, output, 4);
}

#endif
