/* Reciprocals and inverse square roots of integers, by Newton's method with TFLite Micro's roundings. */
#ifndef EK_PARTS_INVERSE_H
#define EK_PARTS_INVERSE_H

#include "arithmetic.h"

/* The zero bits above the highest one of a positive x. */
EK_INLINE int32_t ek_spare_bits(int32_t x)
{
#if EK_GNU
    return __builtin_clz((uint32_t)x);
#else
    int32_t bits = 1;
    while (x < 1 << (31 - bits)) {
        bits++;
    }
    return bits;
#endif
}

/* x * 2^bits, saturated to 32 bits. */
EK_INLINE int32_t ek_saturating_shift(int32_t x, int bits)
{
    if (x > INT32_MAX >> bits) {
        return INT32_MAX;
    }
    return x < INT32_MIN >> bits ? INT32_MIN : x * (1 << bits);
}

/* 1 / x for a positive x. */
EK_INLINE ek_factor ek_inverse(int32_t x)
{
    const int32_t spare = ek_spare_bits(x);
    /* x is scaled into [1/2, 1), and the estimate starts at 48/17 - 32/17 * x, with 29 fractional bits. */
    const int32_t scaled = (int32_t)((uint32_t)x << spare >> 1);
    int32_t estimate = 1515870810 + ek_doubling_high_mul(scaled, -1010580540);
    for (int step = 0; step < 3; step++) {
        const int32_t error = (1 << 29) - ek_doubling_high_mul(scaled, estimate);
        estimate += 4 * ek_doubling_high_mul(estimate, error);
    }
    const ek_factor result = {ek_saturating_shift(estimate, 1), spare - 31};
    return result;
}

/* 1 / sqrt(x). It is 1 for any x below 2. */
EK_INLINE ek_factor ek_inverse_root(int32_t x)
{
    ek_factor result = {INT32_MAX, 0};
    if (x <= 1) {
        return result;
    }
    /* x is scaled by a power of four into [2^27, 2^29). The estimate has 28 fractional bits. */
    int32_t bits = 11;
    for (; x >= 1 << 29; x /= 4) {
        bits++;
    }
    const int32_t pairs = (ek_spare_bits(x) - 1) / 2 - 1;
    const int32_t half = ek_round_shift(x << 2 * pairs >> 1, 1);
    int32_t estimate = 1 << 28;
    for (int step = 0; step < 5; step++) {
        const int32_t cube = ek_doubling_high_mul(ek_doubling_high_mul(estimate, estimate), estimate);
        const int32_t correction = ek_doubling_high_mul(half, ek_saturating_shift(cube, 6));
        estimate = ek_saturating_shift(ek_doubling_high_mul(3 << 27, estimate) - correction, 3);
    }
    bits -= pairs;
    result.multiplier = ek_doubling_high_mul(estimate, 1518500250) << ek_max(-bits, 0); /* times sqrt(1/2) */
    result.shift = -ek_max(bits, 0);
    return result;
}

#endif
