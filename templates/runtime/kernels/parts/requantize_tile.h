/* Requantizes the accumulators of a tile, for a layer in the fast range. The compiler picks the function.

   The strided functions take a bias, a multiplier and a shift for each channel, and write with any steps.
   The packed ones write channels that make whole, aligned words. They shift by multiplying, and take:
     int8    bias, multiplier, 2^(31 + shift) + 1. docs/compiler.md explains why that rounds as TFLite Micro does.
     int16   bias, multiplier * 2^shift, for a layer that rounds once and whose multipliers lose no bit that way. */
#ifndef EK_PARTS_REQUANTIZE_TILE_H
#define EK_PARTS_REQUANTIZE_TILE_H

#include "requantize.h"
#include "webassembly.h"

/* Where the outputs of a tile go. A tile of fewer than four rows repeats its last row. */
typedef struct {
    int32_t rows[4];      /* the offset of each row, in bytes */
    int32_t channels;     /* the outputs of a row */
    int32_t channel_step; /* the bytes from one channel to the next */
} ek_tile;

/* Requantizes one tile.

   f     the layer's requantization
   tile  where the outputs go
   sums  the accumulators, as [channel][row]
   out   the first output */
typedef void ek_tile_requantizer(const ek_requantization *f, const ek_tile *tile, const ek_s32 *sums, int8_t *out);

/* Gives `tile` if four rows are left. Otherwise it writes a tile of the remaining rows to `shorter`, and gives that. */
EK_INLINE const ek_tile *ek_tile_of(const ek_tile *tile, int32_t rows, ek_tile *shorter)
{
    if (EK_LIKELY(rows >= 4)) {
        return tile;
    }
    *shorter = *tile;
    shorter->rows[1] = tile->rows[rows > 1];
    shorter->rows[2] = tile->rows[rows - 1];
    shorter->rows[3] = tile->rows[rows - 1];
    return shorter;
}

#if EK_HELIUM

/* The lanes of a vector are the four rows of one channel. The count is in r8, which the loop then takes over. */
/* clang-format off */
#define EK_SCATTER_LOOP(steps, width, bytes, ...)                                                                      \
    __asm__ volatile("vldrw.32 q2, [%[tile]]\n"                                                                        \
                     "dls lr, %[count]\n"                                                                              \
                     "1: vldrw.32 q0, [%[sums]], #16\n"                                                                \
                     "ldm %[channels]!, {r8, r10, r12}\n"                                                              \
                     "vadd.i32 q0, q0, r8\n" steps "vstr" width ".32 q1, [%[out], q2]\n"                               \
                     "add %[out], %[step]\n"                                                                           \
                     "le lr, 1b"                                                                                       \
                     : [sums] "+&r"(sums), [channels] "+&r"(channels), [out] "+&r"(out), [count] "+&r"(count)          \
                     : [tile] "r"(tile), [step] "r"(tile->channel_step), __VA_ARGS__                                   \
                     : "r10", "r12", "q0", "q1", "q2", "lr", "memory")
/* clang-format on */

EK_INLINE void ek_requantize_strided(const ek_requantization *f, const ek_tile *tile, const ek_s32 *sums, int8_t *out,
                                     int size, int variant)
{
    const int32_t *channels = f->channels;
    register int32_t count __asm__("r8") = tile->channels;
    EK_REQUANTIZE_VECTOR(EK_SCATTER_LOOP, "r10", "r12", size, variant)
}

/* Narrowing neighbouring channels into one vector leaves a word for each row. `to` holds the words' addresses.
   The count is in r4, which the loop then takes over. */
/* clang-format off */
#define EK_PACKED_LOOP(steps, ...)                                                                                      \
    __asm__ volatile("dls lr, %[count]\n"                                                                              \
                     "1:" steps "le lr, 1b"                                                                            \
                     : [sums] "+&r"(sums), [channels] "+&r"(channels), [to] "+w"(to), [count] "+&r"(count)             \
                     : __VA_ARGS__                                                                                     \
                     : "r5", "r6", "r8", "r10", "r12", "q0", "q1", "q2", "lr", "memory")
#define EK_PACKED_SCALE(q, bias, multiplier)                                                                            \
    "vldrw.32 " q ", [%[sums]], #16\n vadd.i32 " q ", " q ", " bias "\n vqrdmulh.s32 " q ", " q ", " multiplier "\n"
#define EK_PACKED_TWO_S8(a, between, b)                                                                                 \
    "ldm %[channels]!, {r4-r6, r8, r10, r12}\n"                                                                        \
    EK_PACKED_SCALE(a, "r4", "r5") "vqrdmulh.s32 " a ", " a ", r6\n" between                                            \
    EK_PACKED_SCALE(b, "r8", "r10") "vqrdmulh.s32 " b ", " b ", r12\n"
#define EK_PACKED_FOUR_S8(narrow)                                                                                       \
    EK_PACKED_TWO_S8("q0", "", "q1") EK_PACKED_TWO_S8("q2", "vmovnt.i32 q0, q2\n vadd.i16 q0, q0, %[zero]\n", "q2")      \
    "vmovnt.i32 q1, q2\n vadd.i16 q1, q1, %[zero]\n" narrow "b.s16 q0, q0\n" narrow "t.s16 q0, q1\n"
#define EK_PACKED_FOUR_S16(clamp)                                                                                       \
    ".rept 2\n ldm %[channels]!, {r6, r8, r10, r12}\n" EK_PACKED_SCALE("q0", "r6", "r8") "vqmovnb.s32 q0, q0\n"         \
    EK_PACKED_SCALE("q1", "r10", "r12") "vqmovnt.s32 q0, q1\n" clamp "vstrw.32 q0, [%q[to], #4]!\n .endr\n"
/* clang-format on */

/* For int8, `variant` says whether there is a table. For int16, it says whether there is a clamp. */
EK_INLINE void ek_requantize_packed(const ek_requantization *f, const ek_tile *tile, const ek_s32 *sums, int8_t *out,
                                    int size, int variant)
{
    const int32_t *channels = f->channels;
    register int32_t count __asm__("r4") = tile->channels >> 2;
    int32x4_t to = vaddq_n_s32(vldrwq_s32(tile->rows), (int32_t)((uintptr_t)out - 4));
    if (size == 1 && variant) {
        EK_PACKED_LOOP(EK_PACKED_FOUR_S8("vqmovun") "vldrb.u8 q1, [%[table], q0]\n vstrw.32 q1, [%q[to], #4]!\n",
                       [zero] "r"(f->zero_point + 128), [table] "r"(f->table));
    } else if (size == 1) {
        EK_PACKED_LOOP(EK_PACKED_FOUR_S8("vqmovn") "vstrw.32 q0, [%q[to], #4]!\n", [zero] "r"((int32_t)f->zero_point));
    } else if (variant) {
        EK_PACKED_LOOP(EK_PACKED_FOUR_S16("vmax.s16 q0, q0, %q[low]\n vmin.s16 q0, q0, %q[high]\n"),
                       [low] "w"(vdupq_n_s16(f->low)), [high] "w"(vdupq_n_s16(f->high)));
    } else {
        EK_PACKED_LOOP(EK_PACKED_FOUR_S16(""), /* no operands */);
    }
}

#else

EK_INLINE void ek_requantize_strided(const ek_requantization *requantization, const ek_tile *tile, const ek_s32 *sums,
                                     int8_t *out, int size, int variant)
{
    const ek_requantization f = *requantization;
    const ek_tile t = *tile;
    const int32_t *channel = f.channels;
    const int32_t *const end = channel + 3 * t.channels;
    for (int32_t at = 0; channel < end; channel += 3, sums += 4, at += t.channel_step) {
        const int32_t bias = channel[0];
        const ek_factor factor = {channel[1], channel[2]};
        ek_put(out + at, 0, size, ek_requantize_one(&f, sums[0] + bias, factor, size, variant));
        ek_put(out + at + t.rows[1], 0, size, ek_requantize_one(&f, sums[1] + bias, factor, size, variant));
        ek_put(out + at + t.rows[2], 0, size, ek_requantize_one(&f, sums[2] + bias, factor, size, variant));
        ek_put(out + at + t.rows[3], 0, size, ek_requantize_one(&f, sums[3] + bias, factor, size, variant));
    }
}

EK_INLINE int32_t ek_packed_one(const ek_requantization *f, int32_t sum, const int32_t channel[3], int size,
                                int variant)
{
    if (size == 2) {
        const int32_t x = ek_high_mul_add(sum + channel[0], 2 * channel[1], 0);
        return variant ? ek_clamp(x, f->low, f->high) : ek_saturate_s16(x);
    }
    const int32_t scaled = ek_doubling_high_mul_add(sum + channel[0], channel[1], 0);
    const int32_t x = ek_saturate_s8(ek_high_mul_add(scaled, 2 * channel[2], f->zero_point));
    return variant ? ek_middle(f->table)[x] : x;
}

EK_INLINE void ek_requantize_packed(const ek_requantization *requantization, const ek_tile *tile, const ek_s32 *sums,
                                    int8_t *out, int size, int variant)
{
    const ek_requantization f = *requantization;
    const ek_tile t = *tile;
    const ek_s32 *const end = sums + 4 * t.channels;
#if EK_WEBASSEMBLY
#pragma clang loop unroll_count(4)
#endif
    for (const int32_t *channel = f.channels; sums < end; channel += 4 - size, sums += 4, out += size) {
        const int32_t own[3] = {channel[0], channel[1], size == 1 ? channel[2] : 0};
#if EK_WEBASSEMBLY
        if (size == 1) {
            const int32_t four = wasm_i32x4_extract_lane(ek_wasm_packed_s8(sums, own, f.zero_point), 0);
            for (int row = 0; row < 4; row++) {
                const int8_t x = (int8_t)(four >> 8 * row);
                out[t.rows[row]] = variant ? ek_middle(f.table)[x] : x;
            }
            continue;
        }
#endif
        ek_put(out, 0, size, ek_packed_one(&f, sums[0], own, size, variant));
        ek_put(out + t.rows[1], 0, size, ek_packed_one(&f, sums[1], own, size, variant));
        ek_put(out + t.rows[2], 0, size, ek_packed_one(&f, sums[2], own, size, variant));
        ek_put(out + t.rows[3], 0, size, ek_packed_one(&f, sums[3], own, size, variant));
    }
}

#endif

#define EK_TILE_REQUANTIZER(name, body, size, variant)                                                                 \
    EK_FUNCTION void name(const ek_requantization *f, const ek_tile *tile, const ek_s32 *sums, int8_t *out)            \
    {                                                                                                                  \
        body(f, tile, sums, out, size, variant);                                                                       \
    }

#endif
