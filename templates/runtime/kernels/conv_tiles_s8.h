/* Convolutions and dense layers in int8, four output positions at a time. */
#ifndef EK_CONV_TILES_S8_H
#define EK_CONV_TILES_S8_H

#include "parts/conv_tiles.h"

/* Computes a convolution or a dense layer in int8.

   layer    the layer's record
   first    the input
   second   the other side of a concatenation, or else the input again
   output   the first element of the output
   scratch  working memory, aligned to 16 bytes */
EK_FUNCTION void ek_conv_tiles_s8(const ek_tiles_layer *layer, const void *first, const void *second, void *output,
                                  void *scratch)
{
    ek_conv_tiles(layer, first, second, output, scratch, 1);
}

#endif
