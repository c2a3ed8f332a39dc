/* Convolutions and dense layers in int8, one output position at a time. */
#ifndef EK_CONV_ROWS_S8_H
#define EK_CONV_ROWS_S8_H

#include "parts/conv_rows.h"

EK_ROWS_KERNEL(ek_conv_rows_s8, 1, EK_ROWS_WHOLE)

#endif
