/* The square root in float32. */
#ifndef EK_SQRT_F32_H
#define EK_SQRT_F32_H

#include <math.h>

#include "parts/unary_f32.h"

EK_UNARY_F32(ek_sqrt_f32, sqrtf(x))

#endif
