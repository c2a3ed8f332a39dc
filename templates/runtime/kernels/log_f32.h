/* The natural logarithm in float32. */
#ifndef EK_LOG_F32_H
#define EK_LOG_F32_H

#include <math.h>

#include "parts/unary_f32.h"

EK_UNARY_F32(ek_log_f32, logf(x))

#endif
