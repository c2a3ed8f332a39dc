/* ADD and SUB in int16. */
#ifndef EK_ADD_S16_H
#define EK_ADD_S16_H

#include "parts/add.h"

EK_BINARY_KERNEL(ek_add_s16, ek_add_layer, ek_add_line, 2)

#endif
