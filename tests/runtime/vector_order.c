/* Each case puts a scalar access next to a vector access, and writes the four values that result. */
#include "board.h"
#include "runtime/complex.h"
#include "runtime/strided.h"

#define CASE static __attribute__((noinline)) EK_FEATURES void

float floats[32];
int32_t words[32];
int16_t halves[32];
int8_t bytes[32];
float lanes[EK_LANES];

/* A store of three lanes keeps the value that was just written to the fourth. */
#define MASKED_STORE(name, store, array)      \
    CASE name(void)                           \
    {                                         \
        array[3] = 1;                         \
        store(array, ek_splat(5.0f), 3);      \
        for (int i = 0; i < EK_LANES; i++) {  \
            lanes[i] = (float)array[i];       \
        }                                     \
    }

MASKED_STORE(store_floats, ek_store, floats)
MASKED_STORE(store_halves, ek_store_s16, halves)
MASKED_STORE(store_bytes, ek_store_s8, bytes)

/* A load sees the value that its last lane has at that moment. */
#define LOAD(name, load, last)             \
    CASE name(void)                        \
    {                                      \
        last = 1;                          \
        const ek_vf loaded = load;         \
        last = 2;                          \
        ek_store(lanes, loaded, EK_LANES); \
    }

LOAD(load_floats, ek_load(floats + 4, EK_LANES), floats[7])
LOAD(load_halves, ek_load_s16(halves + 4, EK_LANES), halves[7])
LOAD(load_bytes, ek_load_s8(bytes + 4, EK_LANES), bytes[7])
LOAD(gather_floats, ek_gather(floats + 8, ek_strides_of(3)), floats[17])
LOAD(gather_halves, ek_float(ek_gather_s16(halves + 8, ek_strides_of(3), EK_LANES)), halves[17])
LOAD(gather_words, ek_float(ek_gather_s32(words + 8, ek_strides_of(3), EK_LANES)), words[17])
LOAD(gather_pairs, ek_cgather(floats + 20, ek_apart(4)), floats[29])

int main(void)
{
    void (*const cases[])(void) = {store_floats, store_halves,  store_bytes,   load_floats,  load_halves,
                                   load_bytes,   gather_floats, gather_halves, gather_words, gather_pairs};
    for (size_t i = 0; i < sizeof cases / sizeof *cases; i++) {
        cases[i]();
        board_write(lanes, sizeof lanes);
    }
    return 0;
}
