/* Prints the cycles that fastenhancer_t takes on your board, from the Cortex-M's DWT counter.

   Call fastenhancer_t_benchmark once the clock, the caches and printf are set up. To print another way, define EK_PRINTF
   as am_util_stdio_printf or printk, say, and #include this file after that function's header. Some parts count only
   while their debug domain has power; define EK_CYCLES to read another counter. */
#include <stdio.h>

#include "fastenhancer_t.h"

#ifndef EK_PRINTF
#define EK_PRINTF printf
#endif

#define EK_DEMCR (*(volatile uint32_t *)0xE000EDFCu)
#define EK_DWT_CONTROL (*(volatile uint32_t *)0xE0001000u)
#ifndef EK_CYCLES
#define EK_CYCLES (*(volatile uint32_t *)0xE0001004u)
#endif

/* Returns the cycles of the slowest call, or 0 after a failure. */
uint32_t fastenhancer_t_benchmark(void);

uint32_t fastenhancer_t_benchmark(void)
{
    enum { CALLS = 64 };
    EK_PLACE_CONTEXT static fastenhancer_t_ctx ctx;
    static int16_t samples[FASTENHANCER_T_HOP];
    uint32_t seed = 1;
    uint32_t worst = 0;
    const int failed = fastenhancer_t_selftest(&ctx);
    if (failed) {
        EK_PRINTF("fastenhancer_t: the self-test failed with %d\n", failed);
        return 0;
    }
    EK_DEMCR |= 1u << 24; /* TRCENA */
    EK_DWT_CONTROL |= 1u; /* CYCCNTENA */
    for (int call = 0; call < CALLS; call++) {
        for (int i = 0; i < FASTENHANCER_T_HOP; i++) {
            seed = seed * 1664525u + 1013904223u;
            samples[i] = (int16_t)((int32_t)(seed >> 20) - 2048);
        }
        const uint32_t start = EK_CYCLES;
        fastenhancer_t_process(&ctx, samples, samples);
        const uint32_t cycles = EK_CYCLES - start;
        worst = cycles > worst ? cycles : worst;
    }
    if (worst == 0) {
        EK_PRINTF("fastenhancer_t: the DWT cycle counter does not run here\n");
        return 0;
    }
    EK_PRINTF("fastenhancer_t: %lu cycles in the slowest of %d calls\n", (unsigned long)worst, CALLS);
    EK_PRINTF("fastenhancer_t: real time needs %lu kHz of the clock\n",
              (unsigned long)((uint64_t)worst * FASTENHANCER_T_SAMPLE_RATE / FASTENHANCER_T_HOP / 1000));
    return worst;
}
