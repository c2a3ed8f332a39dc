/* ReLU in float32. */
#ifndef EK_RELU_F32_H
#define EK_RELU_F32_H

#include "parts/unary_f32.h"

/* parts/unary_f32.h describes the parameters. */
EK_UNARY_F32(ek_relu_f32, x > 0 ? x : 0)

#endif
