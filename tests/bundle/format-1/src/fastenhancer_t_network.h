/* The network of fastenhancer_t, compiled from its .tflite by edgekit. */
#ifndef FASTENHANCER_T_NETWORK_H
#define FASTENHANCER_T_NETWORK_H

#ifdef __cplusplus
extern "C" {
#endif

/* Both blocks are aligned to 16 bytes. The arena has 7328 bytes and keeps nothing between calls;
   the state has 640. */

/* Fills the states with their zero points. */
void fastenhancer_t_network_reset(void *state);

/* Reads the inputs from the arena, which may destroy them. Leaves the outputs there and the new states in `state`. */
void fastenhancer_t_network_invoke(void *arena, void *state);

/* Whether a weight or table differs from what was compiled, by Fletcher's checksum. */
int fastenhancer_t_network_damaged(void);

#ifdef EK_PROFILE
/* Called after each layer. The profiler defines it. */
void fastenhancer_t_layer_done(int layer);
#endif

#ifdef __cplusplus
}
#endif

#endif
