/* Start-up, input and output for QEMU's MPS2 and MPS3 boards.

   Semihosting would let a program open the host's files, so it is off. The input is loaded into memory before the
   start, as a count of bytes, whether the run counts instructions, and the bytes. The output goes to the first UART,
   and its last byte is main's result. */
#include "board.h"

enum { FAULT_STATUS = 99, CALIBRATION_LOOPS = 500000, PAINTED_WORDS = 8192 };
#define PAINT 0xA5C3A5C3u

#if __ARM_ARCH >= 8
#define UART ((volatile uint32_t *)0x49303000u)
#else
#define UART ((volatile uint32_t *)0x40004000u)
#endif
enum { UART_DATA, UART_STATE, UART_CONTROL, UART_INTERRUPTS, UART_DIVIDER };
enum { UART_TRANSMIT_FULL = 1, UART_TRANSMIT_ENABLE = 1, UART_LEAST_DIVIDER = 16 };

#define AIRCR (*(volatile uint32_t *)0xE000ED0Cu)
#define AIRCR_REQUEST_RESET 0x05FA0004u

extern uint32_t __bss_start__[], __bss_end__[], __stack_top[];
extern const uint32_t __input_size, __input_counted;
extern const volatile uint8_t __input_bytes[];
extern void (*__init_array_start[])(void), (*__init_array_end[])(void);
int main(void);
void board_reset(void);

static uint32_t bytes_read;
static uint32_t calibration_ticks;
static volatile uint32_t *painted_top;

int board_read(void *to, size_t bytes)
{
    if (bytes > __input_size - bytes_read) return 0;
    for (size_t i = 0; i < bytes; i++) ((uint8_t *)to)[i] = __input_bytes[bytes_read + i];
    bytes_read += bytes;
    return 1;
}

void board_write(const void *from, size_t bytes)
{
    for (size_t i = 0; i < bytes; i++) {
        while (UART[UART_STATE] & UART_TRANSMIT_FULL) continue;
        UART[UART_DATA] = ((const uint8_t *)from)[i];
    }
}

uint32_t board_mark(void) { return BOARD_TICKS(); }

uint32_t board_instructions(uint32_t ticks)
{
    return (uint32_t)(((uint64_t)ticks * 2 * CALIBRATION_LOOPS + calibration_ticks / 2) / calibration_ticks);
}

__attribute__((noinline)) void board_stack_paint(void)
{
    volatile uint32_t *top;
    __asm__ volatile("mov %0, sp" : "=r"(top));
    painted_top = top;
    for (int i = 1; i <= PAINTED_WORDS; i++) top[-i] = PAINT;
}

uint32_t board_stack_used(void)
{
    int words = PAINTED_WORDS;
    while (words > 0 && painted_top[-words] == PAINT) words--;
    return 4u * (uint32_t)words;
}

/* QEMU versions clock the counter differently, so its rate is measured on a loop of known length. */
static void calibrate(void)
{
    uint32_t loops = CALIBRATION_LOOPS, start = BOARD_TICKS();
    __asm__ volatile("1: subs %0, #1\n bne 1b" : "+r"(loops) : : "cc");
    calibration_ticks = BOARD_TICKS() - start;
}

/* QEMU runs with -no-reboot, so a reset ends it. */
static void stop(int status)
{
    const uint8_t last = status >= 0 && status < 255 ? (uint8_t)status : 255;
    board_write(&last, 1);
    AIRCR = AIRCR_REQUEST_RESET;
    for (;;) __asm__ volatile("wfi");
}

static void fault(void) { stop(FAULT_STATUS); }

__attribute__((noinline)) static void start(void)
{
    for (volatile uint32_t *word = __bss_start__; word < __bss_end__; word++) *word = 0;
    UART[UART_DIVIDER] = UART_LEAST_DIVIDER;
    UART[UART_CONTROL] = UART_TRANSMIT_ENABLE;
    for (void (**constructor)(void) = __init_array_start; constructor < __init_array_end; constructor++) {
        (*constructor)();
    }
    if (__input_counted) calibrate();
    stop(main());
}

void board_reset(void)
{
    *(volatile uint32_t *)0xE000ED88 |= 0xFu << 20; /* CPACR: turn on the FPU and Helium */
    __asm__ volatile("dsb\n isb" : : : "memory");
    start();
}

__attribute__((section(".vectors"), used)) static const struct {
    uint32_t *stack;
    void (*handlers[6])(void);
} vectors = {__stack_top, {board_reset, fault, fault, fault, fault, fault}};
