/* Pooling and reductions in int8. */
#ifndef EK_POOL_S8_H
#define EK_POOL_S8_H

#include "parts/pool.h"

/* Pools or reduces a tensor of int8.

   layer   the layer's record
   input   the contiguous input
   output  the contiguous output, which must not overlap the input */
EK_FUNCTION void ek_pool_s8(const ek_pool_layer *layer, const void *input, void *output)
{
    ek_pool(layer, input, output, 1);
}

#endif
