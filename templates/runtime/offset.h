/* Takes a microphone's DC offset out of a spectrum.

   An offset shows in bin 0 as a value that keeps its sign, where sound changes it every few frames.
   Nothing is removed until the sign has been steady, so audio without an offset passes untouched.
   The includer defines the EK_OFFSET_ constants, EK_LOOKAHEAD_FRAMES, and ek_offset_leakage: what an offset that puts
   1 into bin 0 puts into each of the first EK_OFFSET_BINS bins, as (real, imaginary) pairs. */
#ifndef EK_OFFSET_H
#define EK_OFFSET_H

#include "vector.h"

/* The state's floats: two running means, then the offsets that were removed from the last frames, newest first. */
enum { EK_OFFSET_MEAN, EK_OFFSET_SIGN, EK_OFFSET_REMOVED };

EK_INLINE void ek_offset_add(float *spectrum, float offset)
{
    EK_EACH(2 * EK_OFFSET_BINS, i, count) {
        const ek_vf leakage = ek_load(ek_offset_leakage + i, count);
        ek_store(spectrum + i, ek_mul_add(leakage, ek_splat(offset), ek_load(spectrum + i, count)), count);
    }
}

EK_INLINE void ek_offset_remove(float *state, float *spectrum)
{
    const float value = spectrum[0];
    const float sign = (float)((value > 0.0f) - (value < 0.0f));
    state[EK_OFFSET_MEAN] += EK_OFFSET_MEAN_RATE * (value - state[EK_OFFSET_MEAN]);
    state[EK_OFFSET_SIGN] += EK_OFFSET_SIGN_RATE * (sign - state[EK_OFFSET_SIGN]);

    const float steadiness = ek_larger(state[EK_OFFSET_SIGN], -state[EK_OFFSET_SIGN]);
    const float share = (steadiness - EK_OFFSET_LEAST_SIGN) * (1.0f / (EK_OFFSET_FULL_SIGN - EK_OFFSET_LEAST_SIGN));
    float *const removed = state + EK_OFFSET_REMOVED;
    for (int age = EK_LOOKAHEAD_FRAMES; age > 0; age--) removed[age] = removed[age - 1];
    removed[0] = state[EK_OFFSET_MEAN] * ek_smaller(ek_larger(share, 0.0f), 1.0f);
    ek_offset_add(spectrum, -removed[0]);
}

/* An attenuation limit mixes the share `dry` of the input into the output, and the offset is part of the input. */
EK_INLINE void ek_offset_restore(const float *state, float *spectrum, float dry)
{
    ek_offset_add(spectrum, dry * state[EK_OFFSET_REMOVED + EK_LOOKAHEAD_FRAMES]);
}

#endif
