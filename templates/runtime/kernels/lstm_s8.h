/* The fused LSTM with int8 inputs and outputs. */
#ifndef EK_LSTM_S8_H
#define EK_LSTM_S8_H

#include "parts/lstm.h"

/* The parameters are those of ek_lstm. */
EK_FUNCTION void ek_lstm_s8(const ek_lstm_layer *layer, const void *input, void *hidden, void *cell, void *output,
                            void *scratch)
{
    ek_lstm(layer, input, hidden, cell, output, scratch, 1);
}

#endif
