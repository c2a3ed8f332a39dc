/* Guards against floats that would spoil a stream's running means for a long time.

   They test the bits of a float, since -ffast-math lets a compiler assume that no value is NaN or infinite. */
#ifndef EK_FINITE_H
#define EK_FINITE_H

#include "platform.h"

#define EK_INFINITY_BITS 0x7F800000u

/* Gives the bits of `*value` without the sign. They rise with the magnitude, and a NaN's are above infinity's. */
EK_INLINE uint32_t ek_magnitude_bits(const float *value)
{
    uint32_t bits;
    memcpy(&bits, value, sizeof bits);
    return bits & 0x7FFFFFFFu;
}

/* Tells whether `value` is a NaN. */
EK_INLINE int ek_is_nan(float value)
{
    /* Through volatile, the compiler cannot tell that these bits were a float's. */
    const volatile uint32_t bits = ek_magnitude_bits(&value);
    return bits > EK_INFINITY_BITS;
}

/* Sets to zero each of the `count` `values` that is NaN or whose magnitude is above `limit`. */
EK_INLINE void ek_zero_beyond(float *values, int count, float limit)
{
    const uint32_t limit_bits = ek_magnitude_bits(&limit);
    EK_ROLLED for (int i = 0; i < count; i++) {
        if (ek_magnitude_bits(values + i) > limit_bits) {
            values[i] = 0.0f;
        }
    }
}

#endif
