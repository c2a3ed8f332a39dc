/* MUL in int16. */
#ifndef EK_MUL_S16_H
#define EK_MUL_S16_H

#include "parts/mul.h"

EK_BINARY_KERNEL(ek_mul_s16, ek_mul_layer, ek_mul_line, 2)

#endif
