/* The float stages of edgekit's own FastEnhancer weights. Relative levels go into the network, and a gain comes out.

   Each bin has a background level, which follows the bin's level in decibels: quickly down, and slowly up.
   A bin's two features are its level above the mean background of the speech band, and above its own background.
   The includer defines the EK_ constants, which edgekit/audio/ends/levels.py explains.
   The state is each bin's background, and then the count of frames heard. */
#ifndef EK_ENDS_LEVELS_H
#define EK_ENDS_LEVELS_H

#include "../port.h"
#include "../power.h"

#define EK_NETWORK_BINS (EK_N_FFT / 2)
#define EK_MOST_FRAMES_COUNTED 1e5f

EK_INLINE void ek_ends_init(float *state) { (void)state; }

EK_INLINE ek_vf ek_level_feature(ek_vf level, ek_vf reference)
{
    const ek_vf above = ek_add_n(ek_sub(level, reference), -EK_TYPICAL_DB);
    const ek_vf limited = ek_minimum(ek_maximum(above, ek_splat(EK_LOWEST_DB)), ek_splat(EK_HIGHEST_DB));
    return ek_mul_n(limited, 1.0f / EK_DB_PER_UNIT);
}

EK_INLINE void ek_front(float *state, const float *spectrum, float gain, const ek_port features)
{
    float *const background = state;
    float *const frames_heard = state + EK_NETWORK_BINS;
    const float power_gain = gain * gain;

    /* Digital silence leaves the background as it is. At the start of a stream it is the mean of the frames so far. */
    float rise = 0.0f;
    float fall = 0.0f;
    if (power_gain * ek_sum_of_squares(spectrum, 2 * EK_NETWORK_BINS) > EK_SILENT_POWER) {
        *frames_heard = ek_smaller(*frames_heard + 1.0f, EK_MOST_FRAMES_COUNTED);
        rise = ek_larger(EK_RISE_RATE, 1.0f / *frames_heard);
        fall = ek_larger(EK_FALL_RATE, 1.0f / *frames_heard);
    }

    ek_vf sum = ek_splat(0.0f);
    EK_EACH(EK_SPEECH_BINS, i, count) sum = ek_add(sum, ek_load(background + EK_FIRST_SPEECH_BIN + i, count));
    const ek_vf speech_background = ek_splat(ek_sum(sum) * (1.0f / EK_SPEECH_BINS));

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
        ek_port_write_split(features, bin, pair);
    }
}

/* The network sees no Nyquist bin, so only the input's own share of it is kept. */
EK_INLINE void ek_back(float *state, float *spectrum, float dry, const ek_port mask)
{
    (void)state;
    EK_ROLLED for (int bin = 0; bin < EK_NETWORK_BINS; bin += EK_LANES) {
        const ek_vf root = ek_port_read(mask, bin, EK_LANES);
        const ek_vf gain = ek_mul_add_n(ek_mul_n(root, 1.0f - dry), root, dry);
        ek_store_split(spectrum + 2 * bin, ek_split_scale(ek_load_split(spectrum + 2 * bin), gain));
    }
    spectrum[2 * EK_NETWORK_BINS] *= dry;
    spectrum[2 * EK_NETWORK_BINS + 1] *= dry;
}

#endif
