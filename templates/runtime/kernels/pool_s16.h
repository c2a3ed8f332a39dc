/* Pooling and reductions in int16. */
#ifndef EK_POOL_S16_H
#define EK_POOL_S16_H

#include "parts/pool.h"

/* Pools or reduces a tensor of int16.

   layer   the layer's record
   input   the contiguous input
   output  the contiguous output, which must not overlap the input */
EK_FUNCTION void ek_pool_s16(const ek_pool_layer *layer, const void *input, void *output)
{
    ek_pool(layer, input, output, 2);
}

#endif
