/* Packets over a serial line that may drop or damage bytes. edgekit/runners/link.py is the other end.

   A frame is a packet and its CRC-32, framed as in SLIP (RFC 1055): an END byte goes before and after it, and any END
   or ESCAPE inside it is escaped. So a receiver finds the next frame after any fault, and needs no clock. */
#ifndef EK_LINK_H
#define EK_LINK_H

#include <stddef.h>
#include <stdint.h>

enum {
    EK_LINK_END = 0xC0,
    EK_LINK_ESCAPE = 0xDB,
    EK_LINK_ESCAPED_END = 0xDC,
    EK_LINK_ESCAPED_ESCAPE = 0xDD,
    EK_LINK_CHECKSUM_BYTES = 4,
    EK_LINK_PIECE_BYTES = 64 /* the most that is read or written in one call of the user's functions */
};

/* How far a frame has arrived. It starts as zeros. */
typedef struct {
    size_t received; /* bytes so far; one more than the buffer holds marks a frame that is too long */
    int is_escaped;  /* whether the last byte was ESCAPE */
} ek_link_receiver;

/* Gives the CRC-32 of `count` `bytes`, as zlib computes it. */
static uint32_t ek_link_checksum(const uint8_t *bytes, size_t count)
{
    uint32_t remainder = UINT32_MAX;
    for (size_t i = 0; i < count; i++) {
        remainder ^= bytes[i];
        for (int bit = 0; bit < 8; bit++) {
            remainder = (remainder >> 1) ^ (remainder & 1u ? 0xEDB88320u : 0u);
        }
    }
    return ~remainder;
}

/* Gives the length of the packet in the `count` bytes of `frame`, or 0 if its checksum is wrong. */
static size_t ek_link_checked_length(const uint8_t *frame, size_t count)
{
    /* Any bytes that are followed by their own CRC-32 have this CRC-32. */
    const uint32_t residue = 0x2144DF1Cu;
    if (count <= EK_LINK_CHECKSUM_BYTES || ek_link_checksum(frame, count) != residue) {
        return 0;
    }
    return count - EK_LINK_CHECKSUM_BYTES;
}

/* Adds one `byte` from the line to the frame that `receiver` collects in `frame`, which has room for `capacity` bytes.
   Gives the packet's length when this byte ends an undamaged frame, and otherwise 0. */
static size_t ek_link_receive(ek_link_receiver *receiver, uint8_t byte, uint8_t *frame, size_t capacity)
{
    const size_t received = receiver->received;
    const int was_escaped = receiver->is_escaped;
    receiver->is_escaped = byte == EK_LINK_ESCAPE;
    if (byte == EK_LINK_END) {
        receiver->received = 0;
        return received <= capacity ? ek_link_checked_length(frame, received) : 0;
    }
    if (byte == EK_LINK_ESCAPE || received > capacity) {
        return 0;
    }
    if (was_escaped) {
        byte = byte == EK_LINK_ESCAPED_END ? EK_LINK_END : EK_LINK_ESCAPE;
    }
    if (received < capacity) {
        frame[received] = byte;
    }
    receiver->received++;
    return 0;
}

/* Sends the `length` bytes of `packet` as one frame, through `write_bytes`. */
static void ek_link_send(const uint8_t *packet, size_t length, void (*write_bytes)(const uint8_t *, size_t))
{
    const uint32_t checksum = ek_link_checksum(packet, length);
    uint8_t piece[EK_LINK_PIECE_BYTES];
    size_t filled = 0;
    piece[filled++] = EK_LINK_END;
    for (size_t i = 0; i < length + EK_LINK_CHECKSUM_BYTES; i++) {
        uint8_t byte = i < length ? packet[i] : (uint8_t)(checksum >> 8 * (i - length));
        if (byte == EK_LINK_END || byte == EK_LINK_ESCAPE) {
            piece[filled++] = EK_LINK_ESCAPE;
            byte = byte == EK_LINK_END ? EK_LINK_ESCAPED_END : EK_LINK_ESCAPED_ESCAPE;
        }
        piece[filled++] = byte;
        /* The next byte may need two places. */
        if (filled + 2 > sizeof piece) {
            write_bytes(piece, filled);
            filled = 0;
        }
    }
    piece[filled++] = EK_LINK_END;
    write_bytes(piece, filled);
}

#endif
