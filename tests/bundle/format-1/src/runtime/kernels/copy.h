/* Data movement that the compiler could not turn into addressing: copies, fills and transposes. */
#ifndef EK_COPY_H
#define EK_COPY_H

#include "arithmetic.h"

/* One loop of a copy, with its steps in bytes. */
typedef struct {
    int32_t count, from_step, to_step;
} ek_loop;

EK_INLINE void ek_move(int8_t *to, const int8_t *from, int32_t bytes)
{
#if EK_HELIUM
    __asm__ volatile("dlstp.8 lr, %[bytes]\n"
                     "1: vldrb.8 q0, [%[from]], #16\n"
                     "vstrb.8 q0, [%[to]], #16\n"
                     "letp lr, 1b"
                     : [to] "+r"(to), [from] "+r"(from)
                     : [bytes] "r"(bytes)
                     : "q0", "lr", "memory");
#else
    memcpy(to, from, (size_t)bytes);
#endif
}

#define EK_GATHER_LINE(load, store)                                                                                    \
    __asm__ volatile("movs %[first], #0\n"                                                                             \
                     "vidup.u32 q1, %[first], #1\n"                                                                    \
                     "vmul.i32 q1, q1, %[step]\n"                                                                      \
                     "dlstp.32 lr, %[count]\n"                                                                         \
                     "1: " load " q0, [%[from], q1]\n"                                                                 \
                     "add %[from], %[from], %[step], lsl #2\n" store "\n"                                              \
                     "letp lr, 1b"                                                                                     \
                     : [to] "+&l"(to), [from] "+&r"(from), [first] "=&Te"(first)                                       \
                     : [step] "r"(loop.from_step), [count] "r"(loop.count)                                             \
                     : "q0", "q1", "lr", "cc", "memory")

/* Elements of 1, 2 or 4 bytes. */
EK_INLINE void ek_copy_line(int8_t *to, const int8_t *from, ek_loop loop, int size)
{
    if (loop.from_step == size && loop.to_step == size) {
        ek_move(to, from, loop.count * size);
        return;
    }
#if EK_HELIUM
    if (loop.to_step == size && size < 4) {
        uint32_t first;
        if (size == 1) EK_GATHER_LINE("vldrb.u32", "vstrb.32 q0, [%[to]], #4");
        else EK_GATHER_LINE("vldrh.u32", "vstrh.32 q0, [%[to]], #8");
        return;
    }
#endif
    for (int32_t i = 0; i < loop.count; i++) {
        const void *source = from + i * loop.from_step;
        void *target = to + i * loop.to_step;
        if (size == 4) *(ek_s32 *)target = *(const ek_s32 *)source;
        else ek_store(target, 0, size, ek_load(source, 0, size));
    }
}

typedef struct {
    const ek_loop *loops; /* the innermost first; at least two */
    int16_t depth, size;
} ek_copy_layer;

EK_FUNCTION void ek_copy(const ek_copy_layer *layer, const void *from, void *to)
{
    const ek_loop line = layer->loops[0], plane = layer->loops[1];
    const int size = layer->size;
    for (int32_t n = 0;; n++) {
        int32_t rest = n, source = 0, target = 0;
        for (int d = 2; d < layer->depth; d++) {
            source += rest % layer->loops[d].count * layer->loops[d].from_step;
            target += rest % layer->loops[d].count * layer->loops[d].to_step;
            rest /= layer->loops[d].count;
        }
        if (rest) return;
        for (int32_t i = 0; i < plane.count; i++, source += plane.from_step, target += plane.to_step) {
            ek_copy_line((int8_t *)to + target, (const int8_t *)from + source, line, size);
        }
    }
}

/* Padding: `lines` runs of `bytes` bytes, `step` apart. */
EK_FUNCTION void ek_fill(int32_t byte, int32_t bytes, int32_t lines, int32_t step, void *to)
{
    for (int32_t i = 0; i < lines; i++) {
        int8_t *line = (int8_t *)to + i * step;
#if EK_HELIUM
        __asm__ volatile("vdup.8 q0, %[byte]\n"
                         "dlstp.8 lr, %[bytes]\n"
                         "1: vstrb.8 q0, [%[line]], #16\n"
                         "letp lr, 1b"
                         : [line] "+r"(line)
                         : [byte] "r"(byte), [bytes] "r"(bytes)
                         : "q0", "lr", "memory");
#else
        memset(line, byte, (size_t)bytes);
#endif
    }
}

#endif
