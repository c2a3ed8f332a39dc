/* Finishes a tile to int8, in whole words. */
#ifndef EK_FINISH_QUICK_S8_H
#define EK_FINISH_QUICK_S8_H

#include "parts/finish_tile.h"

EK_TILE_FINISHER(ek_finish_quick_s8, ek_finish_quick, 1, 0)

#endif
