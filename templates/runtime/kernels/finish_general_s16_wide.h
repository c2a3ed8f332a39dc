/* Finishes a tile to int16, with any steps and the rounding of a 64-bit accumulator. */
#ifndef EK_FINISH_GENERAL_S16_WIDE_H
#define EK_FINISH_GENERAL_S16_WIDE_H

#include "parts/finish_tile.h"

EK_TILE_FINISHER(ek_finish_general_s16_wide, ek_finish_general, 2, 1)

#endif
