/* The square in float32. */
#ifndef EK_SQUARE_F32_H
#define EK_SQUARE_F32_H

#include "parts/unary_f32.h"

EK_UNARY_F32(ek_square_f32, x *x)

#endif
