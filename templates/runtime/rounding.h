/* Float operations that round in the same way on every machine, so that all builds give the same audio.

   A fused multiply-add rounds once, where a product and a sum round twice. Compilers differ in where they fuse.
   So the audio stages forbid them to, and call ek_fused wherever Helium has a fused instruction. */
#ifndef EK_ROUNDING_H
#define EK_ROUNDING_H

#include "platform.h"

/* The compiler fuses nothing of its own accord in the functions that are defined between these two. */
#if defined(__GNUC__) && !defined(__clang__)
#define EK_BEGIN_UNFUSED _Pragma("GCC push_options") _Pragma("GCC optimize(\"fp-contract=off\")")
#define EK_END_UNFUSED _Pragma("GCC pop_options")
#else
#define EK_BEGIN_UNFUSED _Pragma("STDC FP_CONTRACT OFF")
#define EK_END_UNFUSED _Pragma("STDC FP_CONTRACT DEFAULT")
#endif

#if EK_GNU && defined(__arm__) && defined(__ARM_FP) && defined(__ARM_FEATURE_FMA)
#define EK_ARM_FPU 1
#else
#define EK_ARM_FPU 0
#endif

/* The largest float that an int32_t can hold. */
#define EK_LARGEST_WHOLE 2147483520.0f

/* Gives a * b + c, rounded once. */
EK_INLINE float ek_fused(float a, float b, float c)
{
#if EK_ARM_FPU
    __asm__("vfma.f32 %0, %1, %2" : "+t"(c) : "t"(a), "t"(b));
    return c;
#elif defined(__arm__) || defined(__ICCARM__)
    /* Without that instruction a microcontroller has no time for the doubles below, so it rounds twice. */
    return a * b + c;
#elif EK_GNU && (defined(__FMA__) || defined(__ARM_FEATURE_FMA))
    return __builtin_fmaf(a, b, c);
#else
    /* A double holds the product exactly. Rounding the sum to a double and then to a float is the same as rounding it
       once, unless the double lies just halfway between two floats. Then its own rounding error tells the side. */
    const double product = (double)a * (double)b;
    union {
        double real;
        uint64_t bits;
    } sum = {product + (double)c};
    if ((sum.bits & 0x1FFFFFFFu) == 0x10000000u) {
        const double part = sum.real - product;
        const double error = (product - (sum.real - part)) + ((double)c - part);
        sum.bits += error * sum.real > 0.0;
        sum.bits -= error * sum.real < 0.0;
    }
    return (float)sum.real;
#endif
}

/* Gives c - a * b, rounded once. */
EK_INLINE float ek_fused_sub(float c, float a, float b)
{
#if EK_ARM_FPU
    __asm__("vfms.f32 %0, %1, %2" : "+t"(c) : "t"(a), "t"(b));
    return c;
#else
    return ek_fused(-a, b, c);
#endif
}

/* Gives the integer nearest to `value`, and the even one of two that are as near.
   Beyond the range of int32_t it gives a large one of the same sign. */
EK_INLINE int32_t ek_nearest(float value)
{
#if EK_ARM_FPU
    int32_t whole;
    __asm__("vcvtr.s32.f32 %0, %1" : "=t"(whole) : "t"(value));
    return whole;
#else
    value = value > -2147483648.0f ? value : -2147483648.0f;
    value = value < EK_LARGEST_WHOLE ? value : EK_LARGEST_WHOLE;
    const int32_t whole = (int32_t)value;
    const float rest = value - (float)whole;
    const float most_kept = whole & 1 ? 0.49999997f : 0.5f;
    return whole + (rest > most_kept) - (rest < -most_kept);
#endif
}

#endif
