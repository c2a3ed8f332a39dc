/* Firmware for QEMU's boards that runs a bundle's agent on the first UART. The build defines the AGENT_ macros. */
#include AGENT_HEADER

#if __ARM_ARCH >= 8
#define UART ((volatile uint32_t *)0x49303000u)
#else
#define UART ((volatile uint32_t *)0x40004000u)
#endif
#define NVIC_ENABLE ((volatile uint32_t *)0xE000E100u)
#define NVIC_CLEAR_PENDING ((volatile uint32_t *)0xE000E280u)
#define SYSTICK_CONTROL (*(volatile uint32_t *)0xE000E010u)
#define SYSTICK_RELOAD (*(volatile uint32_t *)0xE000E014u)

#include "board.h"

enum {
    DATA,
    STATE,
    CONTROL,
    INTERRUPTS
};
enum {
    RECEIVED = 2,
    RECEIVE_ENABLE = 2,
    RECEIVE_INTERRUPT_ENABLE = 8
};

/* Sleeps until a byte has come, so that the emulator leaves the processor to the test. No handler runs. */
static size_t read_bytes(uint8_t *bytes, size_t most)
{
    (void)most;
    while (!(UART[STATE] & RECEIVED)) {
        __asm__ volatile("wfi");
        UART[INTERRUPTS] = RECEIVED;
        NVIC_CLEAR_PENDING[0] = UINT32_MAX;
        NVIC_CLEAR_PENDING[1] = UINT32_MAX;
    }
    bytes[0] = (uint8_t)UART[DATA];
    return 1;
}

static void write_bytes(const uint8_t *bytes, size_t count)
{
    board_write(bytes, count);
}

int main(void)
{
    static AGENT_CONTEXT ctx;
    __asm__ volatile("cpsid i");
    NVIC_ENABLE[0] = UINT32_MAX;
    NVIC_ENABLE[1] = UINT32_MAX;
    UART[CONTROL] |= RECEIVE_ENABLE | RECEIVE_INTERRUPT_ENABLE;
    (void)UART[DATA]; /* QEMU looks for input again only after a read */
#ifdef USES_SYSTICK
    SYSTICK_RELOAD = 0xFFFFFFu;
    SYSTICK_CONTROL = 5u;
#endif
    board_write("booted\r\n", 8);
    for (;;) {
        AGENT_POLL(&ctx, read_bytes, write_bytes);
    }
}
