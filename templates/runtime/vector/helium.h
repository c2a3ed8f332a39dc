/* The operations of ../vector.h on four lanes, with Helium's intrinsics. */
#ifndef EK_VECTOR_HELIUM_H
#define EK_VECTOR_HELIUM_H

#include "../platform.h"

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

/* Gives `address` in a form that gcc cannot trace, so that it keeps an access there in order with all others.
   gcc 12 misjudges the bytes that most of Helium's intrinsics touch, and then moves or drops neighbouring accesses.
   It believes that a masked store writes every lane, and that a gather reads the 16 bytes at its base.
   It also believes that floats, and lanes that are narrower in memory, take the bytes of only one lane. */
#if defined(__clang__)
#define ek_untraced(address) (address)
#else
EK_INLINE void *ek_untraced(const void *address)
{
    void *same;
    __asm__("" : "=r"(same) : "0"(address));
    return same;
}
#endif

/* Floats are loaded and stored as integers, which needs no ek_untraced unless the store is masked. */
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
        vstrwq_p_s32(ek_untraced(words), ek_bits(value), vctp32q((uint32_t)count));
    }
}

EK_INLINE ek_vf ek_load_s16(const int16_t *from, int count)
{
    from = ek_untraced(from);
    return ek_float(EK_FULL(count) ? vldrhq_s32(from) : vldrhq_z_s32(from, vctp32q((uint32_t)count)));
}

EK_INLINE ek_vf ek_load_s8(const int8_t *from, int count)
{
    from = ek_untraced(from);
    return ek_float(EK_FULL(count) ? vldrbq_s32(from) : vldrbq_z_s32(from, vctp32q((uint32_t)count)));
}

EK_INLINE void ek_store_s16(int16_t *to, ek_vf value, int count)
{
    const ek_vi whole = ek_round(value);
    const ek_vi clamped = vreinterpretq_s32_s16(vqmovnbq_s32(vreinterpretq_s16_s32(whole), whole));
    to = ek_untraced(to);
    if (EK_FULL(count)) {
        vstrhq_s32(to, clamped);
    } else {
        vstrhq_p_s32(to, clamped, vctp32q((uint32_t)count));
    }
}

EK_INLINE void ek_store_s8(int8_t *to, ek_vf value, int count)
{
    const ek_vi clamped = vshrq_n_s32(vqshlq_n_s32(ek_round(value), 24), 24);
    to = ek_untraced(to);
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

#endif
