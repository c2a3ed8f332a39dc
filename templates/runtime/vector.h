/* Float arithmetic on EK_LANES values at once: four with Helium, one elsewhere. The audio stages are written once
   against these operations. Where a function takes `count`, only the first min(count, EK_LANES) lanes touch memory.

   ek_vf is a vector of floats, and ek_vi one of int32_t. The two versions below give the same bits:
     ek_splat(x)                                       x in every lane
     ek_add, ek_sub, ek_mul, ek_maximum, ek_minimum    lane by lane; with the suffix _n, the last argument is a float
     ek_mul_add(a, b, c), ek_sub_mul(c, a, b)          a * b + c and c - a * b, rounded once
     ek_first(a), ek_add_lanes(sum, a)                 the first lane, and `sum` plus each lane in turn
     ek_bits(a), ek_from_bits(a)                       the bits of floats as integers, and back
     ek_float(a), ek_round(a)                          integers to floats, and floats to the nearest integers
     ek_exponent(bits, origin)                         the binary exponent of a float, relative to the float `origin`
     ek_add_exponent(bits, by), ek_sub_exponent        multiply or divide a float by 2 to the power `by`
     ek_load(from, count), ek_store(to, value, count)  with the suffix _s8 or _s16, memory holds saturated integers
     ek_load_split(from), ek_store_split(to, value)    EK_LANES complex values, with the two parts in two vectors */
#ifndef EK_VECTOR_H
#define EK_VECTOR_H

#include "rounding.h"
#include "saturate.h"

EK_INLINE float ek_larger(float a, float b)
{
    return a > b ? a : b;
}

EK_INLINE float ek_smaller(float a, float b)
{
    return a < b ? a : b;
}

#if EK_HELIUM_FLOAT

#define EK_LANES 4
typedef float32x4_t ek_vf;
typedef int32x4_t ek_vi;

/* Lets the compiler drop the predicate from every step of a loop over a whole number of vectors. */
#define EK_COUNT(total, done) ((total) % EK_LANES ? (total) - (done) : EK_LANES)
#define EK_FULL(count) (__builtin_constant_p(count) && (count) >= EK_LANES)

EK_INLINE ek_vf ek_splat(float x)
{
    return vdupq_n_f32(x);
}

EK_INLINE ek_vf ek_add(ek_vf a, ek_vf b)
{
    return vaddq_f32(a, b);
}

EK_INLINE ek_vf ek_sub(ek_vf a, ek_vf b)
{
    return vsubq_f32(a, b);
}

EK_INLINE ek_vf ek_mul(ek_vf a, ek_vf b)
{
    return vmulq_f32(a, b);
}

EK_INLINE ek_vf ek_add_n(ek_vf a, float b)
{
    return vaddq_n_f32(a, b);
}

EK_INLINE ek_vf ek_mul_n(ek_vf a, float b)
{
    return vmulq_n_f32(a, b);
}

EK_INLINE ek_vf ek_maximum(ek_vf a, ek_vf b)
{
    return vmaxnmq_f32(a, b);
}

EK_INLINE ek_vf ek_minimum(ek_vf a, ek_vf b)
{
    return vminnmq_f32(a, b);
}

EK_INLINE ek_vf ek_mul_add(ek_vf a, ek_vf b, ek_vf c)
{
    return vfmaq_f32(c, a, b);
}

EK_INLINE ek_vf ek_mul_add_n(ek_vf a, ek_vf b, float c)
{
    return vfmasq_n_f32(a, b, c);
}

EK_INLINE ek_vf ek_sub_mul(ek_vf c, ek_vf a, ek_vf b)
{
    return vfmsq_f32(c, a, b);
}

EK_INLINE float ek_first(ek_vf a)
{
    return vgetq_lane_f32(a, 0);
}

EK_INLINE float ek_add_lanes(float sum, ek_vf a)
{
    return sum + vgetq_lane_f32(a, 0) + vgetq_lane_f32(a, 1) + vgetq_lane_f32(a, 2) + vgetq_lane_f32(a, 3);
}

/* Keeps a conversion apart from a product with a power of two: clang 19 can give the fused form a wrong shift. */
EK_INLINE ek_vf ek_opaque(ek_vf a)
{
    __asm__("" : "+w"(a));
    return a;
}

EK_INLINE ek_vi ek_bits(ek_vf a)
{
    return vreinterpretq_s32_f32(a);
}

EK_INLINE ek_vf ek_from_bits(ek_vi a)
{
    return vreinterpretq_f32_s32(a);
}

EK_INLINE ek_vf ek_float(ek_vi a)
{
    return ek_opaque(vcvtq_f32_s32(a));
}

EK_INLINE ek_vi ek_round(ek_vf a)
{
    return vcvtnq_s32_f32(ek_opaque(a));
}

EK_INLINE ek_vi ek_exponent(ek_vi bits, int32_t origin)
{
    return vshrq_n_s32(vsubq_n_s32(bits, origin), 23);
}

EK_INLINE ek_vi ek_add_exponent(ek_vi bits, ek_vi by)
{
    return vmlaq_n_s32(bits, by, 1 << 23);
}

EK_INLINE ek_vi ek_sub_exponent(ek_vi bits, ek_vi by)
{
    return vmlaq_n_s32(bits, by, -(1 << 23));
}

/* Floats are loaded and stored as integers. gcc 12 believes that the float intrinsics touch only their first lane,
   and so it moves accesses to the other lanes past them. */
EK_INLINE ek_vf ek_load(const float *from, int count)
{
    const int32_t *const words = (const int32_t *)(const void *)from;
    return ek_from_bits(EK_FULL(count) ? vldrwq_s32(words) : vldrwq_z_s32(words, vctp32q((uint32_t)count)));
}

EK_INLINE void ek_store(float *to, ek_vf value, int count)
{
    int32_t *const words = (int32_t *)(void *)to;
    if (EK_FULL(count)) {
        vstrwq_s32(words, ek_bits(value));
    } else {
        vstrwq_p_s32(words, ek_bits(value), vctp32q((uint32_t)count));
    }
}

EK_INLINE ek_vf ek_load_s16(const int16_t *from, int count)
{
    return ek_float(EK_FULL(count) ? vldrhq_s32(from) : vldrhq_z_s32(from, vctp32q((uint32_t)count)));
}

EK_INLINE ek_vf ek_load_s8(const int8_t *from, int count)
{
    return ek_float(EK_FULL(count) ? vldrbq_s32(from) : vldrbq_z_s32(from, vctp32q((uint32_t)count)));
}

EK_INLINE void ek_store_s16(int16_t *to, ek_vf value, int count)
{
    const ek_vi whole = ek_round(value);
    const ek_vi clamped = vreinterpretq_s32_s16(vqmovnbq_s32(vreinterpretq_s16_s32(whole), whole));
    if (EK_FULL(count)) {
        vstrhq_s32(to, clamped);
    } else {
        vstrhq_p_s32(to, clamped, vctp32q((uint32_t)count));
    }
}

EK_INLINE void ek_store_s8(int8_t *to, ek_vf value, int count)
{
    const ek_vi clamped = vshrq_n_s32(vqshlq_n_s32(ek_round(value), 24), 24);
    if (EK_FULL(count)) {
        vstrbq_s32(to, clamped);
    } else {
        vstrbq_p_s32(to, clamped, vctp32q((uint32_t)count));
    }
}

/* EK_LANES complex values: real parts in val[0], imaginary in val[1]. */
typedef float32x4x2_t ek_split;

EK_INLINE ek_split ek_load_split(const float *from)
{
    return vld2q_f32(from);
}

EK_INLINE void ek_store_split(float *to, ek_split value)
{
    vst2q_f32(to, value);
}

#else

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

/* Visits `total` values a vector at a time; `count` is for the loads and stores of the vector at `i`. */
#define EK_EACH(total, i, count) \
    EK_ROLLED for (int i = 0, count; count = EK_COUNT(total, i), (void)count, i < (total); i += EK_LANES)

/* Gives the sum of `total` values of `a`. If `weighted` is 1, each is multiplied by its value of `b`.
   The order of a sum decides how it rounds. So with any number of lanes, every fourth term is summed first. */
EK_INLINE float ek_ordered_sum(const float *a, const float *b, const int weighted, const int total)
{
    float result = -0.0f; /* unlike +0, this costs no addition */
    EK_ROLLED for (int lane = 0; lane < 4; lane += EK_LANES) {
        ek_vf sum = ek_splat(0.0f);
        EK_ROLLED for (int i = lane; i < total; i += 4) {
            const ek_vf x = ek_load(a + i, EK_COUNT(total, i));
            sum = weighted ? ek_mul_add(x, ek_load(b + i, EK_COUNT(total, i)), sum) : ek_add(sum, x);
        }
        result = ek_add_lanes(result, sum);
    }
    return result;
}

/* Gives the sum of `total` `values`. */
EK_INLINE float ek_sum(const float *values, const int total)
{
    return ek_ordered_sum(values, values, 0, total);
}

/* Gives the dot product of `total` values of `a` and `b`. */
EK_INLINE float ek_dot(const float *a, const float *b, const int total)
{
    return ek_ordered_sum(a, b, 1, total);
}

/* Gives the sum of the squares of `total` `values`. */
EK_INLINE float ek_sum_of_squares(const float *values, const int total)
{
    return ek_dot(values, values, total);
}

/* Gives the squared magnitudes of `z`. */
EK_INLINE ek_vf ek_split_power(ek_split z)
{
    return ek_mul_add(z.val[0], z.val[0], ek_mul(z.val[1], z.val[1]));
}

/* Gives `z` times the real factors `by`. */
EK_INLINE ek_split ek_split_scale(ek_split z, ek_vf by)
{
    z.val[0] = ek_mul(z.val[0], by);
    z.val[1] = ek_mul(z.val[1], by);
    return z;
}

/* Gives the complex products of `a` and `b`. */
EK_INLINE ek_split ek_split_mul(ek_split a, ek_split b)
{
    ek_split product;
    product.val[0] = ek_sub_mul(ek_mul(a.val[0], b.val[0]), a.val[1], b.val[1]);
    product.val[1] = ek_mul_add(a.val[0], b.val[1], ek_mul(a.val[1], b.val[0]));
    return product;
}

#endif
