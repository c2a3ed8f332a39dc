/* QUANTIZE and DEQUANTIZE where one side is float32, int32 or uint8. The elements are contiguous. */
#ifndef EK_CONVERT_H
#define EK_CONVERT_H

#include "parts/arithmetic.h"

enum {
    EK_TYPE_INT8,
    EK_TYPE_UINT8,
    EK_TYPE_INT16,
    EK_TYPE_INT32,
    EK_TYPE_FLOAT32
};

typedef struct {
    int32_t count;
    int32_t input_type;
    int32_t output_type;
    int32_t input_zero_point;
    int32_t zero_point; /* of the output */
    int32_t low;        /* the limits of an integer output */
    int32_t high;
    ek_factor factor; /* between two integer types: the input's scale over the output's */
    float scale;      /* to or from float32: the scale of the integer side */
} ek_convert_layer;

/* Element i of an array of integers. */
EK_INLINE int32_t ek_convert_get(const void *array, int32_t i, int32_t type)
{
    if (type == EK_TYPE_UINT8) {
        return ((const uint8_t *)array)[i];
    }
    return type == EK_TYPE_INT32 ? ((const ek_s32 *)array)[i] : ek_get(array, i, type == EK_TYPE_INT8 ? 1 : 2);
}

/* The steps of `scale` that are nearest to `real`, with halves away from zero. A NaN counts as zero. */
EK_INLINE int32_t ek_convert_steps(float real, const volatile float *scale)
{
    uint32_t bits;
    memcpy(&bits, &real, sizeof bits);
    if ((bits & 0x7FFFFFFFu) > 0x7F800000u) {
        return 0;
    }
    /* The scale is volatile, so that -ffast-math cannot multiply by its reciprocal, which rounds differently. */
    const float steps = ek_clamp_f32(real / *scale, -131072.0f, 131072.0f);
    const int32_t whole = (int32_t)steps;
    const float rest = steps - (float)whole;
    return whole + (rest >= 0.5f) - (rest <= -0.5f);
}

/* Converts layer->count elements of `input` to `output`. */
EK_FUNCTION void ek_convert(const ek_convert_layer *layer, const void *input, void *output)
{
    const ek_convert_layer l = *layer;
    for (int32_t i = 0; i < l.count; i++) {
        int32_t x;
        if (l.input_type == EK_TYPE_FLOAT32) {
            x = ek_convert_steps(((const ek_f32 *)input)[i], &layer->scale);
        } else {
            x = ek_wrapping_add(ek_convert_get(input, i, l.input_type), -l.input_zero_point);
            if (l.output_type == EK_TYPE_FLOAT32) {
                ((ek_f32 *)output)[i] = l.scale * (float)x;
                continue;
            }
            x = ek_scale(x, l.factor);
        }
        x = ek_clamp(ek_wrapping_add(x, l.zero_point), l.low, l.high);
        if (l.output_type == EK_TYPE_INT32) {
            ((ek_s32 *)output)[i] = x;
        } else {
            ek_put(output, i, l.output_type == EK_TYPE_INT16 ? 2 : 1, x);
        }
    }
}

#endif
