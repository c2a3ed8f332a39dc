/* The logistic function in float32. */
#ifndef EK_LOGISTIC_F32_H
#define EK_LOGISTIC_F32_H

#include "parts/exponential_f32.h"

/* parts/unary_f32.h describes the parameters. */
EK_UNARY_VECTORS(ek_logistic_f32, ek_over_one_plus_exponential(ek_splat(1.0f), ek_mul_n(x, -1.0f)))

#endif
