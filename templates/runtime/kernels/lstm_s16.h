/* The fused LSTM with int16 inputs and outputs. */
#ifndef EK_LSTM_S16_H
#define EK_LSTM_S16_H

#include "parts/lstm.h"

/* The parameters are those of ek_lstm. */
EK_FUNCTION void ek_lstm_s16(const ek_lstm_layer *layer, const void *input, void *hidden, void *cell, void *output,
                             void *scratch)
{
    ek_lstm(layer, input, hidden, cell, output, scratch, 2);
}

#endif
