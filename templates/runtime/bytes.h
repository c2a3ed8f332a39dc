/* Copying bytes without an unaligned access, which faults where firmware sets CCR.UNALIGN_TRP. */
#ifndef EK_BYTES_H
#define EK_BYTES_H

#include "platform.h"

EK_INLINE int ek_both_aligned(const void *a, const void *b)
{
    return (((uintptr_t)a | (uintptr_t)b) & 3) == 0;
}

/* On Arm, newlib's memcpy and the compilers' inline ones make such accesses unless they get whole, aligned words.
   The volatile keeps the compiler from turning the loops back into a memcpy. */
EK_INLINE void ek_copy_bytes(void *to, const void *from, size_t bytes)
{
#if defined(__arm__) || defined(__ICCARM__)
    const size_t in_words = ek_both_aligned(to, from) ? bytes & ~(size_t)3 : 0;
    if (in_words) {
        memcpy(to, from, in_words);
    }
    volatile uint8_t *y = (uint8_t *)to + in_words;
    const uint8_t *x = (const uint8_t *)from + in_words;
    const uint8_t *const end = (const uint8_t *)from + bytes;
    EK_ROLLED
    for (size_t fours = (bytes - in_words) / 4; fours; fours--, x += 4, y += 4) {
        y[0] = x[0];
        y[1] = x[1];
        y[2] = x[2];
        y[3] = x[3];
    }
    EK_ROLLED
    while (x < end) {
        *y++ = *x++;
    }
#else
    memcpy(to, from, bytes);
#endif
}

#endif
