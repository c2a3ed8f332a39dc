/* Convolutions and dense layers in int16, one output position at a time. */
#ifndef EK_CONV_ROWS_S16_H
#define EK_CONV_ROWS_S16_H

#include "parts/conv_rows.h"

/* Computes a convolution or a dense layer in int16.

   layer    the layer's record
   first    the input
   second   the other side of a concatenation, or else the input again
   output   the first element of the output
   scratch  working memory, aligned to 16 bytes */
EK_ROWS_KERNEL(ek_conv_rows_s16, 2, 0)

#endif
