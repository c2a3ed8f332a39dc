/* Takes a microphone's DC offset out of a spectrum.

   An offset shows in bin 0 as a value that keeps its sign, where sound changes it every few frames.
   Nothing is removed until the sign has been steady, so audio without an offset passes untouched.
   The including file defines the EK_OFFSET_ constants, EK_LOOKAHEAD_FRAMES, the type ek_offset_state, and the table
   ek_offset_leakage. That is the spectrum of an offset, as EK_OFFSET_BINS (real, imaginary) pairs with 1 in bin 0. */
#ifndef EK_OFFSET_H
#define EK_OFFSET_H

#include "vector.h"

EK_STATIC_ASSERT(sizeof ek_offset_leakage == sizeof(float) * 2 * EK_OFFSET_BINS, offset_leakage_size);
EK_STATIC_ASSERT(sizeof((ek_offset_state *)0)->removed == sizeof(float) * (EK_LOOKAHEAD_FRAMES + 1),
                 offset_removed_size);

/* Adds to `spectrum` a DC offset whose value in bin 0 is `offset`. */
EK_INLINE void ek_offset_add(float *spectrum, float offset)
{
    EK_EACH(2 * EK_OFFSET_BINS, i, count) {
        const ek_vf leakage = ek_load(ek_offset_leakage + i, count);
        ek_store(spectrum + i, ek_mul_add(leakage, ek_splat(offset), ek_load(spectrum + i, count)), count);
    }
}

/* Updates the estimate in `state` with one frame, and subtracts the offset from `spectrum` in place. */
EK_INLINE void ek_offset_remove(ek_offset_state *state, float *spectrum)
{
    const float value = spectrum[0];
    const float sign = (float)((value > 0.0f) - (value < 0.0f));
    state->mean += EK_OFFSET_MEAN_RATE * (value - state->mean);
    state->sign += EK_OFFSET_SIGN_RATE * (sign - state->sign);

    const float steadiness = ek_larger(state->sign, -state->sign);
    const float share = (steadiness - EK_OFFSET_LEAST_SIGN) * (1.0f / (EK_OFFSET_FULL_SIGN - EK_OFFSET_LEAST_SIGN));
    float *const removed = state->removed;
    for (int age = EK_LOOKAHEAD_FRAMES; age > 0; age--) {
        removed[age] = removed[age - 1];
    }
    removed[0] = state->mean * ek_smaller(ek_larger(share, 0.0f), 1.0f);
    ek_offset_add(spectrum, -removed[0]);
}

/* Adds the share `dry` of the offset that `state` records back to the enhanced `spectrum`.
   An attenuation limit mixes that share of the input into the output, and the offset is part of the input. */
EK_INLINE void ek_offset_restore(const ek_offset_state *state, float *spectrum, float dry)
{
    ek_offset_add(spectrum, dry * state->removed[EK_LOOKAHEAD_FRAMES]);
}

#endif
