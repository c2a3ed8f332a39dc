/* A polyphase filter that changes the sample rate by a ratio of small whole numbers.

   Time is counted in ticks of the lowest rate that is a multiple of both. The filter has one coefficient a tick. */
#ifndef EK_RESAMPLE_H
#define EK_RESAMPLE_H

#include "strided.h"

/* Computes `count` output samples, each from the input samples at and before its own time.
   Outputs that lie `x_ticks` apart use the same coefficients, so four vectors of those are summed side by side.
   There is no special case for the last of them. So the function may read up to 16 * `y_ticks` floats beyond the
   input, and write meaningless values to as many as 16 * `x_ticks` floats beyond the output.
     x           the input sample at tick 0; at least `taps` earlier ones lie before it
     x_ticks     the ticks from one input sample to the next
     y           receives the output
     y_ticks     the ticks from one output sample to the next
     count       the number of output samples
     first_tick  the time of the first output sample, which is not negative
     filter      `taps` * `x_ticks` coefficients whose sum is 1
     taps        the number of input samples in each sum */
EK_FUNCTION void ek_resample(const float *x, int x_ticks, float *y, int y_ticks, int count, int first_tick,
                             const float *filter, int taps)
{
    const ek_strides y_strides = ek_strides_of(x_ticks);
    const int x_apart = EK_LANES * y_ticks;
    const int y_apart = EK_LANES * x_ticks;
    const float gain = (float)x_ticks;
    EK_ROLLED
    for (int first = 0; first < x_ticks; first++) {
        const int tick = first_tick + first * y_ticks;
        const float *oldest = x + tick / x_ticks - (taps - 1);
        EK_ROLLED
        for (float *to = y + first; to < y + count; to += 4 * y_apart) {
            const float *const phase = filter + tick % x_ticks;
            ek_strides at = ek_strides_of(y_ticks);
            ek_vf sum0 = ek_splat(0.0f);
            ek_vf sum1 = sum0;
            ek_vf sum2 = sum0;
            ek_vf sum3 = sum0;
            EK_ROLLED
            for (int tap = taps - 1; tap >= 0; tap--) {
                /* A gather is slow to give its result, so each starts one product before that is needed. */
                const ek_vf x0 = ek_gather(oldest, at);
                const float weight = phase[tap * x_ticks];
                const ek_vf x1 = ek_gather(oldest + x_apart, at);
                sum0 = ek_scale_add(x0, weight, sum0);
                const ek_vf x2 = ek_gather(oldest + 2 * x_apart, at);
                sum1 = ek_scale_add(x1, weight, sum1);
                const ek_vf x3 = ek_gather(oldest + 3 * x_apart, at);
                sum2 = ek_scale_add(x2, weight, sum2);
                at = ek_next_places(at);
                sum3 = ek_scale_add(x3, weight, sum3);
            }
            ek_scatter(to, y_strides, ek_mul_n(sum0, gain));
            ek_scatter(to + y_apart, y_strides, ek_mul_n(sum1, gain));
            ek_scatter(to + 2 * y_apart, y_strides, ek_mul_n(sum2, gain));
            ek_scatter(to + 3 * y_apart, y_strides, ek_mul_n(sum3, gain));
            oldest += 4 * x_apart;
        }
    }
}

#endif
