/* Hard swish in float32. */
#ifndef EK_HARD_SWISH_F32_H
#define EK_HARD_SWISH_F32_H

#include "parts/unary_f32.h"

/* parts/unary_f32.h describes the parameters. */
EK_UNARY_F32(ek_hard_swish_f32, x *ek_clamp_f32(x + 3, 0, 6) / 6)

#endif
