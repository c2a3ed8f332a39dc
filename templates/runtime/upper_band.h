/* The band above the model's, in a stream whose sample rate is higher than the model's.

   That band gets the gain that the enhancer gave to the top of its own band. No filter splits it off:

       output = gain * input + upsampled(enhanced - gain * downsampled(input))

   Where the enhancer's gain is the same as this one, the bracket is zero, and so are the errors of resampling.
   The including file defines EK_TOP_FIRST_BIN, EK_TOP_BINS and EK_LOOKAHEAD_FRAMES. */
#ifndef EK_UPPER_BAND_H
#define EK_UPPER_BAND_H

#include "amplitude.h"

/* A gain that moves from `from` to `to` in a straight line during `ticks` ticks, and is constant before and after. */
typedef struct {
    float from;
    float to;
    float ticks;
} ek_fade;

/* Gives the amplitude of the top of the model's band in `spectrum`. */
EK_FUNCTION float ek_top_amplitude(const float *spectrum)
{
    return ek_amplitude(spectrum + 2 * EK_TOP_FIRST_BIN, EK_TOP_BINS);
}

/* Gives the upper band's gain from the top's amplitude `before` and `after` the enhancer.
   It is never below `dry`, the share of the input that the attenuation limit and the bypass keep. */
EK_INLINE float ek_upper_gain(float before, float after, float dry)
{
    const float silence = 1e-9f;
    return ek_larger(ek_smaller(after / (before + silence), 1.0f), dry);
}

/* Adds samples under a fading gain to others. It rounds `count` up to whole vectors.
     y           the samples that are added to
     x           the samples that the gain applies to
     count       the number of samples
     fade        the gain
     first_tick  the time of the first sample, from the start of the fade
     ticks       the ticks from one sample to the next */
EK_FUNCTION void ek_add_faded(float *y, const float *x, int count, const ek_fade *fade, float first_tick, int ticks)
{
    static const float lanes[4] = {0.0f, 1.0f, 2.0f, 3.0f};
    const ek_vf start = ek_splat(0.0f);
    const ek_vf end = ek_splat(fade->ticks);
    const ek_vf slope = ek_splat((fade->to - fade->from) / fade->ticks);
    const float from = fade->from;
    /* The times are multiples of a half, which floats add without rounding. */
    ek_vf time = ek_add_n(ek_mul_n(ek_load(lanes, EK_LANES), (float)ticks), first_tick);
    EK_ROLLED
    for (int i = 0; i < count; i += EK_LANES) {
        const ek_vf gain = ek_mul_add_n(ek_minimum(ek_maximum(time, start), end), slope, from);
        ek_store(y + i, ek_mul_add(gain, ek_load(x + i, EK_LANES), ek_load(y + i, EK_LANES)), EK_LANES);
        time = ek_add_n(time, (float)(EK_LANES * ticks));
    }
}

#endif
