/* Writes the padding around a tensor. */
#ifndef EK_FILL_H
#define EK_FILL_H

#include "parts/arithmetic.h"

/* Sets evenly spaced runs of bytes to one value.

   byte   the value
   bytes  the length of a run
   lines  the number of runs
   step   the bytes from the start of one run to the next
   to     the first run */
EK_FUNCTION void ek_fill(int32_t byte, int32_t bytes, int32_t lines, int32_t step, void *to)
{
    for (int32_t i = 0; i < lines; i++) {
        int8_t *line = (int8_t *)to + i * step;
#if EK_HELIUM
        __asm__ volatile("vdup.8 q0, %[byte]\n"
                         "dlstp.8 lr, %[bytes]\n"
                         "1:\n"
                         "vstrb.8 q0, [%[line]], #16\n"
                         "letp lr, 1b"
                         : [line] "+r"(line)
                         : [byte] "r"(byte), [bytes] "r"(bytes)
                         : "q0", "lr", "memory");
#else
        memset(line, byte, (size_t)bytes);
#endif
    }
}

#endif
