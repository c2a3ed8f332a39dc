/* The comparisons and the test signal of the self-test.
   The including file defines EK_VALUE_BITS: 8 or 16 for integers, 32 for floats. */
#ifndef EK_SELFTEST_H
#define EK_SELFTEST_H

#include "bytes.h"

#if EK_VALUE_BITS == 8
typedef int8_t ek_value;
#elif EK_VALUE_BITS == 16
typedef int16_t ek_value;
#else
typedef float ek_value;
#endif

/* Gives element `index` of `values`, which need not be aligned. */
EK_INLINE ek_value ek_value_at(const void *values, size_t index)
{
    ek_value value;
    memcpy(&value, (const uint8_t *)values + index * sizeof value, sizeof value);
    return value;
}

/* Tells whether the magnitude of `difference` is above `tolerance`, or is NaN.
   It compares bits, since -ffast-math would let a float comparison miss a NaN. */
EK_INLINE int ek_exceeds(float difference, float tolerance)
{
    uint32_t difference_bits;
    uint32_t tolerance_bits;
    memcpy(&difference_bits, &difference, sizeof difference_bits);
    memcpy(&tolerance_bits, &tolerance, sizeof tolerance_bits);
    return (difference_bits & 0x7FFFFFFFu) > tolerance_bits;
}

/* Tells whether any element in the first `bytes` of `values` is further than `tolerance` from `expected`. */
EK_INLINE int ek_values_differ(const void *values, const ek_value *expected, size_t bytes, float tolerance)
{
    int differ = 0;
    for (size_t i = 0; i < bytes / sizeof(ek_value); i++) {
        differ |= ek_exceeds((float)ek_value_at(values, i) - (float)expected[i], tolerance);
    }
    return differ;
}

/* Tells whether any of the `count` `samples` is more than 2 LSB from `expected`. */
EK_INLINE int ek_samples_differ(const int16_t *samples, const int16_t *expected, int count)
{
    int differ = 0;
    for (int i = 0; i < count; i++) {
        differ |= samples[i] - expected[i] > 2 || expected[i] - samples[i] > 2;
    }
    return differ;
}

/* Fills `bytes` of `values` with uniform noise from the generator state `seed`.
   An element has `size` bytes, and `is_float` tells float32 from int32.
   The noise has full scale when `frame` is a multiple of 4, and is halved in each of the three frames after that. */
EK_INLINE void ek_noise(void *values, size_t bytes, size_t size, int is_float, int frame, uint32_t *seed)
{
    for (uint8_t *to = (uint8_t *)values; to < (uint8_t *)values + bytes; to += size) {
        *seed = *seed * 1664525u + 1013904223u;
        const int32_t sample = ((int32_t)(*seed >> 16) - 32768) >> (frame % 4);
        const float real = (float)sample / 32768;
        const int16_t half = (int16_t)sample;
        if (is_float) {
            memcpy(to, &real, sizeof real);
        } else if (size == 4) {
            memcpy(to, &sample, sizeof sample);
        } else if (size == 2) {
            memcpy(to, &half, sizeof half);
        } else {
            *to = (uint8_t)(sample >> 8);
        }
    }
}

/* A summary of one frame's results. Integers must be exact, and are compared by their CRC-32.
   Floats may differ in their last bits, so they are compared by a weighted sum, within a share of their magnitude. */
typedef struct {
    uint32_t crc;
    float sum;
    float magnitude;
} ek_digest;

/* Adds `bytes` of `integers` of any type to `digest`. */
EK_INLINE void ek_digest_integers(ek_digest *digest, const void *integers, size_t bytes)
{
    uint32_t crc = ~digest->crc;
    for (size_t i = 0; i < bytes; i++) {
        crc ^= ((const uint8_t *)integers)[i];
        for (int bit = 0; bit < 8; bit++) {
            crc = crc >> 1 ^ (0xEDB88320u & (0u - (crc & 1)));
        }
    }
    digest->crc = ~crc;
}

/* Adds `bytes` of `floats` to `digest`. */
EK_INLINE void ek_digest_floats(ek_digest *digest, const void *floats, size_t bytes)
{
    for (size_t i = 0; i < bytes / sizeof(float); i++) {
        float value;
        memcpy(&value, (const uint8_t *)floats + i * sizeof value, sizeof value);
        digest->sum += i % 3 ? value : -2 * value;
        digest->magnitude += value < 0 ? -value : value;
    }
}

/* Tells whether `digest` differs from the recorded `crc` and `sum`. */
EK_INLINE int ek_digest_differs(const ek_digest *digest, uint32_t crc, float sum)
{
    return digest->crc != crc || ek_exceeds(digest->sum - sum, 2e-5f * digest->magnitude + 1e-5f);
}

#endif
