/* Requantizes a tile to int16, with any steps. */
#ifndef EK_REQUANTIZE_STRIDED_S16_H
#define EK_REQUANTIZE_STRIDED_S16_H

#include "parts/requantize_tile.h"

/* ek_tile_requantizer in parts/requantize_tile.h describes the parameters. */
EK_TILE_REQUANTIZER(ek_requantize_strided_s16, ek_requantize_strided, 2, 0)

#endif
