/* Loads and stores of vectors whose lanes lie apart in memory, and the other operations that only a stream needs.

   As in vector.h, `count` limits the lanes that touch memory, and the two versions give the same bits:
     ek_strides_of(stride)                        the places of lanes that lie `stride` elements apart
     ek_next_places(at)                           the places one element after those
     ek_gather(from, at), ek_scatter(to, at, x)   load and store floats at those places
     ek_gather_s16(from, at, count)               load int16_t, or with the suffix _s32 int32_t
     ek_scatter_s16(to, at, x, count)             store int16_t, or with the suffix _s32 int32_t
     ek_scale_add(a, by, c)                       a times the float `by`, plus c, rounded once
     ek_shift_left(a, bits)                       integers shifted left, which drops their top bits */
#ifndef EK_STRIDED_H
#define EK_STRIDED_H

#include "vector.h"

#if EK_HELIUM_FLOAT

typedef uint32x4_t ek_strides;

#define ek_gather_s16(from, at, count) \
    vldrhq_gather_shifted_offset_z_s32(ek_untraced(from), at, vctp32q((uint32_t)(count)))
#define ek_gather_s32(from, at, count) \
    vldrwq_gather_shifted_offset_z_s32(ek_untraced(from), at, vctp32q((uint32_t)(count)))
#define ek_scatter(to, at, x) vstrwq_scatter_shifted_offset_f32(to, at, x)
#define ek_scatter_s16(to, at, x, count) vstrhq_scatter_shifted_offset_p_s32(to, at, x, vctp32q((uint32_t)(count)))
#define ek_scatter_s32(to, at, x, count) vstrwq_scatter_shifted_offset_p_s32(to, at, x, vctp32q((uint32_t)(count)))
#define ek_next_places(at) vaddq_n_u32(at, 1)
#define ek_shift_left(a, bits) vshlq_r_s32(a, bits)

EK_INLINE ek_strides ek_strides_of(int stride)
{
    return vmulq_n_u32(vidupq_n_u32(0, 1), (uint32_t)stride);
}

/* The empty assembly in these two keeps the compiler from moving loads and products out of the written order. */
EK_INLINE ek_vf ek_gather(const float *from, ek_strides at)
{
    ek_vf x = vldrwq_gather_shifted_offset_f32(ek_untraced(from), at);
    __asm__ volatile("" : "+w"(x));
    return x;
}

EK_INLINE ek_vf ek_scale_add(ek_vf a, float by, ek_vf c)
{
    c = vfmaq_n_f32(c, a, by);
    __asm__ volatile("" : "+w"(c));
    return c;
}

#else

typedef int ek_strides;

#define ek_strides_of(stride) 0
#define ek_gather(from, at) ((from)[at])
#define ek_gather_s16(from, at, count) ek_gather(from, at)
#define ek_gather_s32(from, at, count) ek_gather(from, at)
#define ek_scatter(to, at, x) ((to)[at] = (x))
#define ek_scatter_s16(to, at, x, count) ek_scatter(to, at, (int16_t)(x))
#define ek_scatter_s32(to, at, x, count) ek_scatter(to, at, x)
#define ek_next_places(at) ((at) + 1)
#define ek_scale_add(a, by, c) ek_fused(a, by, c)
#define ek_shift_left(a, bits) ((int32_t)((uint32_t)(a) << (bits)))

#endif

/* Gives `real`, whose full scale is 1, as the nearest integers of `bits` bits. It saturates. */
EK_INLINE ek_vi ek_round_to_bits(ek_vf real, const int bits)
{
    const float full_scale = (float)((uint32_t)1 << (bits - 1));
    const ek_vf highest = ek_splat(ek_smaller(full_scale - 1.0f, EK_LARGEST_WHOLE));
    return ek_round(ek_maximum(ek_minimum(ek_mul_n(real, full_scale), highest), ek_splat(-full_scale)));
}

#endif
