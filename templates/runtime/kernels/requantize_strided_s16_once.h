/* Requantizes a tile to int16, with any steps and the rounding of a 64-bit accumulator. */
#ifndef EK_REQUANTIZE_STRIDED_S16_ONCE_H
#define EK_REQUANTIZE_STRIDED_S16_ONCE_H

#include "parts/requantize_tile.h"

/* ek_tile_requantizer in parts/requantize_tile.h describes the parameters. */
EK_TILE_REQUANTIZER(ek_requantize_strided_s16_once, ek_requantize_strided, 2, 1)

#endif
