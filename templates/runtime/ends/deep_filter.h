/* DeepFilterNet3's front end and back end.

   Normalized band levels and the low bins go into the network.
   It gives a gain for each band, and for each low bin the coefficients of a complex FIR filter along time.
   The including file defines EK_BANDS, EK_FILTER_BINS, EK_FILTER_ORDER, EK_LOOKAHEAD_FRAMES, EK_ALPHA, EK_NORM_FLOOR,
   the type ek_ends_state, and the tables ek_band_widths, ek_initial_band_means and ek_initial_bin_means.
   edgekit/audio/ends/deep_filter.py explains them. */
#ifndef EK_ENDS_DEEP_FILTER_H
#define EK_ENDS_DEEP_FILTER_H

#include <math.h>

#include "../port.h"
#include "../power.h"

/* The floats of history for one filtered bin and for one higher bin, and the number of higher bins. */
#define EK_LOW_HISTORY (2 * (EK_FILTER_ORDER - 1))
#define EK_HIGH_HISTORY (2 * EK_LOOKAHEAD_FRAMES)
#define EK_HIGH_BINS (EK_N_FFT / 2 + 1 - EK_FILTER_BINS)
#define EK_ENDS_FLOATS(member) (sizeof((ek_ends_state *)0)->member / sizeof(float))

EK_STATIC_ASSERT(EK_ENDS_FLOATS(band_means) == EK_BANDS, band_means_size);
EK_STATIC_ASSERT(EK_ENDS_FLOATS(bin_means) == EK_FILTER_BINS, bin_means_size);
EK_STATIC_ASSERT((int)EK_ENDS_FLOATS(low_history) >= EK_FILTER_BINS * EK_LOW_HISTORY, low_history_size);
EK_STATIC_ASSERT((int)EK_ENDS_FLOATS(high_history) >= EK_HIGH_BINS * EK_HIGH_HISTORY, high_history_size);
EK_STATIC_ASSERT(EK_LOOKAHEAD_FRAMES < EK_FILTER_ORDER, lookahead_lies_within_the_filter);

/* The network's ports. The bundle fills each member by its name. */
typedef struct {
    ek_port band_features; /* the normalized level of each band */
    ek_port bin_features;  /* the normalized low bins, as (real, imaginary) pairs */
} ek_inputs;

typedef struct {
    ek_port gains;        /* one for each band */
    ek_port coefficients; /* EK_FILTER_ORDER complex taps for each low bin, oldest frame first */
} ek_outputs;

/* Gives the real value of element `at` of `port`. */
EK_INLINE float ek_read_one(const ek_port port, int at)
{
    return ek_first(ek_port_read(port, at, 1));
}

/* Stores the real value `x` as element `at` of `port`. */
EK_INLINE void ek_write_one(const ek_port port, int at, float x)
{
    ek_port_write(port, at, ek_splat(x), 1);
}

/* Starts a stream. `state` is all zeros before this call. */
EK_INLINE void ek_ends_init(ek_ends_state *state)
{
    memcpy(state->band_means, ek_initial_band_means, sizeof state->band_means);
    memcpy(state->bin_means, ek_initial_bin_means, sizeof state->bin_means);
}

/* The front end: writes the network's inputs for one frame.
     state     the stream's state
     spectrum  EK_N_FFT / 2 + 1 (real, imaginary) pairs
     gain      the level tracker's amplitude gain, which scales only what the network sees
     inputs    the network's inputs */
EK_INLINE void ek_front(ek_ends_state *state, const float *spectrum, float gain, const ek_inputs inputs)
{
    const float *x = spectrum;
    for (int band = 0; band < EK_BANDS; band++) {
        float power = 0.0f;
        for (const float *end = x + 2 * ek_band_widths[band]; x < end; x += 2) {
            power += x[0] * x[0] + x[1] * x[1];
        }
        const float mean_power = gain * gain * power / (float)ek_band_widths[band];
        const float level = ek_first(ek_to_db(ek_splat(mean_power + 1e-10f)));
        state->band_means[band] = EK_ALPHA * state->band_means[band] + (1.0f - EK_ALPHA) * level;
        ek_write_one(inputs.band_features, band, (level - state->band_means[band]) * (1.0f / 40));
    }
    for (int bin = 0; bin < EK_FILTER_BINS; bin++) {
        const float re = gain * spectrum[2 * bin];
        const float im = gain * spectrum[2 * bin + 1];
        const float mean = EK_ALPHA * state->bin_means[bin] + (1.0f - EK_ALPHA) * sqrtf(re * re + im * im);
        state->bin_means[bin] = ek_larger(mean, EK_NORM_FLOOR);
        const float scale = 1.0f / sqrtf(state->bin_means[bin]);
        ek_write_one(inputs.bin_features, 2 * bin, re * scale);
        ek_write_one(inputs.bin_features, 2 * bin + 1, im * scale);
    }
}

/* Shifts a bin's new value into its delay line.
     history  the bin's past values, oldest first, which are updated
     floats   the size of `history`, two for each frame
     bin      the new (real, imaginary) pair
     values   receives the past values and then the new one: floats + 2 in all */
EK_INLINE void ek_shift_in(float *history, const int floats, const float *bin, float *values)
{
    for (int i = 0; i < floats; i++) {
        values[i] = history[i];
    }
    values[floats] = bin[0];
    values[floats + 1] = bin[1];
    for (int i = 0; i < floats; i++) {
        history[i] = values[i + 2];
    }
}

/* The back end: applies the network's outputs to one frame.
     state     the stream's state
     spectrum  the frame that the front end got, which is replaced by the enhanced frame
     dry       the share of the input to mix into the output, from 0 to 1
     outputs   the network's outputs */
EK_INLINE void ek_back(ek_ends_state *state, float *spectrum, float dry, const ek_outputs outputs)
{
    float values[2 * EK_FILTER_ORDER];
    const float *const present = values + 2 * (EK_FILTER_ORDER - 1 - EK_LOOKAHEAD_FRAMES);
    const float wet = 1.0f - dry;

    /* The low bins are filtered along time. */
    float *history = state->low_history;
    int bin = 0;
    for (; bin < EK_FILTER_BINS; bin++) {
        float taps[2 * EK_FILTER_ORDER];
        float re = 0.0f;
        float im = 0.0f;
        EK_EACH(2 * EK_FILTER_ORDER, i, count) {
            ek_store(taps + i, ek_port_read(outputs.coefficients, 2 * EK_FILTER_ORDER * bin + i, count), count);
        }
        ek_shift_in(history, EK_LOW_HISTORY, spectrum + 2 * bin, values);
        history += EK_LOW_HISTORY;
        for (int i = 0; i < 2 * EK_FILTER_ORDER; i += 2) {
            re += taps[i] * values[i] - taps[i + 1] * values[i + 1];
            im += taps[i] * values[i + 1] + taps[i + 1] * values[i];
        }
        spectrum[2 * bin] = wet * re + dry * present[0];
        spectrum[2 * bin + 1] = wet * im + dry * present[1];
    }

    /* The higher bins are delayed by as much, and get their band's gain. */
    history = state->high_history;
    int band_end = 0;
    for (int band = 0; band < EK_BANDS; band++) {
        const float gain = wet * ek_read_one(outputs.gains, band) + dry;
        band_end += ek_band_widths[band];
        for (; bin < band_end; bin++) {
            ek_shift_in(history, EK_HIGH_HISTORY, spectrum + 2 * bin, values);
            history += EK_HIGH_HISTORY;
            spectrum[2 * bin] = gain * values[0];
            spectrum[2 * bin + 1] = gain * values[1];
        }
    }
}

#endif
