/* ADD, SUB and MUL. The output may be either input. */
#ifndef EK_BINARY_H
#define EK_BINARY_H

#include "arithmetic.h"

/* `lines` runs of `count` contiguous elements. Steps are in bytes; a step of 0 broadcasts. */
typedef struct {
    int32_t lines, count, a_step, b_step, out_step;
} ek_lines;

/* Defines a kernel from a function that does one line. */
#define EK_BINARY_KERNEL(name, type, line, size)                                                                       \
    EK_FUNCTION void name(const type *layer, const void *a, const void *b, void *out)                                  \
    {                                                                                                                  \
        const ek_lines *s = layer->shape;                                                                              \
        for (int32_t i = 0; i < s->lines; i++) {                                                                       \
            line(layer, (const int8_t *)a + i * s->a_step, (const int8_t *)b + i * s->b_step,                          \
                 (int8_t *)out + i * s->out_step, s->count, size);                                                     \
        }                                                                                                              \
    }

/* Helium: a line in lanes of 32 bits. `steps` turns q0 and q1 into q0. */
#define EK_BINARY_LOOP(width, bytes, steps, ...)                                                                       \
    __asm__ volatile("dlstp.32 lr, %[count]\n"                                                                         \
                     "1: vldr" width ".s32 q0, [%[a]], #" bytes "\n"                                                   \
                     "vldr" width ".s32 q1, [%[b]], #" bytes "\n" steps                                                \
                     "vstr" width ".32 q0, [%[out]], #" bytes "\n"                                                     \
                     "letp lr, 1b"                                                                                     \
                     : [a] "+&l"(a), [b] "+&l"(b), [out] "+&l"(out)                                                    \
                     : [count] "r"(count), __VA_ARGS__                                                                 \
                     : "q0", "q1", "lr", "memory")
#define EK_VECTOR(name, value) [name] "w"(vdupq_n_s32(value))

/* An int8 sum that the compiler has proven equal, for all 65,536 inputs, to this formula, saturated. */
typedef struct {
    const ek_lines *shape;
    int32_t a_factor, b_factor, offset, shift;
} ek_linear_layer;

EK_INLINE void ek_linear_line(const ek_linear_layer *layer, const int8_t *a, const int8_t *b, int8_t *out,
                              int32_t count, int size)
{
    const ek_linear_layer l = *layer;
    (void)size;
#if EK_HELIUM
    EK_BINARY_LOOP("b", "4",
                   "vmlas.s32 q0, %q[a_factor], %[offset]\n vmla.s32 q0, q1, %[b_factor]\n"
                   "vqshl.s32 q0, %[up]\n vshr.s32 q0, q0, #24\n",
                   EK_VECTOR(a_factor, l.a_factor), [offset] "r"(l.offset), [b_factor] "r"(l.b_factor),
                   [up] "r"(24 - l.shift));
#else
    for (int32_t i = 0; i < count; i++) {
        out[i] = (int8_t)ek_saturate_s8((a[i] * l.a_factor + l.offset + b[i] * l.b_factor) >> l.shift);
    }
#endif
}

EK_BINARY_KERNEL(ek_linear_s8, ek_linear_layer, ek_linear_line, 1)

/* Any sum. b is the input with the larger scale, which is rescaled by a power of two and so without rounding:
   scale(a_sign * scale((a << 20 or 15) + a_offset, a's) + b * b_up + b_offset, the output's) + zero_point. */
typedef struct {
    const ek_lines *shape;
    int32_t a_multiplier, multiplier, low, high, a_offset, b_offset; /* Helium loads these into q2 to q7, */
    int32_t a_shift, a_sign, b_up, shift, zero_point;                /* and these into r8 to r12 */
} ek_add_layer;

#define EK_ADD_LOOP(width, bytes, before, between, after)                                                              \
    __asm__ volatile("ldm %[fields]!, {r8-r10}\n vdup.32 q2, r8\n vdup.32 q3, r9\n vdup.32 q4, r10\n"                  \
                     "ldm %[fields]!, {r8-r10}\n vdup.32 q5, r8\n vdup.32 q6, r9\n vdup.32 q7, r10\n"                  \
                     "ldm %[fields], {r8-r12}\n movs %[fields], #1\n"                                                  \
                     "dlstp.32 lr, %[count]\n"                                                                         \
                     "1: vldr" width ".s32 q0, [%[a]], #" bytes "\n" before                                            \
                     EK_SCALE("q0", "q2", "%[fields]", "r8")                                                           \
                     "vldr" width ".s32 q1, [%[b]], #" bytes "\n"                                                      \
                     "vmul.i32 q0, q0, r9\n vmla.s32 q0, q1, r10\n" between                                            \
                     EK_SCALE("q0", "q3", "%[fields]", "r11") after "vmax.s32 q0, q0, q4\n vmin.s32 q0, q0, q5\n"      \
                     "vstr" width ".32 q0, [%[out]], #" bytes "\n"                                                     \
                     "letp lr, 1b"                                                                                     \
                     : [a] "+l"(a), [b] "+l"(b), [out] "+l"(out), [fields] "+l"(fields)                                \
                     : [count] "r"(count)                                                                              \
                     : "r8", "r9", "r10", "r11", "r12", "q0", "q1", "q2", "q3", "q4", "q5", "q6", "q7", "lr", "cc",    \
                       "memory")

EK_INLINE void ek_add_line(const ek_add_layer *layer, const int8_t *a, const int8_t *b, int8_t *out, int32_t count,
                           int size)
{
#if EK_HELIUM
    if (layer->shift < 0) {
        const int32_t *fields = &layer->a_multiplier;
        if (size == 2) EK_ADD_LOOP("h", "8", "vshl.s32 q0, q0, #15\n", "", "");
        else EK_ADD_LOOP("b", "4", "vshl.s32 q0, q0, #20\n vadd.i32 q0, q0, q6\n", "vadd.i32 q0, q0, q7\n",
                         "vadd.i32 q0, q0, r12\n");
        return;
    }
#endif
    const ek_add_layer l = *layer;
    const ek_factor a_factor = {l.a_multiplier, l.a_shift}, factor = {l.multiplier, l.shift};
    for (int32_t i = 0; i < count; i++) {
        int32_t x = ek_scale_small(size == 1 ? a[i] * (1 << 20) + l.a_offset : ek_load(a, i, 2) * (1 << 15), a_factor);
        x = ek_scale_small(l.a_sign * x + ek_load(b, i, size) * l.b_up + (size == 1 ? l.b_offset : 0), factor);
        ek_store(out, i, size, ek_clamp(size == 1 ? x + l.zero_point : x, l.low, l.high));
    }
}

EK_BINARY_KERNEL(ek_add_s8, ek_add_layer, ek_add_line, 1)
EK_BINARY_KERNEL(ek_add_s16, ek_add_layer, ek_add_line, 2)

typedef struct {
    const ek_lines *shape;
    ek_factor factor;
    int16_t a_zero_point, b_zero_point, zero_point, low, high;
} ek_mul_layer;

#define EK_MUL_LOOP(width, bytes, before, after)                                                                       \
    EK_BINARY_LOOP(width, bytes,                                                                                       \
                   before "vmul.i32 q0, q0, q1\n" EK_SCALE("q0", "%q[multiplier]", "%[one]", "%[shift]") after         \
                   "vmax.s32 q0, q0, %q[low]\n vmin.s32 q0, q0, %q[high]\n",                                           \
                   EK_VECTOR(low, l.low), EK_VECTOR(high, l.high), EK_VECTOR(multiplier, l.factor.multiplier),         \
                   EK_VECTOR(zero, l.zero_point), [shift] "r"(l.factor.shift), [one] "r"(1),                           \
                   [a_zero] "r"((int32_t)l.a_zero_point), [b_zero] "r"((int32_t)l.b_zero_point))

EK_INLINE void ek_mul_line(const ek_mul_layer *layer, const int8_t *a, const int8_t *b, int8_t *out, int32_t count,
                           int size)
{
    const ek_mul_layer l = *layer;
#if EK_HELIUM
    if (l.factor.shift < 0) {
        if (size == 2) EK_MUL_LOOP("h", "8", "", "");
        else EK_MUL_LOOP("b", "4", "vsub.i32 q0, q0, %[a_zero]\n vsub.i32 q1, q1, %[b_zero]\n",
                         "vadd.i32 q0, q0, %q[zero]\n");
        return;
    }
#else
    if (size == 1 && l.low == INT8_MIN && l.high == INT8_MAX && l.factor.shift < 0 && l.factor.shift >= -22) {
        const int32_t bits = -l.factor.shift, offset = ek_short_offset(l.zero_point, bits);
        for (int32_t i = 0; i < count; i++) {
            const int32_t x = (a[i] - l.a_zero_point) * (b[i] - l.b_zero_point);
            out[i] = (int8_t)ek_saturate_s8(ek_scale_short(x, l.factor.multiplier, bits, offset));
        }
        return;
    }
#endif
    for (int32_t i = 0; i < count; i++) {
        const int32_t x = (ek_load(a, i, size) - l.a_zero_point) * (ek_load(b, i, size) - l.b_zero_point);
        ek_store(out, i, size, ek_clamp(ek_wrapping_add(ek_scale_small(x, l.factor), l.zero_point), l.low, l.high));
    }
}

EK_BINARY_KERNEL(ek_mul_s8, ek_mul_layer, ek_mul_line, 1)
EK_BINARY_KERNEL(ek_mul_s16, ek_mul_layer, ek_mul_line, 2)

/* a + sign * b, or a * b when the sign is 0. */
typedef struct {
    const ek_lines *shape;
    float sign, low, high;
} ek_binary_layer_f32;

EK_INLINE void ek_binary_line_f32(const ek_binary_layer_f32 *layer, const void *a, const void *b, void *out,
                                  int32_t count, int size)
{
    const ek_binary_layer_f32 l = *layer;
    const int multiply = l.sign == 0;
    (void)size;
    for (int32_t i = 0; i < count; i++) {
        const float x = ((const ek_f32 *)a)[i], y = ((const ek_f32 *)b)[i];
        ((ek_f32 *)out)[i] = ek_clamp_f32(multiply ? x * y : x + l.sign * y, l.low, l.high);
    }
}

EK_BINARY_KERNEL(ek_binary_f32, ek_binary_layer_f32, ek_binary_line_f32, 4)

#endif
