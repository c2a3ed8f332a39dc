/* Finishes a tile to int16, in whole words. */
#ifndef EK_FINISH_QUICK_S16_H
#define EK_FINISH_QUICK_S16_H

#include "parts/finish_tile.h"

EK_TILE_FINISHER(ek_finish_quick_s16, ek_finish_quick, 2, 0)

#endif
