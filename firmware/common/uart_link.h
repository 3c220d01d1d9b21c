/* Non-blocking framed messages over an interrupt-driven UART. */
#pragma once
#include <avr/interrupt.h>

#include "frame.h"

#define LINK_RX_BUFFER_SIZE 64 /* a power of two */
#define LINK_MAX_TX_MESSAGE (sizeof(struct reading) + MAX_SONARS * sizeof(uint16_t))
#define BAUD_DIVISOR(baud) ((F_CPU / 8 + (baud) / 2) / (baud) - 1) /* with U2X set */

struct link {
    volatile uint8_t *control; /* UCSRB */
    volatile uint8_t head, tail, tx_index, tx_size;
    volatile uint8_t rx_buffer[LINK_RX_BUFFER_SIZE];
    uint8_t frame[LINK_MAX_TX_MESSAGE + FRAME_OVERHEAD];
    struct parser parser;
};

/* These bits of UCSRB are the same in every UART of both MCUs. */
#define LINK_ENABLE 0x98       /* RXCIE, RXEN, TXEN */
#define LINK_TX_INTERRUPT 0x20 /* UDRIE */

#define LINK_INTERRUPTS(link, rx_vector, tx_empty_vector, data, control)                           \
    ISR(rx_vector)                                                                                 \
    {                                                                                              \
        uint8_t head = (link).head, next = (head + 1) & (LINK_RX_BUFFER_SIZE - 1);                 \
        (link).rx_buffer[head] = data;                                                             \
        if (next != (link).tail)                                                                   \
            (link).head = next;                                                                    \
    }                                                                                              \
    ISR(tx_empty_vector)                                                                           \
    {                                                                                              \
        uint8_t tx_index = (link).tx_index;                                                        \
        data = (link).frame[tx_index];                                                             \
        (link).tx_index = ++tx_index;                                                              \
        if (tx_index == (link).tx_size)                                                            \
            control = LINK_ENABLE;                                                                 \
    }

/* Enable a UART whose baud rate has been set. */
void link_open(struct link *link, volatile uint8_t *control);

/* Return the size of the next message, which is in `link->parser.message`; 0 if there is none. */
uint8_t link_receive(struct link *link);

/* Return whether the last received message has this `version` and `type`. */
bool link_has_message_type(const struct link *link, uint8_t version, uint8_t type);

/* Send a message, or drop it if the previous one is still being transmitted. */
void link_send(struct link *link, const void *message, uint8_t size, uint16_t crc_seed);
