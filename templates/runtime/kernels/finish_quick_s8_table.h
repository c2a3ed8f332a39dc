/* Finishes a tile to int8, in whole words and with a table. */
#ifndef EK_FINISH_QUICK_S8_TABLE_H
#define EK_FINISH_QUICK_S8_TABLE_H

#include "parts/finish_tile.h"

EK_TILE_FINISHER(ek_finish_quick_s8_table, ek_finish_quick, 1, 1)

#endif
