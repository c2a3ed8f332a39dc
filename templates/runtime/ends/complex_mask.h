/* FastEnhancer's float stages: the compressed spectrum goes into the network, and its complex mask comes out.
   The including file defines EK_COMPRESSION, EK_POWER_FLOOR and the type ek_ends_state, which is unused here. */
#ifndef EK_ENDS_COMPLEX_MASK_H
#define EK_ENDS_COMPLEX_MASK_H

#include "../port.h"
#include "../power.h"

#define EK_NETWORK_BINS (EK_N_FFT / 2)

/* The network's ports. The bundle fills each member by its name. */
typedef struct {
    ek_port features; /* the compressed spectrum without the Nyquist bin, as (real, imaginary) pairs */
} ek_inputs;

typedef struct {
    ek_port mask; /* a complex factor for each of those bins */
} ek_outputs;

/* Starts a stream. `state` is all zeros before this call. */
EK_INLINE void ek_ends_init(ek_ends_state *state)
{
    (void)state;
}

/* The front end: writes the network's inputs for one frame.
     state     the stream's state
     spectrum  EK_N_FFT / 2 + 1 (real, imaginary) pairs
     gain      the level tracker's amplitude gain, which scales only what the network sees
     inputs    the network's inputs */
EK_INLINE void ek_front(ek_ends_state *state, const float *spectrum, float gain, const ek_inputs inputs)
{
    (void)state;
    EK_ROLLED for (int bin = 0; bin < EK_NETWORK_BINS; bin += EK_LANES) {
        const ek_split x = ek_split_scale(ek_load_split(spectrum + 2 * bin), ek_splat(gain));
        const ek_vf power = ek_maximum(ek_split_power(x), ek_splat(EK_POWER_FLOOR));
        ek_port_write_split(inputs.features, bin, ek_split_scale(x, ek_pow(power, (EK_COMPRESSION - 1.0f) / 2)));
    }
}

/* The back end: applies the network's outputs to one frame.
     state     the stream's state
     spectrum  the frame that the front end got, which is replaced by the enhanced frame
     dry       the share of the input to mix into the output, from 0 to 1
     outputs   the network's outputs */
EK_INLINE void ek_back(ek_ends_state *state, float *spectrum, float dry, const ek_outputs outputs)
{
    (void)state;
    EK_ROLLED for (int bin = 0; bin < EK_NETWORK_BINS; bin += EK_LANES) {
        /* Masking the compressed spectrum and expanding the product is the same as expanding the mask alone. */
        ek_split gain = ek_port_read_split(outputs.mask, bin);
        const ek_vf power = ek_add_n(ek_split_power(gain), 1e-8f);
        gain = ek_split_scale(gain, ek_mul_n(ek_pow(power, (1.0f / EK_COMPRESSION - 1.0f) / 2), 1.0f - dry));
        gain.val[0] = ek_add_n(gain.val[0], dry);
        ek_store_split(spectrum + 2 * bin, ek_split_mul(ek_load_split(spectrum + 2 * bin), gain));
    }
    /* The network does not see the Nyquist bin, so only the dry share of it is kept. */
    spectrum[2 * EK_NETWORK_BINS] *= dry;
    spectrum[2 * EK_NETWORK_BINS + 1] *= dry;
}

#endif
