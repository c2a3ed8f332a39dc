/* Moving one line of elements, for copies and for the gathering of a convolution's inputs. */
#ifndef EK_PARTS_MOVE_H
#define EK_PARTS_MOVE_H

#include "arithmetic.h"

/* One loop of a copy. */
typedef struct {
    int32_t count;     /* its turns */
    int32_t from_step; /* the bytes by which a turn moves the source */
    int32_t to_step;   /* the bytes by which a turn moves the target */
} ek_loop;

EK_INLINE void ek_move(int8_t *to, const int8_t *from, int32_t bytes)
{
#if EK_HELIUM
    __asm__ volatile("dlstp.8 lr, %[bytes]\n"
                     "1:\n"
                     "vldrb.8 q0, [%[from]], #16\n"
                     "vstrb.8 q0, [%[to]], #16\n"
                     "letp lr, 1b"
                     : [to] "+r"(to), [from] "+r"(from)
                     : [bytes] "r"(bytes)
                     : "q0", "lr", "memory");
#else
    ek_copy_bytes(to, from, (size_t)bytes);
#endif
}

/* Runs one loop of a copy, over elements of `size` bytes: 1, 2 or 4. */
EK_INLINE void ek_copy_line(int8_t *to, const int8_t *from, ek_loop loop, int size)
{
    if (loop.from_step == size && loop.to_step == size) {
        ek_move(to, from, loop.count * size);
        return;
    }
#if EK_HELIUM
    if (loop.to_step == size && size < 4) {
        const uint32x4_t offsets = vmulq_n_u32(vidupq_n_u32(0, 1), (uint32_t)loop.from_step);
        if (size == 1) {
            __asm__ volatile("dlstp.32 lr, %[count]\n"
                             "1:\n"
                             "vldrb.u32 q0, [%[from], %q[offsets]]\n"
                             "add %[from], %[from], %[step], lsl #2\n"
                             "vstrb.32 q0, [%[to]], #4\n"
                             "letp lr, 1b\n"
                             : [to] "+&l"(to), [from] "+&r"(from)
                             : [step] "r"(loop.from_step), [count] "r"(loop.count), [offsets] "w"(offsets)
                             : "q0", "lr", "memory");
        } else {
            __asm__ volatile("dlstp.32 lr, %[count]\n"
                             "1:\n"
                             "vldrh.u32 q0, [%[from], %q[offsets]]\n"
                             "add %[from], %[from], %[step], lsl #2\n"
                             "vstrh.32 q0, [%[to]], #8\n"
                             "letp lr, 1b\n"
                             : [to] "+&l"(to), [from] "+&r"(from)
                             : [step] "r"(loop.from_step), [count] "r"(loop.count), [offsets] "w"(offsets)
                             : "q0", "lr", "memory");
        }
        return;
    }
#endif
    for (int32_t i = 0; i < loop.count; i++) {
        const void *source = from + i * loop.from_step;
        void *target = to + i * loop.to_step;
        if (size == 4) {
            *(ek_s32 *)target = *(const ek_s32 *)source;
        } else {
            ek_put(target, 0, size, ek_get(source, 0, size));
        }
    }
}

#endif
