/* Takes mains hum out of a spectrum.

   A tone adds two fixed patterns to the lowest bins. Their amplitudes form a phasor, which rotates by a known angle
   each frame. Nothing is removed until the phasor has followed that rotation, so audio without hum passes untouched.

   The including file defines the EK_HUM_ constants, EK_LOOKAHEAD_FRAMES, the type ek_hum_state, and two tables:
     ek_hum_patterns   two orthonormal rows of EK_HUM_FLOATS for each tone
     ek_hum_rotations  for each tone, the 2x2 matrix that advances its phasor by one frame */
#ifndef EK_HUM_H
#define EK_HUM_H

#include "vector.h"

#define EK_HUM_ROWS (2 * EK_HUM_TONES)

EK_STATIC_ASSERT(sizeof ek_hum_patterns == sizeof(float) * EK_HUM_ROWS * EK_HUM_FLOATS, hum_patterns_size);
EK_STATIC_ASSERT(sizeof ek_hum_rotations == sizeof(float) * 4 * EK_HUM_TONES, hum_rotations_size);
EK_STATIC_ASSERT(sizeof((ek_hum_state *)0)->means == sizeof(float) * EK_HUM_ROWS, hum_means_size);
EK_STATIC_ASSERT(sizeof((ek_hum_state *)0)->powers == sizeof(float) * EK_HUM_TONES, hum_powers_size);
EK_STATIC_ASSERT(sizeof((ek_hum_state *)0)->removed == sizeof(float) * (EK_LOOKAHEAD_FRAMES + 1) * EK_HUM_ROWS,
                 hum_removed_size);

/* Adds each pattern to `spectrum`, times its entry in `amplitudes` and times `factor`. */
EK_FUNCTION void ek_hum_add(float *spectrum, const float *amplitudes, float factor)
{
    EK_ROLLED for (int row = 0; row < EK_HUM_ROWS; row++) {
        const ek_vf amplitude = ek_splat(factor * amplitudes[row]);
        if (amplitudes[row] == 0.0f) {
            continue;
        }
        EK_EACH(EK_HUM_FLOATS, i, count) {
            const ek_vf pattern = ek_load(ek_hum_patterns + row * EK_HUM_FLOATS + i, count);
            ek_store(spectrum + i, ek_mul_add(pattern, amplitude, ek_load(spectrum + i, count)), count);
        }
    }
}

/* Gives the amplitude of pattern `row` in `spectrum`, which is their dot product. */
EK_FUNCTION float ek_hum_amplitude(const float *spectrum, int row)
{
    return ek_dot(ek_hum_patterns + row * EK_HUM_FLOATS, spectrum, EK_HUM_FLOATS);
}

/* Updates the estimate in `state` with one frame, and subtracts the hum from `spectrum` in place. */
EK_INLINE void ek_hum_remove(ek_hum_state *state, float *spectrum)
{
    for (int age = EK_LOOKAHEAD_FRAMES; age > 0; age--) {
        for (int row = 0; row < EK_HUM_ROWS; row++) {
            state->removed[age][row] = state->removed[age - 1][row];
        }
    }
    EK_ROLLED for (int tone = 0; tone < EK_HUM_TONES; tone++) {
        const float *const rotation = ek_hum_rotations + 4 * tone;
        float *const mean = state->means + 2 * tone;
        const float first = ek_hum_amplitude(spectrum, 2 * tone);
        const float second = ek_hum_amplitude(spectrum, 2 * tone + 1);
        const float expected_first = rotation[0] * mean[0] + rotation[1] * mean[1];
        const float expected_second = rotation[2] * mean[0] + rotation[3] * mean[1];
        mean[0] = expected_first + EK_HUM_RATE * (first - expected_first);
        mean[1] = expected_second + EK_HUM_RATE * (second - expected_second);
        state->powers[tone] += EK_HUM_RATE * (first * first + second * second - state->powers[tone]);

        const float coherence = (mean[0] * mean[0] + mean[1] * mean[1]) / (state->powers[tone] + 1e-20f);
        const float ramp = (coherence - EK_HUM_LEAST_COHERENCE) / (EK_HUM_FULL_COHERENCE - EK_HUM_LEAST_COHERENCE);
        const float share = ek_smaller(ek_larger(ramp, 0.0f), 1.0f);
        state->removed[0][2 * tone] = share * first;
        state->removed[0][2 * tone + 1] = share * second;
    }
    ek_hum_add(spectrum, state->removed[0], -1.0f);
}

/* Adds the share `dry` of the hum that `state` records back to the enhanced `spectrum`.
   An attenuation limit mixes that share of the input into the output, and the hum is part of the input. */
EK_INLINE void ek_hum_restore(const ek_hum_state *state, float *spectrum, float dry)
{
    ek_hum_add(spectrum, state->removed[EK_LOOKAHEAD_FRAMES], dry);
}

#endif
