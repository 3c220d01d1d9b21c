#include "frame.h"

_Static_assert(MAX_MESSAGE + CRC_BYTES < 254, "a COBS block is never full, so each ends in a zero");

uint16_t frame_update_crc(uint16_t crc, const void *data, uint8_t size)
{
    const uint8_t *bytes = data;
    while (size--) { /* x^16 + x^12 + x^5 + 1, a byte at a time */
        uint8_t high_byte = (crc >> 8) ^ *bytes++;
        high_byte ^= high_byte >> 4;
        crc = (crc << 8) ^ ((uint16_t)high_byte << 12) ^ ((uint16_t)high_byte << 5) ^ high_byte;
    }
    return crc;
}

static void append_byte(struct parser *parser, uint8_t byte)
{
    if (parser->size < sizeof parser->message)
        parser->message[parser->size++] = byte;
    else
        parser->has_overflowed = true;
}

static uint8_t finish_frame(struct parser *parser)
{
    uint8_t size = parser->size;
    bool is_complete = !parser->has_overflowed && !parser->block_remaining && size > CRC_BYTES;
    parser->size = parser->block_remaining = 0;
    parser->has_started = parser->has_overflowed = false;
    return is_complete && frame_update_crc(CRC_SEED, parser->message, size) == 0 ? size - CRC_BYTES
                                                                                 : 0;
}

uint8_t frame_parse(struct parser *parser, uint8_t byte)
{
    if (byte == 0)
        return finish_frame(parser);
    if (parser->block_remaining) {
        parser->block_remaining--;
        append_byte(parser, byte);
    } else {
        if (parser->has_started)
            append_byte(parser, 0);
        parser->has_started = true;
        parser->block_remaining = byte - 1;
    }
    return 0;
}

void frame_encode(uint8_t *frame, const void *message, uint8_t size, uint16_t crc_seed)
{
    const uint8_t *bytes = message;
    uint16_t crc = frame_update_crc(crc_seed, bytes, size);
    *frame++ = 0;
    uint8_t *code = frame++;
    for (uint8_t i = 0; i < size + CRC_BYTES; i++, frame++) {
        *frame = i < size ? bytes[i] : i == size ? crc >> 8 : crc & 0xFF;
        if (*frame == 0) {
            *code = frame - code;
            code = frame;
        }
    }
    *code = frame - code;
    *frame = 0;
}
