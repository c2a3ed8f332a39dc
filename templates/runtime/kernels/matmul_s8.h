/* Products of two int8 activation matrices, one output at a time. */
#ifndef EK_MATMUL_S8_H
#define EK_MATMUL_S8_H

#include "parts/matmul.h"

EK_FUNCTION void ek_matmul_s8(const ek_matmul_layer *layer, const void *left, const void *right, void *output)
{
    ek_matmul(layer, left, right, output, 1);
}

#endif
