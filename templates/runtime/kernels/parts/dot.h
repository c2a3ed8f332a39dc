/* Single dot products. */
#ifndef EK_PARTS_DOT_H
#define EK_PARTS_DOT_H

#include "arithmetic.h"

/* Adds the product of two arrays of int8 (size 1) or of int16 (size 2) to `sum`, which may wrap. */
EK_INLINE int32_t ek_dot_sum32(const int8_t *x, const int8_t *w, int32_t depth, int32_t sum, int size)
{
#if EK_HELIUM
    if (size == 1) {
        __asm__("dlstp.8 lr, %[depth]\n"
                "1:\n"
                "vldrb.8 q0, [%[x]], #16\n"
                "vldrb.8 q1, [%[w]], #16\n"
                "vmlava.s8 %[sum], q0, q1\n"
                "letp lr, 1b\n"
                : [sum] "+&Te"(sum), [x] "+&r"(x), [w] "+&r"(w)
                : [depth] "r"(depth)
                : "q0", "q1", "lr", "memory");
    } else {
        __asm__("dlstp.16 lr, %[depth]\n"
                "1:\n"
                "vldrh.16 q0, [%[x]], #16\n"
                "vldrh.16 q1, [%[w]], #16\n"
                "vmlava.s16 %[sum], q0, q1\n"
                "letp lr, 1b\n"
                : [sum] "+&Te"(sum), [x] "+&r"(x), [w] "+&r"(w)
                : [depth] "r"(depth)
                : "q0", "q1", "lr", "memory");
    }
#else
    int32_t k = 0;
#if EK_DSP
    for (const int32_t end = ek_both_aligned(x, w) ? depth & ~3 : 0; k < end; k += 4) {
        int32_t even;
        int32_t odd;
        ek_pairs(x + k * size, size, &even, &odd);
        sum = ek_dot_four(even, odd, w + k * size, sum, size);
    }
#endif
    for (; k < depth; k++) {
        sum = ek_wrapping_add(sum, ek_get(x, k, size) * ek_get(w, k, size));
    }
#endif
    return sum;
}

/* int16 times int8 (size 1) or int16 (size 2). */
EK_INLINE int64_t ek_dot_sum64(const void *x, const void *w, int32_t depth, int size)
{
#if EK_HELIUM
    uint32_t low = 0;
    register uint32_t high __asm__("r3") = 0; /* must be odd */
    if (size == 1) {
        __asm__("dlstp.16 lr, %[depth]\n"
                "1:\n"
                "vldrh.16 q0, [%[x]], #16\n"
                "vldrb.s16 q1, [%[w]], #8\n"
                "vmlalva.s16 %[low], %[high], q0, q1\n"
                "letp lr, 1b\n"
                : [low] "+Te"(low), [high] "+r"(high), [x] "+r"(x), [w] "+l"(w)
                : [depth] "r"(depth)
                : "q0", "q1", "lr", "memory");
    } else {
        __asm__("dlstp.16 lr, %[depth]\n"
                "1:\n"
                "vldrh.16 q0, [%[x]], #16\n"
                "vldrh.16 q1, [%[w]], #16\n"
                "vmlalva.s16 %[low], %[high], q0, q1\n"
                "letp lr, 1b\n"
                : [low] "+Te"(low), [high] "+r"(high), [x] "+r"(x), [w] "+l"(w)
                : [depth] "r"(depth)
                : "q0", "q1", "lr", "memory");
    }
    return (int64_t)((uint64_t)high << 32 | low);
#else
    int64_t sum = 0;
    int32_t k = 0;
#if EK_DSP
    for (; size == 2 && ek_both_aligned(x, w) && k + 2 <= depth; k += 2) {
        const int32_t a = ek_word_at((const int8_t *)x + 2 * k);
        const int32_t b = ek_word_at((const int8_t *)w + 2 * k);
        __asm__("smlald %Q0, %R0, %1, %2" : "+r"(sum) : "r"(a), "r"(b));
    }
#endif
    for (; k < depth; k++) {
        sum += (int64_t)ek_get(x, k, 2) * ek_get(w, k, size);
    }
    return sum;
#endif
}

EK_INLINE float ek_dot_f32(const ek_f32 *x, const ek_f32 *w, int32_t depth)
{
#if EK_HELIUM_FLOAT
    float32x4_t sums = vdupq_n_f32(0);
    __asm__("dlstp.32 lr, %[depth]\n"
            "1:\n"
            "vldrw.32 q0, [%[x]], #16\n"
            "vldrw.32 q1, [%[w]], #16\n"
            "vfma.f32 %q[sums], q0, q1\n"
            "letp lr, 1b"
            : [sums] "+w"(sums), [x] "+r"(x), [w] "+r"(w)
            : [depth] "r"(depth)
            : "q0", "q1", "lr", "memory");
    return (sums[0] + sums[1]) + (sums[2] + sums[3]);
#else
    float sums[4] = {0};
    int32_t k = 0;
    for (; k + 4 <= depth; k += 4) {
        for (int lane = 0; lane < 4; lane++) {
            sums[lane] += x[k + lane] * w[k + lane];
        }
    }
    for (; k < depth; k++) {
        sums[0] += x[k] * w[k];
    }
    return (sums[0] + sums[1]) + (sums[2] + sums[3]);
#endif
}

#endif
