/* The copies that are one run of bytes. A network with no others needs far less code than copy.h has. */
#ifndef EK_COPY_RUN_H
#define EK_COPY_RUN_H

#include "parts/move.h"

/* Copies contiguous bytes.

   bytes  how many
   from   the first to read
   to     the first to write */
EK_FUNCTION void ek_copy_run(int32_t bytes, const void *from, void *to)
{
    ek_move((int8_t *)to, (const int8_t *)from, bytes);
}

#endif
