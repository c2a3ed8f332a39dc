/* The absolute value in float32. */
#ifndef EK_ABS_F32_H
#define EK_ABS_F32_H

#include "parts/unary_f32.h"

EK_UNARY_F32(ek_abs_f32, x < 0 ? -x : x)

#endif
