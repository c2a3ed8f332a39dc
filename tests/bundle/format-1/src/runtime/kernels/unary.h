/* Functions of one value, over contiguous elements. The output may be the input. */
#ifndef EK_UNARY_H
#define EK_UNARY_H

#include <math.h>

#include "arithmetic.h"

/* Any function of int8: table[x + 128]. */
EK_FUNCTION void ek_table(const int8_t *table, int32_t count, const void *input, void *output)
{
#if EK_HELIUM
    __asm__ volatile("vmov.i8 q2, #128\n"
                     "dlstp.8 lr, %[count]\n"
                     "1: vldrb.8 q0, [%[input]], #16\n"
                     "veor q0, q0, q2\n"
                     "vldrb.u8 q1, [%[table], q0]\n"
                     "vstrb.8 q1, [%[output]], #16\n"
                     "letp lr, 1b"
                     : [input] "+&r"(input), [output] "+&r"(output)
                     : [count] "r"(count), [table] "r"(table)
                     : "q0", "q1", "q2", "lr", "memory");
#else
    const int8_t *x = (const int8_t *)input, *const end = x + count, *const middle = table + 128;
    int8_t *y = (int8_t *)output;
    for (; end - x >= 4; x += 4, y += 4) {
        const int8_t a = middle[x[0]], b = middle[x[1]], c = middle[x[2]], d = middle[x[3]];
        y[0] = a, y[1] = b, y[2] = c, y[3] = d;
    }
    while (x < end) *y++ = middle[*x++];
#endif
}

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
        int32_t x = ek_load(input, i, l.input_size) - l.input_zero_point;
        x = x < 0 ? l.negative_sign * ek_scale_small(x * l.gain, l.negative) : ek_scale_small(x * l.gain, l.factor);
        ek_store(output, i, l.size, ek_clamp(ek_wrapping_add(x, l.zero_point), l.low, l.high));
    }
}

/* The int16 logistic function and tanh: straight lines between the points of one curve. A point is its value in the
   upper half of a word and the rise to the next in the lower. With `gate`, the result multiplies the input (SiLU). */
typedef struct {
    const uint32_t *curve;
    int32_t count, multiplier, shift;
    ek_factor factor;
} ek_sigmoid_layer;

/* q0 is the input and q1 its scaled form; the result is q2. */
#define EK_SIGMOID_LOOP(bits, drop, sign, ...)                                                                         \
    __asm__ volatile("dlstp.32 lr, %[count]\n"                                                                         \
                     "1: vldrh.s32 q0, [%[input]], #8\n"                                                               \
                     "vmul.i32 q1, q0, %[multiplier]\n vrshl.s32 q1, %[shift]\n"                                       \
                     "vabs.s32 q2, q1\n vmin.s32 q2, q2, %q[limit]\n"                                                  \
                     "vshr.u32 q3, q2, #" bits "\n"                                                                    \
                     "vldrw.u32 q4, [%[curve], q3, uxtw #2]\n"                                                         \
                     "vsli.32 q2, %q[zero], #" bits "\n vmullb.u16 q2, q2, q4\n"                                       \
                     "vshr.u32 q4, q4, #16\n vmla.s32 q2, q4, %[one_step]\n"                                           \
                     "vrshr.u32 q2, q2, #" drop "\n" sign "vstrh.32 q2, [%[output]], #8\n"                             \
                     "letp lr, 1b"                                                                                     \
                     : [input] "+&l"(input), [output] "+&l"(output)                                                    \
                     : [count] "r"(l.count), [multiplier] "r"(l.multiplier), [shift] "r"(-l.shift),                    \
                       [curve] "r"(l.curve), [one_step] "r"(1 << step_bits), [limit] "w"(vdupq_n_s32(limit)),          \
                       [zero] "w"(vdupq_n_s32(0)), __VA_ARGS__                                                         \
                     : "q0", "q1", "q2", "q3", "q4", "lr", EK_VPR, "memory")
#define EK_MIRROR "vpt.s32 lt, q1, zr\n vsubt.i32 q2, %q[one], q2\n"

EK_INLINE void ek_sigmoid_line(const ek_sigmoid_layer *layer, const void *input, void *output, int is_tanh, int gate)
{
    const ek_sigmoid_layer l = *layer;
    const int step_bits = is_tanh ? 8 : 9, drop = is_tanh ? 8 : 10;
    const int32_t limit = (is_tanh ? 255 : 254) << step_bits;
#if EK_HELIUM
    if (is_tanh) {
        EK_SIGMOID_LOOP("8", "8", "vsub.i32 q2, q2, %[one]\n vpt.s32 lt, q1, zr\n vnegt.s32 q2, q2\n",
                        [one] "r"(32768));
        return;
    }
    if (!gate) {
        EK_SIGMOID_LOOP("9", "10", EK_MIRROR, [one] "w"(vdupq_n_s32(32768)));
        return;
    }
    if (l.factor.shift < 0) {
        EK_SIGMOID_LOOP("9", "10",
                        EK_MIRROR "vmul.i32 q2, q2, q0\n" EK_SCALE("q2", "%[out_multiplier]", "%[fix]", "%[out_shift]")
                        "vqmovnb.s32 q2, q2\n",
                        [one] "w"(vdupq_n_s32(32768)), [out_multiplier] "r"(l.factor.multiplier), [fix] "r"(1),
                        [out_shift] "r"(l.factor.shift));
        return;
    }
#endif
    for (int32_t i = 0; i < l.count; i++) {
        const int32_t x = ek_load(input, i, 2), scaled = (x * l.multiplier + (1 << l.shift >> 1)) >> l.shift;
        const uint32_t size = (uint32_t)ek_min(scaled < 0 ? -scaled : scaled, limit);
        const uint32_t point = l.curve[size >> step_bits];
        const uint32_t line = (point >> 16 << step_bits) + (size & ((1u << step_bits) - 1)) * (point & 0xFFFF);
        int32_t y = (int32_t)((line + (1u << (drop - 1))) >> drop);
        y = scaled < 0 ? 32768 - y : is_tanh ? y - 32768 : y;
        ek_store(output, i, 2, gate ? ek_saturate_s16(ek_scale_small(x * y, l.factor)) : y);
    }
}

EK_FUNCTION void ek_logistic_s16(const ek_sigmoid_layer *layer, const void *input, void *output)
{
    ek_sigmoid_line(layer, input, output, 0, 0);
}

EK_FUNCTION void ek_silu_s16(const ek_sigmoid_layer *layer, const void *input, void *output)
{
    ek_sigmoid_line(layer, input, output, 0, 1);
}

EK_FUNCTION void ek_tanh_s16(const ek_sigmoid_layer *layer, const void *input, void *output)
{
    ek_sigmoid_line(layer, input, output, 1, 0);
}

/* float32. Only the leaky ReLU uses `alpha`. */
#define EK_UNARY_F32(name, formula)                                                                                    \
    EK_FUNCTION void name(float alpha, int32_t count, const void *input, void *output)                                 \
    {                                                                                                                  \
        (void)alpha;                                                                                                   \
        for (int32_t i = 0; i < count; i++) {                                                                          \
            const float x = ((const ek_f32 *)input)[i];                                                                \
            ((ek_f32 *)output)[i] = formula;                                                                           \
        }                                                                                                              \
    }

EK_UNARY_F32(ek_logistic_f32, 1 / (1 + expf(-ek_clamp_f32(x, -80, 80))))
EK_UNARY_F32(ek_silu_f32, x / (1 + expf(-ek_clamp_f32(x, -80, 80))))
EK_UNARY_F32(ek_tanh_f32, tanhf(x))
EK_UNARY_F32(ek_relu_f32, x > 0 ? x : 0)
EK_UNARY_F32(ek_relu6_f32, ek_clamp_f32(x, 0, 6))
EK_UNARY_F32(ek_leaky_relu_f32, x > 0 ? x : x * alpha)
EK_UNARY_F32(ek_hard_swish_f32, x * ek_clamp_f32(x + 3, 0, 6) / 6)

#endif
