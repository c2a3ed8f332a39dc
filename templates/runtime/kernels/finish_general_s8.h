/* Finishes a tile to int8, with any steps. */
#ifndef EK_FINISH_GENERAL_S8_H
#define EK_FINISH_GENERAL_S8_H

#include "parts/finish_tile.h"

EK_TILE_FINISHER(ek_finish_general_s8, ek_finish_general, 1, 0)

#endif
