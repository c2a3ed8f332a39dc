/* Pooling and reductions in float32. */
#ifndef EK_POOL_F32_H
#define EK_POOL_F32_H

#include "parts/pool.h"

/* Pools or reduces a tensor of float32.

   layer   the layer's record
   input   the contiguous input
   output  the contiguous output, which must not overlap the input */
EK_FUNCTION void ek_pool_f32(const ek_pool_layer *layer, const void *input, void *output)
{
    ek_pool(layer, input, output, 4);
}

#endif
