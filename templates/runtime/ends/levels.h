/* The float stages of edgekit's own FastEnhancer weights. Relative levels go into the network, and a gain comes out.

   Each bin has a background level, which follows the bin's level in decibels: quickly down, and slowly up.
   A bin's two features are its level above the mean background of the speech band, and above its own background.
   The including file defines the EK_ constants and the type ek_ends_state.
   edgekit/audio/ends/levels.py explains them. */
#ifndef EK_ENDS_LEVELS_H
#define EK_ENDS_LEVELS_H

#include "../port.h"
#include "../power.h"

#define EK_NETWORK_BINS (EK_N_FFT / 2)
#define EK_MOST_FRAMES_COUNTED 1e5f

EK_STATIC_ASSERT(sizeof((ek_ends_state *)0)->background == sizeof(float) * EK_NETWORK_BINS, background_size);

/* The network's ports. The bundle fills each member by its name. */
typedef struct {
    ek_port features; /* two relative levels for each bin below Nyquist */
} ek_inputs;

typedef struct {
    ek_port mask; /* the square root of the gain for each of those bins */
} ek_outputs;

/* Starts a stream. `state` is all zeros before this call. */
EK_INLINE void ek_ends_init(ek_ends_state *state)
{
    (void)state;
}

/* Gives how far `level` lies above `reference`, both in dB, limited and scaled as the network expects. */
EK_INLINE ek_vf ek_level_feature(ek_vf level, ek_vf reference)
{
    const ek_vf above = ek_add_n(ek_sub(level, reference), -EK_TYPICAL_DB);
    const ek_vf limited = ek_minimum(ek_maximum(above, ek_splat(EK_LOWEST_DB)), ek_splat(EK_HIGHEST_DB));
    return ek_mul_n(limited, 1.0f / EK_DB_PER_UNIT);
}

/* The front end: writes the network's inputs for one frame.
     state     the stream's state
     spectrum  EK_N_FFT / 2 + 1 (real, imaginary) pairs
     gain      the level tracker's amplitude gain, which scales only what the network sees
     inputs    the network's inputs */
EK_INLINE void ek_front(ek_ends_state *state, const float *spectrum, float gain, const ek_inputs inputs)
{
    float *const background = state->background;
    float *const frames_heard = &state->frames_heard;
    const float power_gain = gain * gain;

    /* Digital silence leaves the background as it is. At the start of a stream it is the mean of the frames so far. */
    float rise = 0.0f;
    float fall = 0.0f;
    if (power_gain * ek_sum_of_squares(spectrum, 2 * EK_NETWORK_BINS) > EK_SILENT_POWER) {
        *frames_heard = ek_smaller(*frames_heard + 1.0f, EK_MOST_FRAMES_COUNTED);
        rise = ek_larger(EK_RISE_RATE, 1.0f / *frames_heard);
        fall = ek_larger(EK_FALL_RATE, 1.0f / *frames_heard);
    }

    const float speech_sum = ek_sum(background + EK_FIRST_SPEECH_BIN, EK_SPEECH_BINS);
    const ek_vf speech_background = ek_splat(speech_sum * (1.0f / EK_SPEECH_BINS));

    EK_ROLLED for (int bin = 0; bin < EK_NETWORK_BINS; bin += EK_LANES) {
        const ek_vf power = ek_split_power(ek_load_split(spectrum + 2 * bin));
        const ek_vf level = ek_to_db(ek_add_n(ek_mul_n(power, power_gain), EK_POWER_FLOOR));
        const ek_vf before = ek_load(background + bin, EK_LANES);
        const ek_vf difference = ek_sub(level, before);
        const ek_vf after = ek_add(before, ek_minimum(ek_mul_n(difference, rise), ek_mul_n(difference, fall)));
        ek_store(background + bin, after, EK_LANES);
        ek_split pair;
        pair.val[0] = ek_level_feature(level, speech_background);
        pair.val[1] = ek_level_feature(level, after);
        ek_port_write_split(inputs.features, bin, pair);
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
        const ek_vf root = ek_port_read(outputs.mask, bin, EK_LANES);
        const ek_vf gain = ek_mul_add_n(ek_mul_n(root, 1.0f - dry), root, dry);
        ek_store_split(spectrum + 2 * bin, ek_split_scale(ek_load_split(spectrum + 2 * bin), gain));
    }
    /* The network does not see the Nyquist bin, so only the dry share of it is kept. */
    spectrum[2 * EK_NETWORK_BINS] *= dry;
    spectrum[2 * EK_NETWORK_BINS + 1] *= dry;
}

#endif
