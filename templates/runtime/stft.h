/* The streaming STFT, one hop of EK_HOP samples at a time.

   A frame is EK_PADDING zeros, EK_KEPT samples from earlier hops, the new hop, and zeros up to EK_N_FFT.
   `history` holds EK_KEPT floats, `overlap` one more, `spectrum` and `scratch` EK_N_FFT + 2. `window`
   carries the factor 1/2 that the FFT leaves out, and serves both ways; `gains` undoes its overlapped squares and the
   FFT's scale for each sample of a hop. Samples are 16-bit when `pcm` is set, and else floats in +-1. */
#ifndef EK_STFT_H
#define EK_STFT_H

#include "fft.h"
#include "finite.h"
#include "vector.h"

#define EK_SPAN (EK_KEPT + EK_HOP)

EK_INLINE void ek_analyze(const void *samples, const int pcm, const float *window, const float *roots, float *history,
                          float *spectrum, float *scratch)
{
    float *const frame = EK_FFT_PASSES % 2 ? spectrum : scratch, *const other = EK_FFT_PASSES % 2 ? scratch : spectrum;
    float *const span = frame + EK_PADDING;
#if EK_SPAN < EK_N_FFT
    memset(frame, 0, sizeof(float) * EK_N_FFT);
#endif
    EK_EACH(EK_KEPT, i, count) ek_store(span + i, ek_load(history + i, count), count);
    EK_EACH(EK_HOP, i, count) {
        const ek_vf x = pcm ? ek_mul_n(ek_load_s16((const int16_t *)samples + i, count), 1.0f / 32768)
                            : ek_load((const float *)samples + i, count);
        ek_store(span + EK_KEPT + i, x, count);
    }
    if (!pcm) ek_zero_beyond(span + EK_KEPT, EK_HOP, EK_LOUDEST_SAMPLE);
    EK_EACH(EK_KEPT, i, count) ek_store(history + i, ek_load(span + EK_HOP + i, count), count);
    EK_EACH(EK_SPAN, i, count) {
        ek_store(span + i, ek_mul(ek_load(span + i, count), ek_load(window + EK_PADDING + i, count)), count);
    }
    ek_fft(frame, other, roots);
    scratch[EK_N_FFT] = scratch[0];
    scratch[EK_N_FFT + 1] = scratch[1];
    ek_fft_untangle(scratch, spectrum, roots, 1.0f);
}

/* Feeding part of each rounding error into the next sample tilts the rounding noise as speech is tilted, which matters
   with a quiet microphone. No sample is off by more than 0.8 steps, and silence stays silent. */
EK_INLINE void ek_to_pcm(const float *real, int16_t *samples, float *last_error)
{
    float error = *last_error;
    EK_ROLLED for (int i = 0; i < EK_HOP; i++) {
        const float wanted = real[i] + 0.6f * error;
        const int32_t whole = ek_nearest(wanted);
        error = (float)whole - wanted;
        samples[i] = (int16_t)ek_saturate_s16(whole);
    }
    *last_error = error * error < 1.0f ? error : 0.0f;
}

EK_INLINE void ek_synthesize(void *samples, const int pcm, const float *window, const float *gains, const float *roots,
                             float *overlap, float *spectrum, float *scratch)
{
    float *const span = (EK_FFT_PASSES % 2 ? spectrum : scratch) + EK_PADDING;
    window += EK_PADDING;
    spectrum[1] = spectrum[EK_N_FFT + 1] = 0.0f;
    ek_fft_untangle(spectrum, scratch, roots, -1.0f);
    ek_fft(scratch, spectrum, roots);
    EK_EACH(EK_KEPT, i, count) {
        const ek_vf x = ek_load(span + i, count);
        ek_store(span + i, ek_mul_add(x, ek_load(window + i, count), ek_load(overlap + i, count)), count);
    }
    EK_EACH(EK_HOP, i, count) {
        float *const tail = span + EK_KEPT + i;
        ek_store(tail, ek_mul(ek_load(tail, count), ek_load(window + EK_KEPT + i, count)), count);
    }
    EK_EACH(EK_KEPT, i, count) ek_store(overlap + i, ek_load(span + EK_HOP + i, count), count);
    float *const real = pcm ? span : (float *)samples;
    EK_EACH(EK_HOP, i, count) {
        const ek_vf x = ek_mul(ek_load(span + i, count), ek_load(gains + i, count));
        ek_store(real + i, pcm ? ek_mul_n(x, 32768.0f) : x, count);
    }
    if (pcm) ek_to_pcm(real, (int16_t *)samples, overlap + EK_KEPT);
}

#endif
