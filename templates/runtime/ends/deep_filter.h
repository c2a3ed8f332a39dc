/* DeepFilterNet3's float stages: normalized band levels and low bins go into the network; band gains and the
   coefficients of a filter along time come out. The includer defines EK_BANDS, EK_FILTER_BINS, EK_FILTER_ORDER,
   EK_LOOKAHEAD, EK_ALPHA, EK_NORM_FLOOR, ek_band_widths and ek_initial_means.

   The state is the running means (bands, then filtered bins), then each filtered bin's last EK_FILTER_ORDER - 1
   values, then each higher bin's last EK_LOOKAHEAD values; oldest first. */
#ifndef EK_ENDS_DEEP_FILTER_H
#define EK_ENDS_DEEP_FILTER_H

#include <math.h>

#include "../port.h"

#define EK_MEANS (EK_BANDS + EK_FILTER_BINS)

EK_INLINE float ek_read_one(const ek_port port, int at) { return ek_first(ek_port_read(port, at, 1)); }
EK_INLINE void ek_write_one(const ek_port port, int at, float x) { ek_port_write(port, at, ek_splat(x), 1); }

EK_INLINE void ek_ends_init(float *state) { memcpy(state, ek_initial_means, sizeof ek_initial_means); }

EK_INLINE void ek_front(float *means, const float *spectrum, float gain, const ek_port erb_features,
                        const ek_port features)
{
    const float *x = spectrum;
    for (int band = 0; band < EK_BANDS; band++) {
        float power = 0.0f;
        for (const float *end = x + 2 * ek_band_widths[band]; x < end; x += 2) power += x[0] * x[0] + x[1] * x[1];
        const float level = 10.0f * log10f(gain * gain * power / (float)ek_band_widths[band] + 1e-10f);
        means[band] = EK_ALPHA * means[band] + (1.0f - EK_ALPHA) * level;
        ek_write_one(erb_features, band, (level - means[band]) * (1.0f / 40));
    }
    for (int bin = 0; bin < EK_FILTER_BINS; bin++) {
        const float re = gain * spectrum[2 * bin], im = gain * spectrum[2 * bin + 1];
        float mean = EK_ALPHA * means[EK_BANDS + bin] + (1.0f - EK_ALPHA) * sqrtf(re * re + im * im);
        means[EK_BANDS + bin] = mean = mean > EK_NORM_FLOOR ? mean : EK_NORM_FLOOR;
        const float scale = 1.0f / sqrtf(mean);
        ek_write_one(features, 2 * bin, re * scale);
        ek_write_one(features, 2 * bin + 1, im * scale);
    }
}

/* Appends the bin to its `kept` past values, and gives all kept + 1 of them in `values`. */
EK_INLINE void ek_remember(float *past, const int kept, const float *bin, float *values)
{
    for (int i = 0; i < 2 * kept; i++) values[i] = past[i];
    values[2 * kept] = bin[0];
    values[2 * kept + 1] = bin[1];
    for (int i = 0; i < 2 * kept; i++) past[i] = values[i + 2];
}

EK_INLINE void ek_back(float *state, float *spectrum, float dry, const ek_port coefficients, const ek_port gains)
{
    float *past = state + EK_MEANS, values[2 * EK_FILTER_ORDER];
    const float *const present = values + 2 * (EK_FILTER_ORDER - 1 - EK_LOOKAHEAD), wet = 1.0f - dry;
    int bin = 0;
    for (; bin < EK_FILTER_BINS; bin++, past += 2 * (EK_FILTER_ORDER - 1)) {
        float taps[2 * EK_FILTER_ORDER], re = 0.0f, im = 0.0f;
        EK_EACH(2 * EK_FILTER_ORDER, i, count) {
            ek_store(taps + i, ek_port_read(coefficients, 2 * EK_FILTER_ORDER * bin + i, count), count);
        }
        ek_remember(past, EK_FILTER_ORDER - 1, spectrum + 2 * bin, values);
        for (int i = 0; i < 2 * EK_FILTER_ORDER; i += 2) {
            re += taps[i] * values[i] - taps[i + 1] * values[i + 1];
            im += taps[i] * values[i + 1] + taps[i + 1] * values[i];
        }
        spectrum[2 * bin] = wet * re + dry * present[0];
        spectrum[2 * bin + 1] = wet * im + dry * present[1];
    }
    for (int band = 0, end = 0; band < EK_BANDS; band++) {
        const float gain = wet * ek_read_one(gains, band) + dry;
        for (end += ek_band_widths[band]; bin < end; bin++, past += 2 * EK_LOOKAHEAD) {
            ek_remember(past, EK_LOOKAHEAD, spectrum + 2 * bin, values);
            spectrum[2 * bin] = gain * values[0];
            spectrum[2 * bin + 1] = gain * values[1];
        }
    }
}

#endif
