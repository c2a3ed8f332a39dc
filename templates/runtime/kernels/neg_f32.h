/* Negation in float32. */
#ifndef EK_NEG_F32_H
#define EK_NEG_F32_H

#include "parts/unary_f32.h"

EK_UNARY_F32(ek_neg_f32, -x)

#endif
