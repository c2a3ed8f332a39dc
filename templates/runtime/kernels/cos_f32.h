/* The cosine in float32. */
#ifndef EK_COS_F32_H
#define EK_COS_F32_H

#include <math.h>

#include "parts/unary_f32.h"

EK_UNARY_F32(ek_cos_f32, cosf(x))

#endif
