/* The wire protocol, defined once: plumeswarm.alfath.protocol parses this file. It accepts
 * `#define NAME number`, and MESSAGE structs of fixed-width integers, one field per line.
 *
 * A frame is 0x00, COBS(message, CRC-16/CCITT-FALSE high byte first), 0x00.
 * Fields are little-endian. Every message starts with its version and its type. */
#pragma once
#include <stdint.h>

#define MESSAGE struct __attribute__((packed))

#define PROTOCOL_VERSION 2 /* of the radio link */
#define FIRMWARE_VERSION 2 /* of the main board */
#define TRACK_PROTOCOL_VERSION 1
#define TRACK_FIRMWARE_VERSION 1

#define MAX_MESSAGE 106 /* bytes, before the CRC */
#define MAX_SETPOINTS 16
#define MAX_SONARS 8
#define NO_ID 255 /* the value of an erased EEPROM byte */
#define NO_FLEET_ID 0xFFFFFFFF
#define ANY_FLEET_ID 0 /* a wildcard, for OPERATION_IDENTIFY only */

#define COMMAND_TIMEOUT_MS 300 /* leaves 0.2 s of a 0.5 s stop for airtime and braking */
#define GUARD_CM 10            /* a shorter range inhibits forward motion */
#define WARM_UP_S 120          /* of the gas sensors' heaters, from power-on */
#define ADC_SAMPLES 16         /* 10-bit conversions summed in each analogue value */

#define TYPE_COMMAND 1
#define TYPE_READING 2
#define TYPE_QUERY 3
#define TYPE_IDENTITY 4
#define TYPE_TRACK_COMMAND 5
#define TYPE_TRACK_REPORT 6
#define TYPE_REQUEST 7
#define TYPE_RESPONSE 8

#define OPERATION_IDENTIFY 0
#define OPERATION_SET_SONAR_ADDRESS 1 /* of the only sonar on the bus; `argument` is its index */

/* After a reset a board sets FLAG_RESET, and does not drive until it receives MODE_SYNC. Its
 * master therefore always detects that the encoder counters have restarted. */
#define MODE_OFF 0 /* disarmed; also clears a stall */
#define MODE_DRIVE 1
#define MODE_SYNC 2

#define FLAG_RESET 0x01
#define FLAG_DRIVING 0x02
#define FLAG_BLOCKED 0x04
#define FLAG_STALLED 0x08
#define FLAG_LEFT_TIMEOUT 0x10
#define FLAG_RIGHT_TIMEOUT 0x20
#define FLAG_WARMING 0x40
#define FLAG_WATCHDOG 0x80 /* caused the last reset */

#define NO_VALUE 0xFFFF /* reported for an I2C device that is absent or timed out */

/* Broadcast by the host, followed by one setpoint per robot. The robot of setpoint i replies i
 * slots after the frame ends. A robot with no setpoint stops and does not reply. A robot of another
 * fleet ignores the frame. */
MESSAGE command {
    uint8_t version;
    uint8_t type;
    uint8_t sequence;
    uint32_t fleet_id;
    uint8_t slot_ms;
    uint8_t sonar_count; /* number of ranges to report */
    uint8_t guard_mask; /* a bit for each sonar that faces forward; sonar 0 always does */
};

MESSAGE setpoint {
    uint8_t id;
    uint8_t mode;
    int16_t left; /* encoder ticks a second */
    int16_t right;
};

/* Robot to host, followed by a uint16_t per sonar: cm, or 0 for no echo. The CRC is computed as if
 * the four bytes of the fleet ID preceded the message, so only that fleet's host accepts it. */
MESSAGE reading {
    uint8_t version;
    uint8_t type;
    uint8_t sequence; /* of the command that it replies to */
    uint8_t id;
    uint8_t flags;
    uint16_t left; /* encoder ticks; wraps */
    uint16_t right;
    uint16_t compass; /* tenths of a degree, clockwise from north */
    uint16_t gas_left;
    uint16_t gas_right;
    uint16_t battery;
    uint16_t wind_speed;
    uint16_t wind_vane;
};

/* These two have the same layout in every version, so any host can identify any robot. */
MESSAGE query {
    uint8_t version;
    uint8_t type;
    uint8_t sequence;
    uint8_t id;
};

MESSAGE identity {
    uint8_t version;
    uint8_t type;
    uint8_t sequence;
    uint8_t id;
    uint8_t firmware;
    uint8_t left_firmware; /* 0 if that track controller has not replied */
    uint8_t right_firmware;
};

/* Host to one robot of one fleet, which responds when the operation is complete. */
MESSAGE request {
    uint8_t version;
    uint8_t type;
    uint8_t sequence;
    uint8_t id;
    uint32_t fleet_id;
    uint8_t operation;
    uint8_t argument;
};

MESSAGE response {
    uint8_t version;
    uint8_t type;
    uint8_t sequence;
    uint8_t id;
    uint32_t fleet_id;
    uint8_t firmware;
    uint8_t left_firmware;
    uint8_t right_firmware;
    uint16_t sonar_mask; /* bit K: a sonar was at index K after OPERATION_SET_SONAR_ADDRESS */
};

/* Between the main board and each track's controller. */
MESSAGE track_command {
    uint8_t version;
    uint8_t type;
    uint8_t mode;
    int16_t speed;
};

MESSAGE track_report {
    uint8_t version;
    uint8_t type;
    uint8_t firmware;
    uint8_t flags;
    uint16_t count;
};
