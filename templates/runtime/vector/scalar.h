/* The operations of ../vector.h on one lane, in plain C. That file defines ek_larger and ek_smaller first. */
#ifndef EK_VECTOR_SCALAR_H
#define EK_VECTOR_SCALAR_H

#include "../rounding.h"
#include "../saturate.h"

#define EK_LANES 1
#define EK_COUNT(total, done) 1
typedef float ek_vf;
typedef int32_t ek_vi;

EK_INLINE ek_vf ek_splat(float x)
{
    return x;
}

EK_INLINE ek_vf ek_add(ek_vf a, ek_vf b)
{
    return a + b;
}

EK_INLINE ek_vf ek_sub(ek_vf a, ek_vf b)
{
    return a - b;
}

EK_INLINE ek_vf ek_mul(ek_vf a, ek_vf b)
{
    return a * b;
}

EK_INLINE ek_vf ek_add_n(ek_vf a, float b)
{
    return a + b;
}

EK_INLINE ek_vf ek_mul_n(ek_vf a, float b)
{
    return a * b;
}

EK_INLINE ek_vf ek_maximum(ek_vf a, ek_vf b)
{
    return ek_larger(a, b);
}

EK_INLINE ek_vf ek_minimum(ek_vf a, ek_vf b)
{
    return ek_smaller(a, b);
}

EK_INLINE ek_vf ek_mul_add(ek_vf a, ek_vf b, ek_vf c)
{
    return ek_fused(a, b, c);
}

EK_INLINE ek_vf ek_mul_add_n(ek_vf a, ek_vf b, float c)
{
    return ek_fused(a, b, c);
}

EK_INLINE ek_vf ek_sub_mul(ek_vf c, ek_vf a, ek_vf b)
{
    return ek_fused_sub(c, a, b);
}

EK_INLINE float ek_first(ek_vf a)
{
    return a;
}

EK_INLINE float ek_add_lanes(float sum, ek_vf a)
{
    return sum + a;
}

typedef union {
    float real;
    int32_t bits;
} ek_word;

EK_INLINE ek_vi ek_bits(ek_vf a)
{
    return (ek_word){.real = a}.bits;
}

EK_INLINE ek_vf ek_from_bits(ek_vi a)
{
    return (ek_word){.bits = a}.real;
}

EK_INLINE ek_vf ek_float(ek_vi a)
{
    return (float)a;
}

EK_INLINE ek_vi ek_round(ek_vf a)
{
    return ek_nearest(a);
}

EK_INLINE ek_vi ek_exponent(ek_vi bits, int32_t origin)
{
    return (bits - origin) >> 23;
}

EK_INLINE ek_vi ek_add_exponent(ek_vi bits, ek_vi by)
{
    return bits + by * (1 << 23);
}

EK_INLINE ek_vi ek_sub_exponent(ek_vi bits, ek_vi by)
{
    return bits - by * (1 << 23);
}

#define ek_load(from, count) (*(from))
#define ek_load_s16(from, count) ((float)*(from))
#define ek_load_s8(from, count) ((float)*(from))
#define ek_store(to, value, count) (*(to) = (value))
#define ek_store_s16(to, value, count) (*(to) = (int16_t)ek_saturate_s16(ek_nearest(value)))
#define ek_store_s8(to, value, count) (*(to) = (int8_t)ek_saturate_s8(ek_nearest(value)))

typedef struct {
    float val[2];
} ek_split;

EK_INLINE ek_split ek_load_split(const float *from)
{
    return (ek_split){{from[0], from[1]}};
}

EK_INLINE void ek_store_split(float *to, ek_split value)
{
    to[0] = value.val[0];
    to[1] = value.val[1];
}

#endif
