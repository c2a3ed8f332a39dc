/* The logistic function in float32. */
#ifndef EK_LOGISTIC_F32_H
#define EK_LOGISTIC_F32_H

#include <math.h>

#include "parts/unary_f32.h"

/* parts/unary_f32.h describes the parameters. */
EK_UNARY_F32(ek_logistic_f32, 1 / (1 + expf(-ek_clamp_f32(x, -80, 80))))

#endif
