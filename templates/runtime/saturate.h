/* Limiting an integer to a range, for the kernels and the audio stages. */
#ifndef EK_SATURATE_H
#define EK_SATURATE_H

#include "platform.h"

EK_INLINE int32_t ek_min(int32_t a, int32_t b)
{
    return a < b ? a : b;
}

EK_INLINE int32_t ek_max(int32_t a, int32_t b)
{
    return a > b ? a : b;
}

EK_INLINE int32_t ek_clamp(int32_t x, int32_t low, int32_t high)
{
    return ek_min(ek_max(x, low), high);
}

EK_INLINE int32_t ek_saturate_s8(int32_t x)
{
#if EK_DSP || EK_HELIUM
    __asm__("ssat %0, #8, %1" : "=r"(x) : "r"(x));
    return x;
#else
    return ek_clamp(x, INT8_MIN, INT8_MAX);
#endif
}

EK_INLINE int32_t ek_saturate_s16(int32_t x)
{
#if EK_DSP || EK_HELIUM
    __asm__("ssat %0, #16, %1" : "=r"(x) : "r"(x));
    return x;
#else
    return ek_clamp(x, INT16_MIN, INT16_MAX);
#endif
}

#endif
