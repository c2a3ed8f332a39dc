/* Finishes a tile to int16, in whole words and with a clamp. */
#ifndef EK_FINISH_QUICK_S16_CLAMP_H
#define EK_FINISH_QUICK_S16_CLAMP_H

#include "parts/finish_tile.h"

EK_TILE_FINISHER(ek_finish_quick_s16_clamp, ek_finish_quick, 2, 1)

#endif
