/* The dry share: how much of the input is mixed into the output, for the attenuation limit and the bypass.

   It moves to a new value in steps of at most EK_MIX_STEP a hop, and the STFT's windows fade from step to step.
   The including file defines that macro and the type ek_mix_state. */
#ifndef EK_MIX_H
#define EK_MIX_H

#include "vector.h"

/* Starts a stream. `state` is all zeros before this call. What is set before the first hop needs no fade. */
EK_INLINE void ek_mix_init(ek_mix_state *state)
{
    state->step = 1.0f;
}

/* Moves the dry share in `state` by one hop. */
EK_INLINE void ek_mix_advance(ek_mix_state *state)
{
    const float wanted = ek_larger(state->limit, state->bypass);
    state->dry = ek_smaller(ek_larger(wanted, state->dry - state->step), state->dry + state->step);
    state->step = EK_MIX_STEP;
}

/* Tells whether `state` is in the bypass and has faded all the way, so that this hop needs no network. */
EK_INLINE int ek_mix_is_bypassed(const ek_mix_state *state)
{
    return state->bypass * state->dry >= 1.0f;
}

#endif
