/* The test rig: robots whose three MCUs run the compiled firmware in simavr, on one radio
 * channel. It is built on the user's machine and runs as a separate process. */
#pragma once
#include <simavr/avr_uart.h>
#include <simavr/sim_avr.h>
#include <stdbool.h>

#include "board.h"
#include "protocol.h"

#define CLOCK_HZ 16000000
#define SLICE_S 0.001
#define SLICE_CYCLES 16000
#define QUEUE_BYTES 1024

struct mcu {
    avr_t *avr;
    double frozen; /* its clock has stopped, the watchdog's too */
};

struct track {
    struct mcu mcu;
    double ticks_per_metre, load, encoder_broken; /* load is a fraction of the stall torque */
    double duty, speed, travel;
    long count;
};

/* One radio module and its transmit queue. */
struct transceiver {
    struct {
        double arrival_time;
        uint8_t byte;
    } queue[QUEUE_BYTES];
    unsigned head, tail;
    double busy_from, busy_until;
};

struct i2c_device {
    double value, hung, address; /* a sonar at address 0 is disconnected */
    double ready_at; /* s; a ranging sonar does not acknowledge before this time */
    uint16_t word;
    uint8_t reg, unlock_count; /* bytes received of a sonar's address change sequence */
};

struct robot {
    struct mcu main;
    struct track tracks[2];
    struct transceiver transceiver;
    avr_uart_t *radio;
    double radio_cut, volts, analogue[ADC_CHANNELS]; /* fractions of the supply voltage */
    int write_count;
    struct i2c_device compass, sonars[MAX_SONARS], *selected;
};

struct channel {
    double baud, turnaround, noise; /* noise is the probability of a lost or corrupted byte */
    long collision_count;
    struct transceiver host;
    struct robot *robots;
    int count;
};

extern struct channel channel;

/* mcu.c */
void mcu_load(struct mcu *mcu, const char *model, const char *elf);
void mcu_run(struct mcu *mcu, avr_cycle_count_t until);
void mcu_hang(struct mcu *mcu);
avr_uart_t *mcu_get_uart(struct mcu *mcu, char name);
double mcu_get_time(const struct mcu *mcu);

/* track.c */
void track_step(struct track *track, double volts, avr_cycle_count_t start);

/* sensors.c */
void sensors_attach(struct robot *robot);

/* radio_channel.c */
void channel_attach(struct robot *robot);
void channel_send(struct transceiver *transceiver, uint8_t byte, double time);
void channel_step(double time, void (*write_to_host)(uint8_t));
