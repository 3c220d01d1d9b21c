/* A half-duplex radio channel. A transceiver occupies it from its first input byte, and each byte
 * reaches the others after the turnaround and its airtime. Overlapping bytes are corrupted. */
#include <math.h>
#include <stdlib.h>

#include "rig.h"

#define BITS_PER_BYTE 10
#define BAUD_TOLERANCE 0.03

struct channel channel;

void channel_send(struct transceiver *transceiver, uint8_t byte, double time)
{
    if (transceiver->head - transceiver->tail == QUEUE_BYTES)
        return;
    if (time > transceiver->busy_until)
        transceiver->busy_from = time;
    transceiver->busy_until =
        fmax(transceiver->busy_until, time + channel.turnaround) + BITS_PER_BYTE / channel.baud;
    transceiver->queue[transceiver->head % QUEUE_BYTES].arrival_time = transceiver->busy_until;
    transceiver->queue[transceiver->head++ % QUEUE_BYTES].byte = byte;
}

/* Return whether the radio works and the UART's baud rate matches the channel's. Also correct
 * simavr's byte timing, which includes a parity bit that is not sent. */
static bool is_radio_connected(struct robot *robot)
{
    avr_t *avr = robot->main.avr;
    avr_uart_t *uart = robot->radio;
    int divisor = avr_regbit_get(avr, uart->ubrrh) << 8 | avr_regbit_get(avr, uart->ubrrl);
    int bit_cycles = (divisor + 1) * (avr_regbit_get(avr, uart->u2x) ? 8 : 16);
    uart->cycles_per_byte = bit_cycles * BITS_PER_BYTE;
    return !robot->radio_cut && fabs(bit_cycles * channel.baud / CLOCK_HZ - 1) < BAUD_TOLERANCE;
}

static void on_robot_byte(avr_irq_t *irq, uint32_t byte, void *context)
{
    (void)irq;
    struct robot *robot = context;
    if (is_radio_connected(robot))
        channel_send(&robot->transceiver, byte, mcu_get_time(&robot->main));
}

void channel_attach(struct robot *robot)
{
    robot->radio = mcu_get_uart(&robot->main, '0');
    avr_irq_register_notify(robot->radio->io.irq + UART_IRQ_OUTPUT, on_robot_byte, robot);
}

/* Return the transceiver of robot `index`, or the host's if `index` is the robot count. */
static struct transceiver *get_transceiver(int index)
{
    return index < channel.count ? &channel.robots[index].transceiver : &channel.host;
}

static bool has_collision(int sender, double arrival_time)
{
    for (int other = 0; other <= channel.count; other++) {
        const struct transceiver *transceiver = get_transceiver(other);
        if (other != sender && transceiver->busy_from < arrival_time &&
            transceiver->busy_until > arrival_time - BITS_PER_BYTE / channel.baud)
            return true;
    }
    return false;
}

static void deliver_byte(int sender, uint8_t byte, bool collided, void (*write_to_host)(uint8_t))
{
    for (int receiver = 0; receiver <= channel.count; receiver++) {
        bool is_corrupted = collided || drand48() < channel.noise;
        if (receiver == sender || (is_corrupted && drand48() < 0.5))
            continue;
        uint8_t received = is_corrupted ? byte ^ (1 + lrand48() % 255) : byte;
        if (receiver == channel.count)
            write_to_host(received);
        else if (is_radio_connected(&channel.robots[receiver]))
            avr_raise_irq(channel.robots[receiver].radio->io.irq + UART_IRQ_INPUT, received);
    }
}

void channel_step(double time, void (*write_to_host)(uint8_t))
{
    for (int sender = 0; sender <= channel.count; sender++) {
        struct transceiver *transceiver = get_transceiver(sender);
        for (; transceiver->tail != transceiver->head; transceiver->tail++) {
            unsigned next = transceiver->tail % QUEUE_BYTES;
            if (transceiver->queue[next].arrival_time > time)
                break;
            bool collided = has_collision(sender, transceiver->queue[next].arrival_time);
            channel.collision_count += collided;
            deliver_byte(sender, transceiver->queue[next].byte, collided, write_to_host);
        }
    }
}
