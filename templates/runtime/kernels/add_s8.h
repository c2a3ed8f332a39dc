/* ADD and SUB in int8. */
#ifndef EK_ADD_S8_H
#define EK_ADD_S8_H

#include "parts/add.h"

EK_BINARY_KERNEL(ek_add_s8, ek_add_layer, ek_add_line, 1)

#endif
