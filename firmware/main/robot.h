/* The main board's modules. Each `_step` function runs once per millisecond and never blocks. */
#pragma once
#include <stdbool.h>

#include "board.h"
#include "protocol.h"

enum { LEFT, RIGHT };

/* radio.c */
extern struct setpoint setpoint; /* the active one; zero speed after a timeout */
extern uint8_t guard_mask;
void radio_start(void);
void radio_step(void);

/* tracks.c */
struct track {
    uint16_t odometer;
    uint8_t firmware;
};
extern struct track tracks[2];
void tracks_start(void);
void tracks_step(void);
uint8_t tracks_get_flags(void);

/* adc.c */
extern uint16_t adc_values[ADC_CHANNELS];
void adc_start(void);
void adc_step(void);

/* sensors.c */
extern uint16_t compass, ranges_cm[MAX_SONARS];
void sensors_start(bool is_power_on);
void sensors_step(void);
bool sensors_detect_obstacle(uint8_t sonar_mask);

/* sonar_address.c. While it is busy, sensors_step suspends polling and calls its step. */
extern uint16_t sonar_address_mask;
void sonar_address_request(uint8_t sonar_index);
bool sonar_address_is_busy(void);
void sonar_address_step(void);

/* main.c */
uint8_t power_get_flags(void);
