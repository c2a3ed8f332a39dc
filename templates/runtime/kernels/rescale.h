/* Changes the scale of contiguous integers. The output may be the input. */
#ifndef EK_RESCALE_H
#define EK_RESCALE_H

#include "parts/arithmetic.h"

/* Requantization, ReLUs and products with a scalar where one side is int16: (x - input_zero_point) * gain, scaled by
   `factor`. Values below the zero point are scaled by `negative` and then multiplied by `negative_sign`. */
typedef struct {
    ek_factor factor, negative;
    int32_t count, gain;
    int16_t input_zero_point, zero_point, low, high;
    int8_t negative_sign, input_size, size, linear; /* linear: int16 to int16 with one factor and no zero points */
} ek_rescale_layer;

EK_FUNCTION void ek_rescale(const ek_rescale_layer *layer, const void *input, void *output)
{
    const ek_rescale_layer l = *layer;
#if EK_HELIUM
    if (l.linear) {
        __asm__ volatile("dlstp.32 lr, %[count]\n"
                         "1: vldrh.s32 q0, [%[input]], #8\n"
                         "vmul.i32 q0, q0, %[gain]\n" EK_SCALE("q0", "%[multiplier]", "%[fix]", "%[shift]")
                         "vmax.s32 q0, q0, %q[low]\n vmin.s32 q0, q0, %q[high]\n"
                         "vstrh.32 q0, [%[output]], #8\n"
                         "letp lr, 1b"
                         : [input] "+&l"(input), [output] "+&l"(output)
                         : [count] "r"(l.count), [gain] "r"((uint32_t)l.gain << ek_max(l.factor.shift, 0)),
                           [multiplier] "r"(l.factor.multiplier), [fix] "r"(l.factor.shift < 0),
                           [shift] "r"(ek_min(l.factor.shift, 0)), [low] "w"(vdupq_n_s32(l.low)),
                           [high] "w"(vdupq_n_s32(l.high))
                         : "q0", "lr", "memory");
        return;
    }
#endif
    for (int32_t i = 0; i < l.count; i++) {
        int32_t x = ek_get(input, i, l.input_size) - l.input_zero_point;
        x = x < 0 ? l.negative_sign * ek_scale_small(x * l.gain, l.negative) : ek_scale_small(x * l.gain, l.factor);
        ek_put(output, i, l.size, ek_clamp(ek_wrapping_add(x, l.zero_point), l.low, l.high));
    }
}

#endif
