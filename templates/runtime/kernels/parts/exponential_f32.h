/* The exponential in float32, and the S-shaped functions made of it. They work on the vectors of vector.h. */
#ifndef EK_PARTS_EXPONENTIAL_F32_H
#define EK_PARTS_EXPONENTIAL_F32_H

#include "../../vector.h"
#include "arithmetic.h"

/* Gives y * x + c. Only Helium fuses the two steps, since a fused one is slow where it must be emulated. */
EK_INLINE ek_vf ek_horner(ek_vf y, ek_vf x, float c)
{
#if EK_HELIUM_FLOAT
    return ek_mul_add_n(y, x, c);
#else
    return y * x + c;
#endif
}

/* Gives exp(x) within a few units of the last place. It first limits x to 80 either way. */
EK_INLINE ek_vf ek_exponential(ek_vf x)
{
    x = ek_minimum(ek_maximum(x, ek_splat(-80.0f)), ek_splat(80.0f));
    const ek_vf power = ek_mul_n(x, 1.44269504f);
    const ek_vi whole = ek_round(power);
    const ek_vf rest = ek_sub(power, ek_float(whole));
    /* A polynomial gives 2^rest, for a rest of up to a half either way. */
    ek_vf y = ek_horner(ek_splat(1.32647220e-3f), rest, 9.67151298e-3f);
    y = ek_horner(y, rest, 5.55073375e-2f);
    y = ek_horner(y, rest, 2.40222421e-1f);
    y = ek_horner(y, rest, 6.93146978e-1f);
    y = ek_horner(y, rest, 1.0f);
    return ek_from_bits(ek_add_exponent(ek_bits(y), whole));
}

/* Gives x / (1 + exp(z)). */
EK_INLINE ek_vf ek_over_one_plus_exponential(ek_vf x, ek_vf z)
{
    const ek_vf divisor = ek_add_n(ek_exponential(z), 1.0f);
#if EK_HELIUM_FLOAT
    /* Helium cannot divide. Negating the bits gives a reciprocal within 5%, and each Newton step squares the error. */
    ek_vf reciprocal = ek_from_bits(vsubq_s32(vdupq_n_s32(0x7EF311C7), ek_bits(divisor)));
    reciprocal = ek_mul(reciprocal, ek_sub_mul(ek_splat(2.0f), divisor, reciprocal));
    reciprocal = ek_mul(reciprocal, ek_sub_mul(ek_splat(2.0f), divisor, reciprocal));
    reciprocal = ek_mul(reciprocal, ek_sub_mul(ek_splat(2.0f), divisor, reciprocal));
    return ek_mul(x, reciprocal);
#else
    return x / divisor;
#endif
}

/* Defines a kernel that computes `formula` for each vector `x`. unary_f32.h describes the kernel's parameters. */
#define EK_UNARY_VECTORS(name, formula)                                                                                \
    EK_FUNCTION void name(float alpha, int32_t count, const void *input, void *output)                                 \
    {                                                                                                                  \
        (void)alpha;                                                                                                   \
        for (int32_t i = 0; i < count; i += EK_LANES) {                                                                \
            const ek_vf x = ek_load((const ek_f32 *)input + i, count - i);                                             \
            ek_store((ek_f32 *)output + i, formula, count - i);                                                        \
        }                                                                                                              \
    }

#endif
