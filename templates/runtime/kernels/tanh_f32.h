/* The hyperbolic tangent in float32. */
#ifndef EK_TANH_F32_H
#define EK_TANH_F32_H

#include <math.h>

#include "parts/unary_f32.h"

/* parts/unary_f32.h describes the parameters. */
EK_UNARY_F32(ek_tanh_f32, tanhf(x))

#endif
