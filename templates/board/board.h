/* Services of the emulated board: input and output, and an instruction counter. */
#ifndef BOARD_H
#define BOARD_H

#include <stddef.h>
#include <stdint.h>

/* Reads the next bytes of the run's input; returns 1 when there were that many. */
int board_read(void *to, size_t bytes);

/* Appends to the run's output. */
void board_write(const void *from, size_t bytes);

/* A free-running counter; board_instructions turns the difference of two readings into instructions. */
#define BOARD_TICKS() (*(volatile uint32_t *)BOARD_COUNTER)
uint32_t board_instructions(uint32_t ticks);

/* Reads the counter. A trace of the run is cut into spans at each call of this function. */
uint32_t board_mark(void);

/* board_stack_used gives the deepest use of the stack below the caller since its board_stack_paint. */
void board_stack_paint(void);
uint32_t board_stack_used(void);

#endif
