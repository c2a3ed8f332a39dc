/* Requantizes a tile to int16, in whole words and with a clamp. */
#ifndef EK_REQUANTIZE_PACKED_S16_CLAMP_H
#define EK_REQUANTIZE_PACKED_S16_CLAMP_H

#include "parts/requantize_tile.h"

/* ek_tile_requantizer in parts/requantize_tile.h describes the parameters. */
EK_TILE_REQUANTIZER(ek_requantize_packed_s16_clamp, ek_requantize_packed, 2, 1)

#endif
