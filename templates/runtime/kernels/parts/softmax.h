/* What the integer softmax kernels share. */
#ifndef EK_PARTS_SOFTMAX_H
#define EK_PARTS_SOFTMAX_H

#include "arithmetic.h"

EK_INLINE int32_t ek_leading_zeros(int32_t positive)
{
#if EK_GNU
    return __builtin_clz((unsigned)positive);
#else
    int32_t zeros = 1;
    for (; positive < 1 << 30; positive *= 2) {
        zeros++;
    }
    return zeros;
#endif
}

/* clang-format off */
#define EK_LARGEST_LOOP(bits, load)                                                                                    \
    __asm__("dlstp." bits " lr, %[count]\n"                                                                            \
            "1:" load " q0, [%[x]], #16\n"                                                                             \
            "vmaxv.s" bits " %[largest], q0\n"                                                                         \
            "letp lr, 1b"                                                                                              \
            : [largest] "+&r"(largest), [x] "+&r"(x)                                                                   \
            : [count] "r"(count)                                                                                       \
            : "q0", "lr", "memory")
/* clang-format on */

EK_INLINE int32_t ek_largest(const int8_t *x, int32_t count, int size)
{
    int32_t largest = size == 1 ? INT8_MIN : INT16_MIN;
#if EK_HELIUM
    if (size == 1) {
        EK_LARGEST_LOOP("8", "vldrb.8");
    } else {
        EK_LARGEST_LOOP("16", "vldrh.16");
    }
#else
    for (int32_t i = 0; i < count; i++) {
        largest = ek_max(largest, ek_get(x, i, size));
    }
#endif
    return largest;
}

#endif
