/* Convolutions and dense layers in int16, one output position at a time. */
#ifndef EK_CONV_ROWS_S16_H
#define EK_CONV_ROWS_S16_H

#include "parts/conv_rows.h"

EK_ROWS_KERNEL(ek_conv_rows_s16, 2, EK_ROWS_WHOLE)

#endif
