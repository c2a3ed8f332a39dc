/* Pooling, MEAN and REDUCE_MAX: the average or the largest value of a window, for each channel. */
#ifndef EK_PARTS_POOL_H
#define EK_PARTS_POOL_H

#include "arithmetic.h"

/* The height or the width, in positions. */
typedef struct {
    int32_t size;    /* of the input */
    int32_t outputs; /* of the output */
    int32_t window;  /* of a window */
    int32_t stride;  /* from one window to the next */
    int32_t padding; /* by so many, the first window starts before the input */
} ek_pool_axis;

/* An integer average divides by the number of elements inside the input. A mean scales by `factor` instead. */
enum {
    EK_POOL_MAX,
    EK_POOL_AVERAGE,
    EK_POOL_MEAN,
    EK_POOL_SUM /* only in float32 */
};

/* Input and output are contiguous: [batch][y][x][channel]. */
typedef struct {
    ek_pool_axis y;     /* the height */
    ek_pool_axis x;     /* the width */
    int32_t batches;    /* the number of images */
    int32_t channels;   /* of the input, and of the output */
    int32_t mode;       /* one of the four above */
    ek_factor factor;   /* scales the sum of an integer mean */
    int32_t offset;     /* is added to that sum before it is scaled */
    int32_t zero_point; /* is added to it afterwards */
    float low;          /* the least output, which a fused activation may raise */
    float high;         /* the greatest output */
} ek_pool_layer;

/* Pools one channel of one window. `at` is the index of its first element. */
EK_INLINE void ek_pool_window(const ek_pool_layer *l, const void *input, int32_t at, int32_t height, int32_t width,
                              void *out, int size)
{
    const int32_t count = height * width;
    int32_t sum = 0;
    int32_t largest = INT32_MIN;
    float real_sum = 0;
    float real_largest = l->low;
    for (int32_t y = 0; y < height; y++) {
        for (int32_t x = 0; x < width; x++) {
            const int32_t i = at + (y * l->x.size + x) * l->channels;
            if (size == 4) {
                const float value = ((const ek_f32 *)input)[i];
                real_sum += value;
                real_largest = value > real_largest ? value : real_largest;
            } else {
                sum += ek_get(input, i, size);
                largest = ek_max(largest, ek_get(input, i, size));
            }
        }
    }
    if (size == 4) {
        const float total = l->mode == EK_POOL_SUM ? real_sum : real_sum / (float)count;
        *(ek_f32 *)out = ek_clamp_f32(l->mode == EK_POOL_MAX ? real_largest : total, l->low, l->high);
        return;
    }
    if (l->mode == EK_POOL_MAX) {
        sum = largest;
    } else if (l->mode == EK_POOL_AVERAGE) {
        sum = (sum > 0 ? sum + count / 2 : sum - count / 2) / count;
    } else {
        sum = ek_wrapping_add(ek_scale(sum + l->offset, l->factor), l->zero_point);
    }
    ek_put(out, 0, size, ek_clamp(sum, (int32_t)l->low, (int32_t)l->high));
}

EK_INLINE void ek_pool(const ek_pool_layer *layer, const void *input, void *output, int size)
{
    const ek_pool_layer l = *layer;
    int8_t *out = (int8_t *)output;
    for (int32_t line = 0; line < l.batches * l.y.outputs; line++) {
        const int32_t y = line % l.y.outputs * l.y.stride - l.y.padding;
        const int32_t top = ek_max(y, 0);
        const int32_t height = ek_min(y + l.y.window, l.y.size) - top;
        for (int32_t i = 0; i < l.x.outputs; i++) {
            const int32_t x = i * l.x.stride - l.x.padding;
            const int32_t left = ek_max(x, 0);
            const int32_t width = ek_min(x + l.x.window, l.x.size) - left;
            const int32_t at = ((line / l.y.outputs * l.y.size + top) * l.x.size + left) * l.channels;
            for (int32_t c = 0; c < l.channels; c++, out += size) {
                ek_pool_window(&l, input, at + c, height, width, out, size);
            }
        }
    }
}

#endif
