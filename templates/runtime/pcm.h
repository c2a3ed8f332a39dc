/* Rounding samples to 16 bits. */
#ifndef EK_PCM_H
#define EK_PCM_H

#include "rounding.h"
#include "saturate.h"

/* Rounds to 16 bits with first-order noise shaping, which moves the rounding noise to low frequencies.
   Speech masks it there, which matters with a quiet microphone.
   No sample is off by more than 0.8 LSB, and silence stays silent.
     real        values whose full scale is 1
     samples     receives them, rounded and saturated
     stride      the distance from one element of `samples` to the next
     count       the number of values
     last_error  the rounding error of the previous sample, which is updated */
EK_INLINE void ek_to_pcm(const float *real, int16_t *samples, int stride, int count, float *last_error)
{
    float error = *last_error;
    EK_ROLLED
    for (int i = 0; i < count; i++) {
        const float wanted = ek_fused(0.6f, error, real[i] * 32768.0f);
        const int32_t rounded = ek_nearest(wanted);
        error = (float)rounded - wanted;
        samples[(ptrdiff_t)i * stride] = (int16_t)ek_saturate_s16(rounded);
    }
    *last_error = error * error < 1.0f ? error : 0.0f;
}

#endif
