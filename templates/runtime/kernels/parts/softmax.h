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

EK_INLINE int32_t ek_largest(const int8_t *x, int32_t count, int size)
{
    int32_t largest = size == 1 ? INT8_MIN : INT16_MIN;
#if EK_HELIUM
    if (size == 1) {
        __asm__("dlstp.8 lr, %[count]\n"
                "1:\n"
                "vldrb.8 q0, [%[x]], #16\n"
                "vmaxv.s8 %[largest], q0\n"
                "letp lr, 1b\n"
                : [largest] "+&r"(largest), [x] "+&r"(x)
                : [count] "r"(count)
                : "q0", "lr", "memory");
    } else {
        __asm__("dlstp.16 lr, %[count]\n"
                "1:\n"
                "vldrh.16 q0, [%[x]], #16\n"
                "vmaxv.s16 %[largest], q0\n"
                "letp lr, 1b\n"
                : [largest] "+&r"(largest), [x] "+&r"(x)
                : [count] "r"(count)
                : "q0", "lr", "memory");
    }
#else
    for (int32_t i = 0; i < count; i++) {
        largest = ek_max(largest, ek_get(x, i, size));
    }
#endif
    return largest;
}

#endif
