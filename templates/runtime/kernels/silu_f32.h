/* SiLU in float32. */
#ifndef EK_SILU_F32_H
#define EK_SILU_F32_H

#include "parts/exponential_f32.h"

/* parts/unary_f32.h describes the parameters. */
EK_UNARY_VECTORS(ek_silu_f32, ek_over_one_plus_exponential(x, ek_mul_n(x, -1.0f)))

#endif
