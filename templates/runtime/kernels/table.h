/* Any function of contiguous int8, as table[x + 128]. The output may be the input. */
#ifndef EK_TABLE_H
#define EK_TABLE_H

#include "parts/arithmetic.h"

/* Looks up each element.

   table   the 256 outputs, for the inputs from -128 to 127
   count   the number of elements
   input   the contiguous input
   output  the contiguous output, which may be the input */
EK_FUNCTION void ek_table(const int8_t *table, int32_t count, const void *input, void *output)
{
#if EK_HELIUM
    __asm__ volatile("vmov.i8 q2, #128\n"
                     "dlstp.8 lr, %[count]\n"
                     "1:\n"
                     "vldrb.8 q0, [%[input]], #16\n"
                     "veor q0, q0, q2\n"
                     "vldrb.u8 q1, [%[table], q0]\n"
                     "vstrb.8 q1, [%[output]], #16\n"
                     "letp lr, 1b"
                     : [input] "+&r"(input), [output] "+&r"(output)
                     : [count] "r"(count), [table] "r"(table)
                     : "q0", "q1", "q2", "lr", "memory");
#else
    const int8_t *x = (const int8_t *)input;
    const int8_t *const end = x + count;
    const int8_t *const middle = table + 128;
    int8_t *y = (int8_t *)output;
    for (; end - x >= 4; x += 4, y += 4) {
        const int8_t a = middle[x[0]];
        const int8_t b = middle[x[1]];
        const int8_t c = middle[x[2]];
        const int8_t d = middle[x[3]];
        y[0] = a;
        y[1] = b;
        y[2] = c;
        y[3] = d;
    }
    while (x < end) {
        *y++ = middle[*x++];
    }
#endif
}

#endif
