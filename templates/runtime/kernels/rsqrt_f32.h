/* The inverse square root in float32. */
#ifndef EK_RSQRT_F32_H
#define EK_RSQRT_F32_H

#include <math.h>

#include "parts/unary_f32.h"

EK_UNARY_F32(ek_rsqrt_f32, 1 / sqrtf(x))

#endif
