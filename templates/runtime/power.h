/* Logarithms and powers by polynomial, a vector at a time: libm's powf costs ten times as many instructions. */
#ifndef EK_POWER_H
#define EK_POWER_H

#include "vector.h"

/* log2(x) for normal x > 0, within 5e-6. */
EK_INLINE ek_vf ek_log2(ek_vf x)
{
    const ek_vi exponent = ek_exponent(ek_bits(x), 0x3F3504F3); /* leaves a mantissa in [sqrt(1/2), sqrt(2)) */
    const ek_vf t = ek_add_n(ek_from_bits(ek_sub_exponent(ek_bits(x), exponent)), -1.0f);
    ek_vf sum = ek_add_n(ek_mul_n(t, -0.20228927f), 0.3168982f);
    sum = ek_mul_add_n(sum, t, -0.36692578f);
    sum = ek_mul_add_n(sum, t, 0.47992557f);
    sum = ek_mul_add_n(sum, t, -0.72119576f);
    sum = ek_mul_add_n(sum, t, 1.4427004f);
    return ek_mul_add(sum, t, ek_float(exponent));
}

/* 2^x for |x| < 126, within a relative 4e-6. */
EK_INLINE ek_vf ek_exp2(ek_vf x)
{
    const ek_vi whole = ek_round(x);
    const ek_vf t = ek_sub(x, ek_float(whole));
    ek_vf sum = ek_add_n(ek_mul_n(t, 0.009666368f), 0.055921976f);
    sum = ek_mul_add_n(sum, t, 0.2402235f);
    sum = ek_mul_add_n(sum, t, 0.693121f);
    sum = ek_mul_add_n(sum, t, 1.0f);
    return ek_from_bits(ek_add_exponent(ek_bits(sum), whole));
}

/* Gives `x` to the power `exponent`, for normal x > 0. */
EK_INLINE ek_vf ek_pow(ek_vf x, float exponent)
{
    return ek_exp2(ek_mul_n(ek_log2(x), exponent));
}

/* Gives the ratio `power` in decibels. */
EK_INLINE ek_vf ek_to_db(ek_vf power)
{
    return ek_mul_n(ek_log2(power), 3.0103f);
}

/* Gives the power ratio of `db` decibels. */
EK_INLINE ek_vf ek_from_db(ek_vf db)
{
    return ek_exp2(ek_mul_n(db, 0.3321928f));
}

#endif
