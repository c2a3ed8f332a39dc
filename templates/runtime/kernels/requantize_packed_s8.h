/* Requantizes a tile to int8, in whole words. */
#ifndef EK_REQUANTIZE_PACKED_S8_H
#define EK_REQUANTIZE_PACKED_S8_H

#include "parts/requantize_tile.h"

/* ek_tile_requantizer in parts/requantize_tile.h describes the parameters. */
EK_TILE_REQUANTIZER(ek_requantize_packed_s8, ek_requantize_packed, 1, 0)

#endif
