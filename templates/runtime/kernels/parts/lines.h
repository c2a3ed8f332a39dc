/* What ADD, SUB and MUL share: the walk over lines of two inputs. The output may be either input. */
#ifndef EK_PARTS_LINES_H
#define EK_PARTS_LINES_H

#include "arithmetic.h"

/* The operands are evenly spaced lines of contiguous elements. Steps are in bytes, and a step of 0 broadcasts. */
typedef struct {
    int32_t lines;    /* the number of lines */
    int32_t count;    /* the elements of a line */
    int32_t a_step;   /* from a line of the first input to the next */
    int32_t b_step;   /* the same for the second input */
    int32_t out_step; /* the same for the output */
} ek_lines;

/* Defines a kernel from a function that does one line. */
#define EK_BINARY_KERNEL(name, type, line, size)                                                                       \
    EK_FUNCTION void name(const type *layer, const void *a, const void *b, void *out)                                  \
    {                                                                                                                  \
        const ek_lines *s = layer->shape;                                                                              \
        for (int32_t i = 0; i < s->lines; i++) {                                                                       \
            line(layer, (const int8_t *)a + i * s->a_step, (const int8_t *)b + i * s->b_step,                          \
                 (int8_t *)out + i * s->out_step, s->count, size);                                                     \
        }                                                                                                              \
    }

#endif
