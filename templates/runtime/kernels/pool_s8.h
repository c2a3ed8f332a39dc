/* Pooling and reductions in int8. */
#ifndef EK_POOL_S8_H
#define EK_POOL_S8_H

#include "parts/pool.h"

EK_FUNCTION void ek_pool_s8(const ek_pool_layer *layer, const void *input, void *output)
{
    ek_pool(layer, input, output, 1);
}

#endif
