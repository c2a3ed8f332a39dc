/* The ends of a user's own network, which takes a spectrum and gives the enhanced one.
   The including file defines the type ek_ends_state, which is unused here. */
#ifndef EK_ENDS_SPECTRUM_H
#define EK_ENDS_SPECTRUM_H

#include "../finite.h"
#include "../port.h"

#define EK_SPECTRUM_FLOATS (EK_N_FFT + 2)

/* The network's ports. The bundle fills each member by its name. */
typedef struct {
    ek_port noisy; /* EK_N_FFT / 2 + 1 (real, imaginary) pairs */
} ek_inputs;

typedef struct {
    ek_port enhanced; /* the same */
} ek_outputs;

/* Starts a stream. `state` is all zeros before this call. */
EK_INLINE void ek_ends_init(ek_ends_state *state)
{
    (void)state;
}

/* The front end: writes one frame of `spectrum`, times `gain`, to the network's `inputs`. */
EK_INLINE void ek_front(ek_ends_state *state, const float *spectrum, float gain, const ek_inputs inputs)
{
    (void)state;
    EK_ROLLED for (int at = 0; at < EK_SPECTRUM_FLOATS; at += EK_LANES) {
        const int count = EK_SPECTRUM_FLOATS - at;
        ek_port_write(inputs.noisy, at, ek_mul_n(ek_load(spectrum + at, count), gain), count);
    }
}

/* The back end: replaces `spectrum` with the network's `outputs`, and mixes in the share `dry` of the input. */
EK_INLINE void ek_back(ek_ends_state *state, float *spectrum, float dry, const ek_outputs outputs)
{
    (void)state;
    EK_ROLLED for (int at = 0; at < EK_SPECTRUM_FLOATS; at += EK_LANES) {
        const int count = EK_SPECTRUM_FLOATS - at;
        const ek_vf enhanced = ek_mul_n(ek_port_read(outputs.enhanced, at, count), 1.0f - dry);
        ek_store(spectrum + at, ek_add(enhanced, ek_mul_n(ek_load(spectrum + at, count), dry)), count);
    }
    /* Nothing bounds what a user's network gives, and a NaN must not reach the samples. */
    ek_zero_beyond(spectrum, EK_SPECTRUM_FLOATS, EK_LOUDEST_BIN);
}

#endif
