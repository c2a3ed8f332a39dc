/* The fused LSTM on integers. Its gates and its cell are int16, and its input and hidden state are int8 or int16. */
#ifndef EK_PARTS_LSTM_H
#define EK_PARTS_LSTM_H

#include "sigmoid.h"

/* One gate's weights times a vector, scaled to steps of 2^-12. */
typedef struct {
    const int8_t *weights; /* [unit][depth] */
    const void *biases;    /* one for each unit, with the vector's zero point folded in: int32, or int64 for int16 */
    int32_t depth;
    ek_factor factor;
} ek_lstm_product;

typedef struct {
    const ek_lstm_product *products; /* for the input, forget, cell and output gates: of the input, then of the state */
    int32_t steps;                   /* the frames of one call */
    int32_t units;
    int32_t input_step; /* the bytes from one frame to the next */
    int32_t output_step;
    ek_sigmoid_layer logistic;  /* of a gate */
    ek_sigmoid_layer gate_tanh; /* of the cell's gate */
    ek_sigmoid_layer cell_tanh; /* of the cell itself */
    ek_factor forget_factor;    /* from the forget gate times the cell to the cell's steps */
    ek_factor input_factor;     /* from the input gate times the cell's gate to the cell's steps */
    ek_factor output_factor;    /* from the output gate times the cell's tanh to the hidden state's steps */
    int32_t cell_limit;         /* the cell is clipped to this either way; 32768 for none */
    int32_t zero_point;         /* of the hidden state */
} ek_lstm_layer;

/* One unit of a product with `vector`, whose elements have `size` bytes. */
EK_INLINE int32_t ek_lstm_unit(const ek_lstm_product *product, int32_t unit, const void *vector, int size)
{
    const int8_t *const weights = product->weights + unit * product->depth;
    if (size == 1) {
        int32_t sum = ((const int32_t *)product->biases)[unit];
        for (int32_t i = 0; i < product->depth; i++) {
            sum = ek_wrapping_add(sum, weights[i] * ek_get(vector, i, 1));
        }
        return ek_saturate_s16(ek_scale(sum, product->factor));
    }
    int64_t sum = ((const int64_t *)product->biases)[unit];
    for (int32_t i = 0; i < product->depth; i++) {
        sum += weights[i] * ek_get(vector, i, 2);
    }
    return ek_saturate_s16(ek_scale_rounding_once(sum, product->factor));
}

/* One frame `x`. It updates `hidden` and `cell`, and `gates` has room for four times layer->units. */
EK_INLINE void ek_lstm_step(const ek_lstm_layer *layer, const void *x, void *hidden, ek_s16 *cell, ek_s16 *gates,
                            int size)
{
    const int32_t units = layer->units;
    for (int gate = 0; gate < 4; gate++) {
        const ek_lstm_product *const products = layer->products + 2 * gate;
        ek_s16 *const values = gates + gate * units;
        for (int32_t unit = 0; unit < units; unit++) {
            const int32_t sum = ek_lstm_unit(products, unit, x, size) + ek_lstm_unit(products + 1, unit, hidden, size);
            values[unit] = (int16_t)ek_saturate_s16(sum);
        }
        if (gate == 2) {
            ek_sigmoid_line(&layer->gate_tanh, values, values, 1, 0);
        } else {
            ek_sigmoid_line(&layer->logistic, values, values, 0, 0);
        }
    }
    for (int32_t unit = 0; unit < units; unit++) {
        const int32_t kept = ek_saturate_s16(ek_scale(gates[units + unit] * cell[unit], layer->forget_factor));
        const int32_t added = ek_saturate_s16(ek_scale(gates[unit] * gates[2 * units + unit], layer->input_factor));
        cell[unit] = (int16_t)ek_clamp(ek_saturate_s16(kept + added), -layer->cell_limit, layer->cell_limit);
    }
    ek_sigmoid_line(&layer->cell_tanh, cell, gates, 1, 0); /* over the input gate, which is spent */
    for (int32_t unit = 0; unit < units; unit++) {
        const int32_t steps = ek_scale(gates[unit] * gates[3 * units + unit], layer->output_factor);
        const int32_t value = ek_wrapping_add(steps, layer->zero_point);
        ek_put(hidden, unit, size, size == 1 ? ek_saturate_s8(value) : ek_saturate_s16(value));
    }
}

/* Runs layer->steps frames of `input`, and writes the hidden state after each to `output`.
   `hidden` and `cell` are the states. `scratch` has at least 8 bytes for each unit. */
EK_INLINE void ek_lstm(const ek_lstm_layer *layer, const void *input, void *hidden, void *cell, void *output,
                       void *scratch, int size)
{
    for (int32_t step = 0; step < layer->steps; step++) {
        const void *const x = (const int8_t *)input + step * layer->input_step;
        ek_lstm_step(layer, x, hidden, (ek_s16 *)cell, (ek_s16 *)scratch, size);
        ek_copy_bytes((int8_t *)output + step * layer->output_step, hidden, (size_t)(layer->units * size));
    }
}

#endif
