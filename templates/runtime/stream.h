/* Runs the enhancer, which takes whole hops at the model's rate, on blocks of any size at the stream's rate.

   Input gathers until it covers a hop. That hop is enhanced, and its output waits until blocks have taken it all.
   Time is counted in ticks of the lowest rate that is a multiple of both rates.
   A hop need not be a whole number of the stream's samples, so one hop may take a sample more than the next.

   The including file defines EK_HOP, EK_DELAY, the macros of upper_band.h and formats.h, the type ek_stream,
   and the parts of one hop: EK_ANALYZE(ctx, in), EK_ENHANCE(ctx) and EK_SYNTHESIZE(ctx, out). */
#ifndef EK_STREAM_H
#define EK_STREAM_H

#include "formats.h"
#include "resample.h"
#include "upper_band.h"

/* How one sample rate is converted, and where its buffers lie among the floats of a stream's memory.
   edgekit/audio/rates.py computes these. The input's history lies at the start of that memory.
   Spare floats after the buffers let the loops work on whole vectors. */
typedef struct {
    int32_t sample_rate;
    int32_t stream_ticks; /* from one sample of the stream to the next */
    int32_t model_ticks;  /* from one sample of the model to the next */
    int32_t filter_ticks; /* the length of the filter, which serves in both directions */
    int32_t input_taps;   /* the stream's samples that the filter spans */
    int32_t output_taps;  /* the model's samples that the filter spans */
    int32_t delay;        /* of the model and the filters, in samples of the stream */
    int32_t input_at;     /* the hop that is gathering, after its history */
    int32_t dry_at;       /* for the upper band, the model's input: EK_DELAY earlier samples, and a hop */
    int32_t enhanced_at;  /* the model's output, after `output_taps` earlier samples */
    int32_t output_at;    /* the output that waits */
    int32_t floats;       /* the size of all of these */
    const float *filter;
} ek_rate;

/* Gives the greatest common divisor of `a`, which is positive, and `b`. */
EK_INLINE int32_t ek_common_divisor(int32_t a, int32_t b)
{
    while (b != 0) {
        const int32_t rest = a % b;
        a = b;
        b = rest;
    }
    return a;
}

/* Starts `stream`, whose members before its memory are zeros, for blocks of `block` samples at `rate`.
   The output begins with as many zeros as a block can end beyond the last whole hop, which is the least that will do. */
EK_INLINE void ek_stream_start(ek_stream *stream, const ek_rate *rate, int32_t block)
{
    const int32_t hop_ticks = EK_HOP * rate->model_ticks;
    const int32_t common_ticks = ek_common_divisor(hop_ticks, block % hop_ticks * rate->stream_ticks);
    /* Only this rate's memory is touched, in case the caller's file gave the stream less than this file did. */
    memset(stream->memory, 0, sizeof(float) * (size_t)rate->floats);
    stream->block = block;
    stream->waiting = (hop_ticks - common_ticks) / rate->stream_ticks;
    stream->delay = rate->delay + stream->waiting;
}

/* Drops the `dropped` oldest `values`, and moves the `kept` ones after them, in whole vectors, to the start. */
EK_FUNCTION void ek_drop_oldest(float *values, int dropped, int kept)
{
    EK_ROLLED
    for (int i = 0; i < kept; i += EK_LANES) {
        ek_store(values + i, ek_load(values + dropped + i, EK_LANES), EK_LANES);
    }
}

/* Enhances one hop at the model's rate from `in` to `out`, and updates the upper band's gain in `stream`. */
EK_FUNCTION int ek_stream_enhance(ek_stream *stream, const float *in, float *out)
{
    const float *const spectrum = stream->ctx.audio.spectrum;
    EK_ANALYZE(&stream->ctx, in);
    ek_remember_amplitude(stream->top_amplitudes, ek_top_amplitude(spectrum));
    const int status = EK_ENHANCE(&stream->ctx);
    if (status == 0) {
        const float before = stream->top_amplitudes[EK_LOOKAHEAD_FRAMES];
        stream->upper_gain = ek_upper_gain(before, ek_top_amplitude(spectrum), stream->ctx.audio.mix.dry);
        EK_SYNTHESIZE(&stream->ctx, out);
    }
    return status;
}

/* Enhances the `count` samples that `stream` has gathered at `rate`, which is not the model's. */
EK_INLINE int ek_stream_resampled_hop(ek_stream *stream, const ek_rate *rate, int count)
{
    const int stream_ticks = rate->stream_ticks;
    const int model_ticks = rate->model_ticks;
    const int has_upper_band = stream_ticks < model_ticks;
    float *const input = stream->memory + rate->input_at;
    float *const dry = stream->memory + rate->dry_at;
    float *const enhanced = stream->memory + rate->enhanced_at;
    float *const output = stream->memory + rate->output_at;
    float *const resampled = has_upper_band ? dry + EK_DELAY : enhanced;

    /* Each of the model's samples is taken at the last of its ticks, which makes the delay least. */
    const int first_tick = stream_ticks + model_ticks - 1 - stream->phase;
    ek_resample(input - 1, stream_ticks, resampled, model_ticks, EK_HOP, first_tick, rate->filter, rate->input_taps);

    const float last_gain = stream->upper_gain;
    const int status = ek_stream_enhance(stream, resampled, enhanced);
    if (status != 0) {
        return status;
    }

    /* The output's filter delays the fade. It ends early by as much, so that it lies within a hop at both rates. */
    const float filter_delay = 0.5f * (float)(rate->filter_ticks - 1);
    const float fade_ticks = ek_larger((float)(EK_HOP * model_ticks) - filter_delay, 1.0f);
    if (has_upper_band) {
        const ek_fade negated = {-last_gain, -stream->upper_gain, fade_ticks};
        ek_add_faded(enhanced, dry, EK_HOP, &negated, 0.0f, model_ticks);
        ek_drop_oldest(dry, EK_HOP, EK_DELAY);
    }
    ek_resample(enhanced, model_ticks, output, stream_ticks, count, stream->phase, rate->filter, rate->output_taps);
    if (has_upper_band) {
        const ek_fade fade = {last_gain, stream->upper_gain, fade_ticks};
        ek_add_faded(output, input - rate->delay, count, &fade, (float)stream->phase - filter_delay, stream_ticks);
    }

    ek_drop_oldest(stream->memory, count, rate->input_at);
    ek_drop_oldest(enhanced - rate->output_taps, EK_HOP, rate->output_taps);
    stream->phase += count * stream_ticks - EK_HOP * model_ticks;
    return 0;
}

/* Turns the samples that `stream` has gathered at `rate` into as many that wait. None may be waiting before. */
EK_FUNCTION int ek_stream_hop(ek_stream *stream, const ek_rate *rate)
{
    const int count = stream->gathered;
    stream->gathered = 0;
    stream->waiting = count;
    stream->next_output = 0;
    if (rate->filter) {
        return ek_stream_resampled_hop(stream, rate, count);
    }
    return ek_stream_enhance(stream, stream->memory + rate->input_at, stream->memory + rate->output_at);
}

/* Takes one block and gives one. It never writes a sample before it has read that one, so `in` may equal `out`.
     stream      a stream that has been started
     rate        its sample rate
     format      the type of the samples
     in          the block's first sample
     in_stride   the elements from one sample of `in` to the next
     out         receives the first sample of the result
     out_stride  the elements from one sample of `out` to the next */
EK_INLINE int ek_stream_block(ek_stream *stream, const ek_rate *rate, const ek_format *format, const void *in,
                              int in_stride, void *out, int out_stride)
{
    /* Noise shaping makes the samples those of the call for one hop. At another rate it is not worth its cycles. */
    float *const last_error = rate->filter ? NULL : &stream->rounding_error;
    int32_t taken = 0;
    int32_t given = 0;
    while (given < stream->block) {
        const int32_t ticks_left = EK_HOP * rate->model_ticks - stream->phase;
        const int32_t missing = (ticks_left + rate->stream_ticks - 1) / rate->stream_ticks - stream->gathered;
        if (given < taken && stream->waiting > 0) {
            const int32_t count = ek_min(taken - given, stream->waiting);
            void *const to = (char *)out + (ptrdiff_t)given * out_stride * format->sample_bytes;
            format->write(stream->memory + rate->output_at + stream->next_output, to, out_stride, count, last_error);
            stream->next_output += count;
            stream->waiting -= count;
            given += count;
        } else if (missing > 0) {
            const int32_t count = ek_min(stream->block - taken, missing);
            const void *const from = (const char *)in + (ptrdiff_t)taken * in_stride * format->sample_bytes;
            format->read(from, in_stride, stream->memory + rate->input_at + stream->gathered, count);
            stream->gathered += count;
            taken += count;
        } else {
            const int status = ek_stream_hop(stream, rate);
            if (status != 0) {
                return status;
            }
        }
    }
    return 0;
}

#endif
