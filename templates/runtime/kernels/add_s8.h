/* ADD and SUB in int8. */
#ifndef EK_ADD_S8_H
#define EK_ADD_S8_H

#include "parts/add.h"

/* Adds or subtracts two int8 tensors.

   layer  the layer's record
   a, b   the first element of each input
   out    the first element of the output, which may be either input */
EK_BINARY_KERNEL(ek_add_s8, ek_add_layer, ek_add_line, 1)

#endif
