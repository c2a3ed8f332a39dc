/* Convolutions and dense layers in int16 whose sums may pass 32 bits. */
#ifndef EK_CONV_ROWS_SUM64_H
#define EK_CONV_ROWS_SUM64_H

#include "parts/conv_rows.h"

EK_ROWS_KERNEL(ek_conv_rows_sum64, 2, EK_ROWS_SUM64)

#endif
