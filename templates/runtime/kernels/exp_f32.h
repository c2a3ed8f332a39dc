/* The exponential in float32. */
#ifndef EK_EXP_F32_H
#define EK_EXP_F32_H

#include <math.h>

#include "parts/unary_f32.h"

EK_UNARY_F32(ek_exp_f32, expf(x))

#endif
