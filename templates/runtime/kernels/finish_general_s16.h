/* Finishes a tile to int16, with any steps. */
#ifndef EK_FINISH_GENERAL_S16_H
#define EK_FINISH_GENERAL_S16_H

#include "parts/finish_tile.h"

EK_TILE_FINISHER(ek_finish_general_s16, ek_finish_general, 2, 0)

#endif
