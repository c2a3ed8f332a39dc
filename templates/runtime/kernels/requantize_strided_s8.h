/* Requantizes a tile to int8, with any steps. */
#ifndef EK_REQUANTIZE_STRIDED_S8_H
#define EK_REQUANTIZE_STRIDED_S8_H

#include "parts/requantize_tile.h"

/* ek_tile_requantizer in parts/requantize_tile.h describes the parameters. */
EK_TILE_REQUANTIZER(ek_requantize_strided_s8, ek_requantize_strided, 1, 0)

#endif
