/* The exponential linear unit in float32. */
#ifndef EK_ELU_F32_H
#define EK_ELU_F32_H

#include <math.h>

#include "parts/unary_f32.h"

EK_UNARY_F32(ek_elu_f32, x < 0 ? expm1f(x) : x)

#endif
