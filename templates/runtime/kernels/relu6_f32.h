/* ReLU6 in float32. */
#ifndef EK_RELU6_F32_H
#define EK_RELU6_F32_H

#include "parts/unary_f32.h"

/* parts/unary_f32.h describes the parameters. */
EK_UNARY_F32(ek_relu6_f32, ek_clamp_f32(x, 0, 6))

#endif
