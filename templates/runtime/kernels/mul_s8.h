/* MUL in int8. */
#ifndef EK_MUL_S8_H
#define EK_MUL_S8_H

#include "parts/mul.h"

/* Multiplies two int8 tensors, element by element.

   layer  the layer's record
   a, b   the first element of each input
   out    the first element of the output, which may be either input */
EK_BINARY_KERNEL(ek_mul_s8, ek_mul_layer, ek_mul_line, 1)

#endif
