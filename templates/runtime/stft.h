/* The streaming short-time Fourier transform (STFT), one hop of EK_HOP samples at a time.

   A frame has EK_N_FFT samples. The analysis window covers the history and the new hop.
   The synthesis window covers the newest samples only, so the output lags the input by EK_OVERLAP samples.

       frame:       | zeros | EK_HISTORY earlier samples   | EK_HOP new samples | zeros |
       analysis:            ^ EK_ANALYSIS_START
       synthesis:                       | EK_OVERLAP       | EK_HOP             |
                                        ^ EK_SYNTHESIS_START

   The including file defines those macros, those of fft.h, the type ek_stft_state, and these tables:
     ek_analysis_window   EK_N_FFT values, halved because the FFT gives twice the transform
     ek_synthesis_window  EK_OVERLAP + EK_HOP values, also halved; left out when EK_SHARED_WINDOW is 1
     ek_gains             for each sample of a hop, the factor that undoes both windows and the FFT's scale
     ek_roots             the twiddle factors; see fft.h */
#ifndef EK_STFT_H
#define EK_STFT_H

#include "fft.h"
#include "pcm.h"
#include "vector.h"

#define EK_SPAN (EK_HISTORY + EK_HOP)

/* The samples of the history, and of the overlap, that are still in it after the next hop. */
#define EK_KEPT_HISTORY (EK_HISTORY > EK_HOP ? EK_HISTORY - EK_HOP : 0)
#define EK_KEPT_OVERLAP (EK_OVERLAP > EK_HOP ? EK_OVERLAP - EK_HOP : 0)

#if EK_SHARED_WINDOW
#define ek_synthesis_window (ek_analysis_window + EK_SYNTHESIS_START)
#else
EK_STATIC_ASSERT(sizeof ek_synthesis_window == sizeof(float) * (EK_OVERLAP + EK_HOP), synthesis_window_size);
#endif
EK_STATIC_ASSERT(sizeof ek_analysis_window == sizeof(float) * EK_N_FFT, analysis_window_size);
EK_STATIC_ASSERT(sizeof ek_gains == sizeof(float) * EK_HOP, one_gain_for_each_sample);
EK_STATIC_ASSERT(sizeof ek_roots == sizeof(float) * 2 * EK_FFT_ROOTS, twiddle_table_size);
EK_STATIC_ASSERT(EK_ANALYSIS_START + EK_HISTORY == EK_SYNTHESIS_START + EK_OVERLAP, windows_end_together);
EK_STATIC_ASSERT(sizeof((ek_stft_state *)0)->history >= sizeof(float) * EK_HISTORY, history_size);
EK_STATIC_ASSERT(sizeof((ek_stft_state *)0)->overlap >= sizeof(float) * EK_OVERLAP, overlap_size);

/* The type of the samples: floats whose full scale is 1, or int16_t. */
enum { EK_FLOAT_SAMPLES, EK_PCM_SAMPLES };

/* Takes one hop of input, and computes the spectrum of the frame that ends with it.
     state     the stream's history, which is updated
     samples   EK_HOP samples
     format    EK_FLOAT_SAMPLES or EK_PCM_SAMPLES
     spectrum  receives EK_N_FFT / 2 + 1 (real, imaginary) pairs
     scratch   a work buffer of the same size */
EK_INLINE void ek_analyze(ek_stft_state *state, const void *samples, const int format, float *spectrum, float *scratch)
{
    /* Each pass of the FFT writes to the other buffer. The frame starts where the last pass will end in `scratch`. */
    float *const frame = EK_FFT_PASSES % 2 ? spectrum : scratch;
    float *const other = EK_FFT_PASSES % 2 ? scratch : spectrum;
    float *const span = frame + EK_ANALYSIS_START;
    float *const history = state->history;
    const float *const window = ek_analysis_window + EK_ANALYSIS_START;
#if EK_SPAN < EK_N_FFT
    memset(frame, 0, sizeof(float) * EK_N_FFT);
#endif
    EK_EACH(EK_HISTORY, i, count) {
        ek_store(span + i, ek_mul(ek_load(history + i, count), ek_load(window + i, count)), count);
    }
    EK_EACH(EK_KEPT_HISTORY, i, count) {
        ek_store(history + i, ek_load(history + EK_HOP + i, count), count);
    }
    /* The new samples go to the end of the history, or to the frame if the history has no room for them all. */
    float *const newest = EK_HISTORY >= EK_HOP ? history + EK_KEPT_HISTORY : span + EK_HISTORY;
    EK_EACH(EK_HOP, i, count) {
        const ek_vf x = format == EK_PCM_SAMPLES
                            ? ek_mul_n(ek_load_s16((const int16_t *)samples + i, count), 1.0f / 32768)
                            : ek_load((const float *)samples + i, count);
        ek_store(newest + i, x, count);
    }
    EK_EACH(EK_HISTORY < EK_HOP ? EK_HISTORY : 0, i, count) {
        ek_store(history + i, ek_load(span + EK_HOP + i, count), count);
    }
    EK_EACH(EK_HOP, i, count) {
        const ek_vf x = ek_mul(ek_load(newest + i, count), ek_load(window + EK_HISTORY + i, count));
        ek_store(span + EK_HISTORY + i, x, count);
    }
    ek_fft(frame, other, ek_roots);
    scratch[EK_N_FFT] = scratch[0];
    scratch[EK_N_FFT + 1] = scratch[1];
    ek_fft_split(scratch, spectrum, ek_roots, 1.0f);
}

/* Takes one spectrum, and gives one hop of output by overlap-add.
     state     the stream's overlap, which is updated
     samples   receives EK_HOP samples
     format    EK_FLOAT_SAMPLES or EK_PCM_SAMPLES
     spectrum  EK_N_FFT / 2 + 1 (real, imaginary) pairs, which are overwritten
     scratch   a work buffer of the same size */
EK_INLINE void ek_synthesize(ek_stft_state *state, void *samples, const int format, float *spectrum, float *scratch)
{
    float *const span = (EK_FFT_PASSES % 2 ? spectrum : scratch) + EK_SYNTHESIS_START;
    float *const overlap = state->overlap;
    const float *const window = ek_synthesis_window;
    /* The DC and Nyquist bins of a real signal have no imaginary part. */
    spectrum[1] = 0.0f;
    spectrum[EK_N_FFT + 1] = 0.0f;
    ek_fft_split(spectrum, scratch, ek_roots, -1.0f);
    ek_fft(scratch, spectrum, ek_roots);

    /* The first hop of the frame completes the output. The overlap reaches into its first samples, or into all. */
    float *const real = format == EK_PCM_SAMPLES ? span : (float *)samples;
    const int reached = EK_OVERLAP - EK_KEPT_OVERLAP;
    EK_EACH(reached, i, count) {
        const ek_vf x = ek_mul_add(ek_load(span + i, count), ek_load(window + i, count), ek_load(overlap + i, count));
        ek_store(real + i, ek_mul(x, ek_load(ek_gains + i, count)), count);
    }
    EK_EACH(EK_HOP - reached, i, count) {
        const ek_vf x = ek_mul(ek_load(span + reached + i, count), ek_load(window + reached + i, count));
        ek_store(real + reached + i, ek_mul(x, ek_load(ek_gains + reached + i, count)), count);
    }

    /* The rest of the frame joins what is left of the overlap. */
    EK_EACH(EK_KEPT_OVERLAP, i, count) {
        const ek_vf x = ek_load(span + EK_HOP + i, count);
        const ek_vf earlier = ek_load(overlap + EK_HOP + i, count);
        ek_store(overlap + i, ek_mul_add(x, ek_load(window + EK_HOP + i, count), earlier), count);
    }
    EK_EACH(reached, i, count) {
        const int at = EK_KEPT_OVERLAP + i;
        ek_store(overlap + at, ek_mul(ek_load(span + EK_HOP + at, count), ek_load(window + EK_HOP + at, count)), count);
    }
    if (format == EK_PCM_SAMPLES) {
        ek_to_pcm(real, (int16_t *)samples, 1, EK_HOP, &state->rounding_error);
    }
}

#endif
