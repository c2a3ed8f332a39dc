/* MUL in int8. */
#ifndef EK_MUL_S8_H
#define EK_MUL_S8_H

#include "parts/mul.h"

EK_BINARY_KERNEL(ek_mul_s8, ek_mul_layer, ek_mul_line, 1)

#endif
