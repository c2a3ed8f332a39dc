/* Runs net's stream interface for tests/firmware/streaming.py, on the host or on the emulated board.
   The input is any number of requests, each followed by its samples. */
#include "net.h"

#ifdef __arm__
#include "board.h"
#else
#include <stdio.h>
#define board_read(to, bytes) fread(to, bytes, 1, stdin)
#define board_write(from, bytes) fwrite(from, bytes, 1, stdout)
#endif

enum {
    HOPS,
    PLAIN,
    S16,
    S24,
    S32,
    FLOAT
};

static struct {
    int32_t call, rate, block, blocks, in_stride, out_stride, in_place, bypass;
} request;
static net_stream stream;
static union {
    int16_t halves[2 << 13];
    int32_t words[1 << 13];
    float floats[1 << 13];
} in, other;

static int call(void *out)
{
    switch (request.call) {
    case HOPS:
        return net_process(net_stream_context(&stream), in.halves, out);
    case PLAIN:
        return net_stream_process(&stream, in.halves, out);
    case S16:
        return net_stream_process_s16(&stream, in.halves, request.in_stride, out, request.out_stride);
    case S24:
        return net_stream_process_s24(&stream, in.words, request.in_stride, out, request.out_stride);
    case S32:
        return net_stream_process_s32(&stream, in.words, request.in_stride, out, request.out_stride);
    default:
        return net_stream_process_float(&stream, in.floats, request.in_stride, out, request.out_stride);
    }
}

int main(void)
{
    while (board_read(&request, sizeof request)) {
        const size_t block_bytes = (size_t)request.block * (request.call < S24 ? 2 : 4);
        void *const out = request.in_place ? &in : &other;
        if (net_stream_init(&stream, request.rate, request.block) != 0) {
            return 1;
        }
        net_set_bypass(net_stream_context(&stream), request.bypass);
        for (int block = 0; block < request.blocks; block++) {
            if (!board_read(&in, block_bytes * request.in_stride) || call(out) != 0) {
                return 2;
            }
            board_write(out, block_bytes * request.out_stride);
        }
        const int32_t delay = net_stream_delay(&stream);
        const float probability = net_speech_probability(net_stream_context(&stream));
        board_write(&delay, sizeof delay);
        board_write(&probability, sizeof probability);
    }
    return 0;
}
