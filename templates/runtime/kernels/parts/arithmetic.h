/* The types and the fixed-point arithmetic that all kernels share. Rounding is TFLite Micro's, to the bit. */
#ifndef EK_PARTS_ARITHMETIC_H
#define EK_PARTS_ARITHMETIC_H

#include "../../bytes.h"
#include "../../saturate.h"

#if EK_GNU
#define EK_MAY_ALIAS __attribute__((may_alias))
#define EK_LIKELY(condition) __builtin_expect(condition, 1)
#else
#define EK_MAY_ALIAS
#define EK_LIKELY(condition) (condition)
#endif

/* The same bytes of the arena hold different types in turn. */
typedef int16_t EK_MAY_ALIAS ek_s16;
typedef int32_t EK_MAY_ALIAS ek_s32;
typedef float EK_MAY_ALIAS ek_f32;

/* No assembly here writes r9, which firmware may reserve, even in interrupts, for its static base. Assembly inside a
   C function leaves the frame pointers r7 and r11 alone too, and needs at most ten registers besides lr.
   Where some operands must be in low registers ("l"), others ask for high ones ("h"), or gcc may use up the low. */

/* A function that is all assembly. It has no frame, so the compiler must add no canary, counter or call to it. */
#if EK_HAS_ATTRIBUTE(no_stack_protector)
#define EK_NO_CANARY __attribute__((no_stack_protector))
#else
#define EK_NO_CANARY __attribute__((optimize("no-stack-protector"))) /* gcc before 11 */
#endif
#if EK_HAS_ATTRIBUTE(no_profile_instrument_function)
#define EK_NO_COUNTERS __attribute__((no_profile_instrument_function))
#else
#define EK_NO_COUNTERS
#endif
#define EK_NAKED                                                                                                       \
    static                                                                                                             \
        __attribute__((naked, noinline, no_instrument_function)) EK_NO_CANARY EK_NO_COUNTERS EK_FEATURES EK_PLACE_CODE
#define EK_UNUSED __attribute__((unused))

/* Asserts the size of a record where pointers have 4 bytes, and where they have 8. */
#define EK_ASSERT_SIZE(type, with_4, with_8)                                                                           \
    EK_STATIC_ASSERT(sizeof(type) == (sizeof(void *) == 4 ? with_4 : with_8), size_of_##type)

/* The real number multiplier * 2^(shift - 31). */
typedef struct {
    int32_t multiplier; /* from 2^30 to below 2^31, or 0 */
    int32_t shift;      /* to the left if it is positive */
} ek_factor;

EK_INLINE float ek_clamp_f32(float x, float low, float high)
{
    return x < low ? low : x > high ? high : x;
}

/* Reads element i of an array of int8 (size 1) or int16 (size 2). */
EK_INLINE int32_t ek_get(const void *array, int32_t i, int size)
{
    return size == 1 ? ((const int8_t *)array)[i] : ((const ek_s16 *)array)[i];
}

EK_INLINE void ek_put(void *array, int32_t i, int size, int32_t value)
{
    if (size == 1) {
        ((int8_t *)array)[i] = (int8_t)value;
    } else {
        ((ek_s16 *)array)[i] = (int16_t)value;
    }
}

EK_INLINE int32_t ek_wrapping_add(int32_t a, int32_t b)
{
    return (int32_t)((uint32_t)a + (uint32_t)b);
}

/* a * b / 2^31, halves rounded up. */
EK_INLINE int32_t ek_doubling_high_mul(int32_t a, int32_t b)
{
    return (int32_t)(((int64_t)a * b + (1 << 30)) >> 31);
}

/* x / 2^bits, halves rounded away from zero. */
EK_INLINE int32_t ek_round_shift(int32_t x, int32_t bits)
{
    int32_t mask = (int32_t)((1u << bits) - 1);
    return (x >> bits) + ((x & mask) > (mask >> 1) + (x < 0));
}

/* x times a factor, with the two roundings of a 32-bit accumulator. */
EK_INLINE int32_t ek_scale(int32_t x, ek_factor f)
{
    return ek_round_shift(ek_doubling_high_mul((int32_t)((uint32_t)x << ek_max(f.shift, 0)), f.multiplier),
                          ek_max(-f.shift, 0));
}

/* x times a factor, with the one rounding of a 64-bit accumulator. The multiplier's low 16 bits are zero. */
EK_INLINE int32_t ek_scale_rounding_once(int64_t x, ek_factor f)
{
#if EK_HELIUM
    const uint64_t product = (uint64_t)x * (uint32_t)(f.multiplier >> 16);
    const int32_t bits = 15 - f.shift;
    uint32_t low = (uint32_t)product;
    register uint32_t high __asm__("r3") = (uint32_t)(product >> 32); /* must be odd */
    __asm__("sqrshrl %0, %1, #64, %2" : "+&Te"(low), "+&r"(high) : "r"(bits));
    return (int32_t)low;
#else
    return (int32_t)((x * (f.multiplier >> 16) + ((int64_t)1 << (14 - f.shift))) >> (15 - f.shift));
#endif
}

#if EK_DSP
/* The address must be a multiple of 4. */
EK_INLINE int32_t ek_word_at(const void *bytes)
{
    return *(const ek_s32 *)bytes;
}

/* Loads four aligned int8 or int16 as two pairs of int16: elements 0 and 2, and elements 1 and 3. */
EK_INLINE void ek_pairs(const int8_t *four, int size, int32_t *even, int32_t *odd)
{
    if (size == 1) {
        __asm__("sxtb16 %0, %2\n"
                "sxtb16 %1, %2, ror #8"
                : "=&r"(*even), "=r"(*odd)
                : "r"(ek_word_at(four)));
    } else {
        __asm__("pkhbt %0, %2, %3, lsl #16\n"
                "pkhtb %1, %3, %2, asr #16"
                : "=&r"(*even), "=r"(*odd)
                : "r"(ek_word_at(four)), "r"(ek_word_at(four + 4)));
    }
}

/* Adds to `sum` the dot product of such pairs and four weights of `size` bytes. */
EK_INLINE int32_t ek_dot_four(int32_t even, int32_t odd, const int8_t *weights, int32_t sum, int size)
{
    int32_t a;
    int32_t b;
    ek_pairs(weights, size, &a, &b);
    __asm__("smlad %0, %1, %2, %0\n"
            "smlad %0, %3, %4, %0"
            : "+&r"(sum)
            : "r"(even), "r"(a), "r"(odd), "r"(b));
    return sum;
}
#endif

/* a * b / 2^32 + offset, halves rounded up. */
EK_INLINE int32_t ek_high_mul_add(int32_t a, int32_t b, int32_t offset)
{
#if EK_DSP
    if (__builtin_constant_p(offset) && offset == 0) {
        __asm__("smmulr %0, %1, %2" : "=r"(a) : "r"(a), "r"(b));
    } else {
        __asm__("smmlar %0, %1, %2, %3" : "=r"(a) : "r"(a), "r"(b), "r"(offset));
    }
    return a;
#else
    return (int32_t)(((int64_t)a * b + 0x80000000) >> 32) + offset;
#endif
}

/* ek_doubling_high_mul plus an offset, for a multiplier of at least 2^30.
   Doubling such a multiplier wraps it by 2^32, and adding x makes up for that. */
EK_INLINE int32_t ek_doubling_high_mul_add(int32_t x, int32_t multiplier, int32_t offset)
{
    return ek_high_mul_add(x, (int32_t)(2u * (uint32_t)multiplier), x + offset);
}

/* ek_scale for an x of at most 2^30 either way, and a multiplier that is 0 or at least 2^30. */
EK_INLINE int32_t ek_scale_small(int32_t x, ek_factor f)
{
    if (!EK_LIKELY(f.shift < 0 && f.shift > -31)) {
        return ek_scale(x, f);
    }
    return (ek_doubling_high_mul_add(x, f.multiplier, 1 << (-f.shift - 1)) + (x >> 31)) >> -f.shift;
}

/* ek_scale(x, {multiplier, -bits}) + zero_point for a layer in the fast range, given offset = ek_fast_offset(zero_point, bits). */
EK_INLINE int32_t ek_scale_fast(int32_t x, int32_t multiplier, int32_t bits, int32_t offset)
{
    return (ek_doubling_high_mul_add(x, multiplier, offset) + (x >> 31)) >> bits;
}

EK_INLINE int32_t ek_fast_offset(int32_t zero_point, int32_t bits)
{
    return (int32_t)((uint32_t)(2 * zero_point + 1) << (bits - 1));
}

#endif
