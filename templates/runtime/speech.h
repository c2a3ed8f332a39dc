/* The probability that a hop holds speech, from the spectra before and after the back end.

   Speech is what the enhancer keeps, as long as that is neither far below its recent peak nor far below the input.
   The including file defines the EK_PRESENCE_ constants, EK_LOOKAHEAD_FRAMES and the type ek_speech_state.
   edgekit/audio/presence.py explains them. */
#ifndef EK_SPEECH_H
#define EK_SPEECH_H

#include "amplitude.h"

/* Gives the amplitude of the speech band in `spectrum`. */
EK_FUNCTION float ek_speech_amplitude(const float *spectrum)
{
    return ek_amplitude(spectrum + 2 * EK_PRESENCE_FIRST_BIN, EK_PRESENCE_BINS);
}

/* Records in `state` the `spectrum` that the back end is about to get. */
EK_INLINE void ek_speech_before(ek_speech_state *state, const float *spectrum)
{
    ek_remember_amplitude(state->recent, ek_speech_amplitude(spectrum));
}

/* Updates `state` with the `spectrum` that the back end gave, into which it mixed the share `dry` of the input. */
EK_INLINE void ek_speech_after(ek_speech_state *state, const float *spectrum, float dry)
{
    if (dry < EK_PRESENCE_MOST_DRY) {
        const float input = state->recent[EK_LOOKAHEAD_FRAMES];
        const float kept = (ek_speech_amplitude(spectrum) - dry * input) / (1.0f - dry);
        state->input += EK_PRESENCE_RATE * (input - state->input);
        state->kept += EK_PRESENCE_RATE * (kept - state->kept);
        state->peak = ek_larger(state->kept, EK_PRESENCE_PEAK_DECAY * state->peak);
    }
}

/* Gives the probability for the last frame that `state` records. With so much `dry` input that the enhancer's own
   result is lost in it, nothing is known, and the answer is 1, which keeps a gate open. */
EK_INLINE float ek_speech_probability(const ek_speech_state *state, float dry)
{
    if (dry >= EK_PRESENCE_MOST_DRY) {
        return 1.0f;
    }
    const float threshold = ek_larger(EK_PRESENCE_PEAK_SHARE * state->peak, EK_PRESENCE_INPUT_SHARE * state->input);
    const float ratio = ek_larger(state->kept, 0.0f) / (threshold + EK_PRESENCE_SILENCE);
    const float odds = ratio * ratio;
    return odds / (1.0f + odds);
}

#endif
