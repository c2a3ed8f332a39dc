/* The driver for a bundle's examples/dma.c on the emulated board, where SysTick stands in for I2S and its DMA.

   Each interrupt plays and records one frame, and spoils every floating-point or vector register that it may.
   The input is the number of blocks, the period of SysTick, and the frames.
   The output is the played frames, and then the counts of main. */
#include "board.h"

#define SCS(offset) (*(volatile uint32_t *)(0xE000E000 + (offset)))
enum {
    SYSTICK_CONTROL = 0x010,
    SYSTICK_RELOAD = 0x014,
    VTOR = 0xD08,
    SYSTICK = 15,
    WORDS_A_TICK = 2
};

void audio_dma_interrupt(void);
int audio_task(void);

static void (*vectors[32])(void) __attribute__((aligned(1024)));
static int32_t *recording;
static const int32_t *playing;
static int ring_words, at;
static volatile int blocks_left, is_woken, is_waiting;
static volatile uint32_t preemptions, speaking_blocks, overruns;

static void use_the_registers(void)
{
#ifdef __ARM_FEATURE_MVE
    __asm__ volatile("dlstp.8 lr, %0\n"
                     "1: vmov.i8 q0, #255\n vmov.i8 q1, #255\n vmov.i8 q2, #255\n vmov.i8 q3, #255\n"
                     "vmov.i8 q4, #255\n vmov.i8 q5, #255\n vmov.i8 q6, #255\n vmov.i8 q7, #255\n"
                     "letp lr, 1b\n vctp.8 %0"
                     :
                     : "r"(19)
                     : "lr", "q0", "q1", "q2", "q3", "q4", "q5", "q6", "q7");
#else
    static const uint32_t junk[32] = {0x7FC00000};
    __asm__ volatile("vldm %0, {d0-d15}\n vcmp.f32 s0, s1"
                     :
                     : "r"(junk)
                     : "d0", "d1", "d2", "d3", "d4", "d5", "d6", "d7", "d8", "d9", "d10", "d11", "d12", "d13", "d14",
                       "d15");
#endif
}

static void tick(void)
{
    use_the_registers();
    preemptions += !is_waiting;
    if (blocks_left == 0) {
        return;
    }
    board_write(playing + at, sizeof(int32_t) * WORDS_A_TICK);
    board_read(recording + at, sizeof(int32_t) * WORDS_A_TICK);
    at = (at + WORDS_A_TICK) % ring_words;
    if (at % (ring_words / 2) == 0) {
        blocks_left--;
        audio_dma_interrupt();
    }
}

void driver_start(int32_t *recorded, const int32_t *played, int words)
{
    uint32_t request[2];
    board_read(request, sizeof request);
    blocks_left = (int)request[0];
    recording = recorded;
    playing = played;
    ring_words = words;
    for (int i = 0; i < 7; i++) {
        vectors[i] = ((void (*volatile *)(void))SCS(VTOR))[i];
    }
    vectors[SYSTICK] = tick;
    __asm__ volatile("dsb" : : : "memory");
    SCS(VTOR) = (uint32_t)vectors;
    SCS(SYSTICK_RELOAD) = request[1];
    SCS(SYSTICK_CONTROL) = 7;
}

int driver_wait(void)
{
    is_waiting = 1;
    while (!is_woken && blocks_left > 0) {
        __asm__ volatile("wfi" : : : "memory");
    }
    is_waiting = 0;
    is_woken = 0;
    return blocks_left > 0;
}

void driver_wake(void)
{
    is_woken = 1;
}

void driver_speech(int is_speaking)
{
    speaking_blocks += (uint32_t)is_speaking;
}

void driver_overruns(uint32_t blocks)
{
    overruns = blocks;
}

int main(void)
{
    const int status = audio_task();
    const uint32_t counts[3] = {preemptions, speaking_blocks, overruns};
    board_write(counts, sizeof counts);
    return status;
}
