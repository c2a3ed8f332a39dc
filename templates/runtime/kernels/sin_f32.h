/* The sine in float32. */
#ifndef EK_SIN_F32_H
#define EK_SIN_F32_H

#include <math.h>

#include "parts/unary_f32.h"

EK_UNARY_F32(ek_sin_f32, sinf(x))

#endif
