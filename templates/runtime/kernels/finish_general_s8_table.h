/* Finishes a tile to int8, with any steps and a table. */
#ifndef EK_FINISH_GENERAL_S8_TABLE_H
#define EK_FINISH_GENERAL_S8_TABLE_H

#include "parts/finish_tile.h"

EK_TILE_FINISHER(ek_finish_general_s8_table, ek_finish_general, 1, 1)

#endif
