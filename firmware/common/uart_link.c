#include "uart_link.h"

void link_open(struct link *link, volatile uint8_t *control)
{
    link->control = control;
    *control = LINK_ENABLE;
}

uint8_t link_receive(struct link *link)
{
    uint8_t size = 0, tail = link->tail;
    while (!size && tail != link->head) {
        size = frame_parse(&link->parser, link->rx_buffer[tail]);
        link->tail = tail = (tail + 1) & (LINK_RX_BUFFER_SIZE - 1);
    }
    return size;
}

bool link_has_message_type(const struct link *link, uint8_t version, uint8_t type)
{
    return link->parser.message[0] == version && link->parser.message[1] == type;
}

void link_send(struct link *link, const void *message, uint8_t size, uint16_t crc_seed)
{
    if (link->tx_index != link->tx_size)
        return;
    frame_encode(link->frame, message, size, crc_seed);
    link->tx_index = 0;
    link->tx_size = size + FRAME_OVERHEAD;
    *link->control = LINK_ENABLE | LINK_TX_INTERRUPT;
}
