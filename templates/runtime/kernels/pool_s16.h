/* Pooling and reductions in int16. */
#ifndef EK_POOL_S16_H
#define EK_POOL_S16_H

#include "parts/pool.h"

EK_FUNCTION void ek_pool_s16(const ek_pool_layer *layer, const void *input, void *output)
{
    ek_pool(layer, input, output, 2);
}

#endif
