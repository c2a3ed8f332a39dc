/* Takes mains hum out of a spectrum.

   A tone puts a sum of two fixed patterns into the lowest bins, and their two amounts turn by a known angle each frame.
   Nothing is removed until the amounts have kept to that turning, so audio without hum passes untouched.
   The includer defines the EK_HUM_ constants, EK_LOOKAHEAD_FRAMES, and two tables. ek_hum_patterns has two orthonormal
   rows of EK_HUM_FLOATS for each tone. ek_hum_turns has the 2x2 matrix that takes a tone's amounts to the next frame. */
#ifndef EK_HUM_H
#define EK_HUM_H

#include "vector.h"

#define EK_HUM_AMOUNTS (2 * EK_HUM_TONES)

/* Running means of the amounts and of each tone's power, and what was removed from the last frames, newest first. */
typedef struct {
    float means[EK_HUM_AMOUNTS];
    float powers[EK_HUM_TONES];
    float removed[EK_LOOKAHEAD_FRAMES + 1][EK_HUM_AMOUNTS];
} ek_hum;

/* Adds each pattern to the spectrum, times its amount and times `factor`. */
EK_FUNCTION void ek_hum_add(float *spectrum, const float *amounts, float factor)
{
    EK_ROLLED for (int row = 0; row < EK_HUM_AMOUNTS; row++) {
        const ek_vf amount = ek_splat(factor * amounts[row]);
        if (amounts[row] == 0.0f) continue;
        EK_EACH(EK_HUM_FLOATS, i, count) {
            const ek_vf pattern = ek_load(ek_hum_patterns + row * EK_HUM_FLOATS + i, count);
            ek_store(spectrum + i, ek_mul_add(pattern, amount, ek_load(spectrum + i, count)), count);
        }
    }
}

EK_FUNCTION float ek_hum_amount(const float *spectrum, int row)
{
    ek_vf sum = ek_splat(0.0f);
    EK_EACH(EK_HUM_FLOATS, i, count) {
        sum = ek_mul_add(ek_load(ek_hum_patterns + row * EK_HUM_FLOATS + i, count), ek_load(spectrum + i, count), sum);
    }
    return ek_sum(sum);
}

EK_INLINE void ek_hum_remove(ek_hum *state, float *spectrum)
{
    for (int age = EK_LOOKAHEAD_FRAMES; age > 0; age--) {
        for (int row = 0; row < EK_HUM_AMOUNTS; row++) state->removed[age][row] = state->removed[age - 1][row];
    }
    EK_ROLLED for (int tone = 0; tone < EK_HUM_TONES; tone++) {
        const float *const turn = ek_hum_turns + 4 * tone;
        float *const mean = state->means + 2 * tone;
        const float first = ek_hum_amount(spectrum, 2 * tone);
        const float second = ek_hum_amount(spectrum, 2 * tone + 1);
        const float expected_first = turn[0] * mean[0] + turn[1] * mean[1];
        const float expected_second = turn[2] * mean[0] + turn[3] * mean[1];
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

/* An attenuation limit mixes the share `dry` of the input into the output, and the hum is part of the input. */
EK_INLINE void ek_hum_restore(const ek_hum *state, float *spectrum, float dry)
{
    ek_hum_add(spectrum, state->removed[EK_LOOKAHEAD_FRAMES], dry);
}

#endif
