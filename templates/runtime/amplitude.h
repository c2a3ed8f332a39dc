/* The amplitude of a band of a spectrum, for comparing a frame before and after it is enhanced.
   The including file defines EK_LOOKAHEAD_FRAMES. */
#ifndef EK_AMPLITUDE_H
#define EK_AMPLITUDE_H

#include "vector.h"

/* It is added to a band's power, and keeps every amplitude above zero. */
#define EK_LEAST_POWER 1e-24f

/* Gives the root of the power of `bins` (real, imaginary) pairs, starting at `band`.
   Two of Newton's steps come within a relative 2e-6 without libm, from a guess that halves the float's exponent. */
EK_INLINE float ek_amplitude(const float *band, const int bins)
{
    const float power = ek_sum_of_squares(band, 2 * bins) + EK_LEAST_POWER;
    union {
        float real;
        uint32_t bits;
    } root = {power};
    root.bits = (root.bits >> 1) + 0x1FC00000u;
    const float better = 0.5f * (root.real + power / root.real);
    return 0.5f * (better + power / better);
}

/* Puts `amplitude` first among the EK_LOOKAHEAD_FRAMES + 1 `recent` ones.
   The last of them then belongs to the frame that the back end gives next. */
EK_INLINE void ek_remember_amplitude(float *recent, float amplitude)
{
    for (int age = EK_LOOKAHEAD_FRAMES; age > 0; age--) {
        recent[age] = recent[age - 1];
    }
    recent[0] = amplitude;
}

#endif
