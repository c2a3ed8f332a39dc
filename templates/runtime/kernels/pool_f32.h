/* Pooling and reductions in float32. */
#ifndef EK_POOL_F32_H
#define EK_POOL_F32_H

#include "parts/pool.h"

EK_FUNCTION void ek_pool_f32(const ek_pool_layer *layer, const void *input, void *output)
{
    ek_pool(layer, input, output, 4);
}

#endif
