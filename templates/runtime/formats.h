/* Converts between a stream's sample formats and floats whose full scale is 1.
   The including file defines EK_LOUDEST_SAMPLE. */
#ifndef EK_FORMATS_H
#define EK_FORMATS_H

#include "finite.h"
#include "pcm.h"
#include "strided.h"

/* Converts `count` `samples`, which lie `stride` elements apart, and stores them in `real`. */
typedef void ek_reader(const void *samples, int stride, float *real, int count);

/* Converts `count` values of `real`, and stores them in `samples`, `stride` elements apart.
   `last_error` is the state of the noise shaping in pcm.h, or NULL for plain rounding. Only 16-bit samples use it. */
typedef void ek_writer(const float *real, void *samples, int stride, int count, float *last_error);

/* A stream calls the conversions through pointers, so that firmware links only those of the formats that it uses. */
typedef struct {
    ek_reader *read;
    ek_writer *write;
    int sample_bytes;
} ek_format;

/* An ek_reader for int16_t. */
EK_FUNCTION void ek_read_s16(const void *samples, int stride, float *real, int count)
{
    const ek_strides strides = ek_strides_of(stride);
    EK_ROLLED
    for (int i = 0; i < count; i += EK_LANES) {
        const ek_vi whole = ek_gather_s16((const int16_t *)samples + (ptrdiff_t)i * stride, strides, count - i);
        ek_store(real + i, ek_mul_n(ek_float(whole), 1.0f / 32768), count - i);
    }
}

/* An ek_writer for int16_t. */
EK_FUNCTION void ek_write_s16(const float *real, void *samples, int stride, int count, float *last_error)
{
    if (last_error) {
        ek_to_pcm(real, (int16_t *)samples, stride, count, last_error);
        return;
    }
    const ek_strides strides = ek_strides_of(stride);
    EK_ROLLED
    for (int i = 0; i < count; i += EK_LANES) {
        const ek_vi whole = ek_round_to_bits(ek_load(real + i, count - i), 16);
        ek_scatter_s16((int16_t *)samples + (ptrdiff_t)i * stride, strides, whole, count - i);
    }
}

/* Does the work of an ek_reader for samples in the low `bits` bits of int32_t words. It ignores the other bits. */
EK_INLINE void ek_read_words(const int32_t *samples, int stride, float *real, int count, const int bits)
{
    const ek_strides strides = ek_strides_of(stride);
    EK_ROLLED
    for (int i = 0; i < count; i += EK_LANES) {
        const ek_vi words = ek_gather_s32(samples + (ptrdiff_t)i * stride, strides, count - i);
        ek_store(real + i, ek_mul_n(ek_float(ek_shift_left(words, 32 - bits)), 1.0f / 2147483648.0f), count - i);
    }
}

/* Does the work of an ek_writer for samples of `bits` bits, whose sign fills the rest of their int32_t words. */
EK_INLINE void ek_write_words(const float *real, int32_t *samples, int stride, int count, const int bits)
{
    const ek_strides strides = ek_strides_of(stride);
    EK_ROLLED
    for (int i = 0; i < count; i += EK_LANES) {
        const ek_vi whole = ek_round_to_bits(ek_load(real + i, count - i), bits);
        ek_scatter_s32(samples + (ptrdiff_t)i * stride, strides, whole, count - i);
    }
}

/* An ek_reader for 24-bit samples in int32_t. */
EK_FUNCTION void ek_read_s24(const void *samples, int stride, float *real, int count)
{
    ek_read_words((const int32_t *)samples, stride, real, count, 24);
}

/* An ek_writer for 24-bit samples in int32_t. */
EK_FUNCTION void ek_write_s24(const float *real, void *samples, int stride, int count, float *last_error)
{
    (void)last_error;
    ek_write_words(real, (int32_t *)samples, stride, count, 24);
}

/* An ek_reader for int32_t. */
EK_FUNCTION void ek_read_s32(const void *samples, int stride, float *real, int count)
{
    ek_read_words((const int32_t *)samples, stride, real, count, 32);
}

/* An ek_writer for int32_t. */
EK_FUNCTION void ek_write_s32(const float *real, void *samples, int stride, int count, float *last_error)
{
    (void)last_error;
    ek_write_words(real, (int32_t *)samples, stride, count, 32);
}

/* An ek_reader for floats. A sample that is NaN or far beyond full scale counts as zero. */
EK_FUNCTION void ek_read_float(const void *samples, int stride, float *real, int count)
{
    EK_ROLLED
    for (int i = 0; i < count; i++) {
        real[i] = ((const float *)samples)[(ptrdiff_t)i * stride];
    }
    ek_zero_beyond(real, count, EK_LOUDEST_SAMPLE);
}

/* An ek_writer for floats, which are not clipped. */
EK_FUNCTION void ek_write_float(const float *real, void *samples, int stride, int count, float *last_error)
{
    (void)last_error;
    EK_ROLLED
    for (int i = 0; i < count; i++) {
        ((float *)samples)[(ptrdiff_t)i * stride] = real[i];
    }
}

#endif
