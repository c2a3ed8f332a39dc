/* A double-buffered audio loop: while the driver records into one buffer, the other is enhanced in place and played.

   The three audio_ functions stand for your I2S or PDM driver. As they are here, they take raw 16-bit mono samples
   at 16000 Hz from standard input and give them to standard output, so that this runs on a desktop. */
#include <stdio.h>
#include <string.h>

#include "fastenhancer_t.h"

EK_PLACE_CONTEXT static fastenhancer_t_ctx ctx;
static int16_t buffers[2][FASTENHANCER_T_HOP];
static size_t recorded;

static void audio_play(const int16_t *hop) { fwrite(hop, sizeof *hop, FASTENHANCER_T_HOP, stdout); }

/* Starts the transfer that fills a buffer. On a board it returns at once, and DMA does the rest. */
static void audio_start_recording(int16_t *hop)
{
    memset(hop, 0, sizeof buffers[0]);
    recorded = fread(hop, sizeof *hop, FASTENHANCER_T_HOP, stdin);
}

/* Sleeps until that transfer is done. Returns 0 at the end of the stream. */
static int audio_wait(void) { return recorded > 0; }

int main(void)
{
    if (fastenhancer_t_selftest(&ctx) != 0 || fastenhancer_t_init(&ctx) != 0) return 1;

    audio_start_recording(buffers[0]);
    for (int full = 0; audio_wait(); full = !full) {
        audio_start_recording(buffers[!full]);
        if (fastenhancer_t_process(&ctx, buffers[full], buffers[full]) != 0) return 1;
        audio_play(buffers[full]);
    }
    for (int hop = 0; hop < FASTENHANCER_T_FLUSH_HOPS; hop++) {
        if (fastenhancer_t_flush(&ctx, buffers[0]) != 0) return 1;
        audio_play(buffers[0]);
    }
    return 0;
}
