/* Copies runs of bytes from places that a table lists. */
#ifndef EK_COPY_RUNS_H
#define EK_COPY_RUNS_H

#include "parts/arithmetic.h"

/* Run i has `bytes` bytes, and starts offsets[i] bytes from `input`. The `runs` are written one after another. */
EK_FUNCTION void ek_copy_runs(const int32_t *offsets, int32_t runs, int32_t bytes, const void *input, void *output)
{
    for (int32_t i = 0; i < runs; i++) {
        ek_copy_bytes((int8_t *)output + i * bytes, (const int8_t *)input + offsets[i], (size_t)bytes);
    }
}

#endif
