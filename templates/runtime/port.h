/* An input or output of the network as the audio stages see it: real = scale * (stored - zero_point).
   The including file defines EK_VALUE_BITS: 8 or 16 for integers, 32 for floats. */
#ifndef EK_PORT_H
#define EK_PORT_H

#include "vector.h"

typedef struct {
    void *values;
    float scale;
    float inverse_scale;
    float zero_point;
} ek_port;

#if EK_VALUE_BITS == 8
#define EK_PORT_LOAD(port, at, count) ek_load_s8((const int8_t *)(port).values + (at), count)
#define EK_PORT_STORE(port, at, x, count) ek_store_s8((int8_t *)(port).values + (at), x, count)
#elif EK_VALUE_BITS == 16
#define EK_PORT_LOAD(port, at, count) ek_load_s16((const int16_t *)(port).values + (at), count)
#define EK_PORT_STORE(port, at, x, count) ek_store_s16((int16_t *)(port).values + (at), x, count)
#else
#define EK_PORT_LOAD(port, at, count) ek_load((const float *)(port).values + (at), count)
#define EK_PORT_STORE(port, at, x, count) ek_store((float *)(port).values + (at), x, count)
#endif

/* Gives the real values of `count` elements of `port`, from element `at` on. */
EK_INLINE ek_vf ek_port_read(const ek_port port, int at, int count)
{
    const ek_vf stored = EK_PORT_LOAD(port, at, count);
    (void)count;
    return EK_VALUE_BITS == 32 ? stored : ek_mul_n(ek_add_n(stored, -port.zero_point), port.scale);
}

/* Quantizes `count` lanes of `real`, and stores them in `port` from element `at` on. */
EK_INLINE void ek_port_write(const ek_port port, int at, ek_vf real, int count)
{
    const ek_vf stored = EK_VALUE_BITS == 32 ? real : ek_add_n(ek_mul_n(real, port.inverse_scale), port.zero_point);
    (void)count;
    EK_PORT_STORE(port, at, stored, count);
}

/* Gives EK_LANES complex values of `port`, from complex element `at` on. */
EK_INLINE ek_split ek_port_read_split(const ek_port port, int at)
{
    float pairs[2 * EK_LANES];
    ek_store(pairs, ek_port_read(port, 2 * at, EK_LANES), EK_LANES);
    ek_store(pairs + EK_LANES, ek_port_read(port, 2 * at + EK_LANES, EK_LANES), EK_LANES);
    return ek_load_split(pairs);
}

/* Stores the EK_LANES complex values `z` in `port`, from complex element `at` on. */
EK_INLINE void ek_port_write_split(const ek_port port, int at, ek_split z)
{
    float pairs[2 * EK_LANES];
    ek_store_split(pairs, z);
    ek_port_write(port, 2 * at, ek_load(pairs, EK_LANES), EK_LANES);
    ek_port_write(port, 2 * at + EK_LANES, ek_load(pairs + EK_LANES, EK_LANES), EK_LANES);
}

#endif
