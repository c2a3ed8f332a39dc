/* Convolutions and dense layers in int16 whose sums may pass 32 bits. */
#ifndef EK_CONV_ROWS_SUM64_H
#define EK_CONV_ROWS_SUM64_H

#include "parts/conv_rows.h"

/* Computes a convolution or a dense layer in int16, with accumulators of 64 bits.

   layer    the layer's record
   first    the input
   second   the other side of a concatenation, or else the input again
   output   the first element of the output
   scratch  working memory, aligned to 16 bytes */
EK_ROWS_KERNEL(ek_conv_rows_sum64, 2, 1)

#endif
