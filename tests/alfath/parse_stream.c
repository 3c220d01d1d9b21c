/* The firmware's parser and encoder on the host: writes the frame of each message in its input. */
#include <stdio.h>
#include <stdlib.h>

#include "frame.h"

int main(void)
{
    struct parser *parser = calloc(1, sizeof *parser);
    for (int byte; (byte = getchar()) != EOF;) {
        uint8_t size = frame_parse(parser, byte);
        if (size) {
            uint8_t *frame = malloc(size + FRAME_OVERHEAD);
            frame_encode(frame, parser->message, size, CRC_SEED);
            fwrite(frame, 1, size + FRAME_OVERHEAD, stdout);
            free(frame);
        }
    }
    free(parser);
    return 0;
}
