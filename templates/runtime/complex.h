/* Arithmetic on EK_PAIRS complex values at once, stored as (real, imaginary): two with Helium, one elsewhere.

   ek_vc is a vector of complex values. The two versions below give the same bits:
     ek_cload(from), ek_cstore(to, z)                  load and store neighbouring values
     ek_cgather(from, at), ek_cscatter(to, at, z)      the same for values at the spacing `at`
     ek_cparts(real, imaginary)                        the same value in every place
     ek_cadd(a, b), ek_csub(a, b), ek_cmul(a, b)       a + b, a - b and a * b
     ek_cadd_i(a, b), ek_csub_i(a, b)                  a + i * b and a - i * b
     ek_cscale(a, by)                                  a times the real number `by`
     ek_cscale_parts(a, by)                            real part times real part, and imaginary times imaginary */
#ifndef EK_COMPLEX_H
#define EK_COMPLEX_H

#include "vector.h"

#if EK_HELIUM_FLOAT

#define EK_PAIRS 2
typedef float32x4_t ek_vc;
typedef uint32x4_t ek_spacing;

/* Addresses a second value that lies `apart` complex values after the first. */
EK_INLINE ek_spacing ek_apart(int apart)
{
    const uint32x4_t lane = vidupq_n_u32(0, 1);
    return vmlaq_n_u32(lane, vshrq_n_u32(lane, 1), (uint32_t)(2 * apart - 2));
}

EK_INLINE ek_vc ek_cload(const float *from)
{
    return ek_load(from, EK_LANES);
}

EK_INLINE void ek_cstore(float *to, ek_vc z)
{
    ek_store(to, z, EK_LANES);
}

EK_INLINE ek_vc ek_cgather(const float *from, ek_spacing at)
{
    return vldrwq_gather_shifted_offset_f32(ek_untraced(from), at);
}

EK_INLINE void ek_cscatter(float *to, ek_spacing at, ek_vc z)
{
    vstrwq_scatter_shifted_offset_f32(to, at, z);
}

/* The spacing for which the values run downwards from (base + EK_PAIRS - 1). */
EK_INLINE ek_spacing ek_downwards(void)
{
    return veorq_u32(vidupq_n_u32(0, 1), vdupq_n_u32(2));
}

EK_INLINE ek_vc ek_cparts(float real, float imaginary)
{
    return vsetq_lane_f32(imaginary, vsetq_lane_f32(imaginary, vdupq_n_f32(real), 1), 3);
}

EK_INLINE ek_vc ek_cadd(ek_vc a, ek_vc b)
{
    return ek_add(a, b);
}

EK_INLINE ek_vc ek_csub(ek_vc a, ek_vc b)
{
    return ek_sub(a, b);
}

EK_INLINE ek_vc ek_cadd_i(ek_vc a, ek_vc b)
{
    return vcaddq_rot90_f32(a, b);
}

EK_INLINE ek_vc ek_csub_i(ek_vc a, ek_vc b)
{
    return vcaddq_rot270_f32(a, b);
}

EK_INLINE ek_vc ek_cmul(ek_vc a, ek_vc b)
{
    return vcmlaq_rot90_f32(vcmulq_f32(a, b), a, b);
}

EK_INLINE ek_vc ek_cscale(ek_vc a, float by)
{
    return ek_mul_n(a, by);
}

EK_INLINE ek_vc ek_cscale_parts(ek_vc a, ek_vc by)
{
    return ek_mul(a, by);
}

#else

#define EK_PAIRS 1

typedef struct {
    float re;
    float im;
} ek_vc;

typedef int ek_spacing;

#define ek_apart(apart) 0
#define ek_downwards() 0
#define ek_cgather(from, at) ((void)(at), ek_cload(from))
#define ek_cscatter(to, at, z) ((void)(at), ek_cstore(to, z))

EK_INLINE ek_vc ek_cparts(float real, float imaginary)
{
    return (ek_vc){real, imaginary};
}

EK_INLINE ek_vc ek_cload(const float *from)
{
    return (ek_vc){from[0], from[1]};
}

EK_INLINE void ek_cstore(float *to, ek_vc z)
{
    to[0] = z.re;
    to[1] = z.im;
}

EK_INLINE ek_vc ek_cadd(ek_vc a, ek_vc b)
{
    return (ek_vc){a.re + b.re, a.im + b.im};
}

EK_INLINE ek_vc ek_csub(ek_vc a, ek_vc b)
{
    return (ek_vc){a.re - b.re, a.im - b.im};
}

EK_INLINE ek_vc ek_cadd_i(ek_vc a, ek_vc b)
{
    return (ek_vc){a.re - b.im, a.im + b.re};
}

EK_INLINE ek_vc ek_csub_i(ek_vc a, ek_vc b)
{
    return (ek_vc){a.re + b.im, a.im - b.re};
}

EK_INLINE ek_vc ek_cmul(ek_vc a, ek_vc b)
{
    return (ek_vc){ek_fused_sub(a.re * b.re, a.im, b.im), ek_fused(a.im, b.re, a.re * b.im)};
}

EK_INLINE ek_vc ek_cscale(ek_vc a, float by)
{
    return (ek_vc){a.re * by, a.im * by};
}

EK_INLINE ek_vc ek_cscale_parts(ek_vc a, ek_vc by)
{
    return (ek_vc){a.re * by.re, a.im * by.im};
}

#endif

#endif
