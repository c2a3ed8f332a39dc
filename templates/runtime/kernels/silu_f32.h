/* SiLU in float32. */
#ifndef EK_SILU_F32_H
#define EK_SILU_F32_H

#include <math.h>

#include "parts/unary_f32.h"

/* parts/unary_f32.h describes the parameters. */
EK_UNARY_F32(ek_silu_f32, x / (1 + expf(-ek_clamp_f32(x, -80, 80))))

#endif
