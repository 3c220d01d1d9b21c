/* COBS framing with a CRC. Plain C, so that it also runs on the host under a sanitiser. */
#pragma once
#include <stdbool.h>

#include "protocol.h"

#define CRC_BYTES 2
#define CRC_SEED 0xFFFF
#define FRAME_OVERHEAD (CRC_BYTES + 3) /* one COBS code and two delimiters */

struct parser {
    uint8_t size;
    uint8_t block_remaining; /* bytes left in this COBS block */
    bool has_started, has_overflowed;
    uint8_t message[MAX_MESSAGE + CRC_BYTES];
};

/* Return `crc` updated with `size` bytes. */
uint16_t frame_update_crc(uint16_t crc, const void *data, uint8_t size);

/* Consume `byte`. Return the size of `parser->message` if it ends a valid frame, else 0. */
uint8_t frame_parse(struct parser *parser, uint8_t byte);

/* Write the `size + FRAME_OVERHEAD` bytes of a message's frame; its CRC starts at `crc_seed`. */
void frame_encode(uint8_t *frame, const void *message, uint8_t size, uint16_t crc_seed);
