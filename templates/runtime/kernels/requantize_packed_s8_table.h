/* Requantizes a tile to int8, in whole words and with a table. */
#ifndef EK_REQUANTIZE_PACKED_S8_TABLE_H
#define EK_REQUANTIZE_PACKED_S8_TABLE_H

#include "parts/requantize_tile.h"

/* ek_tile_requantizer in parts/requantize_tile.h describes the parameters. */
EK_TILE_REQUANTIZER(ek_requantize_packed_s8_table, ek_requantize_packed, 1, 1)

#endif
