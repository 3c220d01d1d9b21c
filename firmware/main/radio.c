/* The radio protocol: host commands, their timeout, and this robot's reply in its time slot. */
#include <avr/eeprom.h>
#include <string.h>

#include "robot.h"
#include "uart_link.h"

_Static_assert(sizeof(struct command) + MAX_SETPOINTS * sizeof(struct setpoint) <= MAX_MESSAGE,
               "the longest command must fit");

/* A frame that lost its delimiter is terminated by the next received zero, however late. By then
 * its setpoints are stale and its time slots have passed. */
#define FRAME_TIMEOUT_MS 3

struct setpoint setpoint;
uint8_t guard_mask;

static struct link radio;
static uint32_t fleet_id;
static uint8_t id, sequence, request_sequence, sonar_count;
static bool is_unsynchronised = true, is_response_pending;
static uint16_t timeout_ms, reply_delay_ms; /* count down; 0 when idle */

LINK_INTERRUPTS(radio, USART0_RX_vect, USART0_UDRE_vect, UDR0, UCSR0B)

void radio_start(void)
{
    id = eeprom_read_byte((const uint8_t *)EEPROM_ID);
    fleet_id = eeprom_read_dword((const uint32_t *)EEPROM_FLEET_ID);
    uint8_t units = eeprom_read_byte((const uint8_t *)EEPROM_BAUD);
    uint32_t baud = units && units != 0xFF ? (uint32_t)units * BAUD_UNIT : DEFAULT_BAUD;
    UCSR0A = _BV(U2X0);
    UBRR0 = BAUD_DIVISOR(baud);
    link_open(&radio, &UCSR0B);
}

static void clear_setpoint(void)
{
    setpoint.left = setpoint.right = 0;
    timeout_ms = 0;
}

/* Reject a repeated sequence number. Accept a lower one only after a timeout, since the host may
 * have restarted. */
static bool is_new_sequence(uint8_t number)
{
    return timeout_ms ? (int8_t)(number - sequence) > 0 : number != sequence || is_unsynchronised;
}

static bool is_own_fleet(uint32_t other_id)
{
    return other_id == fleet_id && fleet_id != NO_FLEET_ID && fleet_id != ANY_FLEET_ID;
}

static void handle_command(const struct command *command, uint8_t size)
{
    const struct setpoint *setpoints = (const void *)(command + 1);
    uint8_t count = (size - sizeof *command) / sizeof *setpoints, slot = 0;
    if (size != sizeof *command + count * sizeof *setpoints || command->sonar_count > MAX_SONARS)
        return;
    if (!is_own_fleet(command->fleet_id))
        return;
    while (slot < count && setpoints[slot].id != id)
        slot++;
    if (slot == count || id == NO_ID) {
        clear_setpoint();
        reply_delay_ms = 0;
    } else if (is_new_sequence(command->sequence)) {
        sequence = command->sequence;
        sonar_count = command->sonar_count;
        guard_mask = command->guard_mask;
        setpoint = setpoints[slot];
        if (setpoint.mode == MODE_SYNC)
            is_unsynchronised = false;
        if (is_unsynchronised || setpoint.mode != MODE_DRIVE)
            setpoint = (struct setpoint){.mode = MODE_OFF};
        timeout_ms = COMMAND_TIMEOUT_MS;
        reply_delay_ms = 1 + (uint16_t)slot * command->slot_ms;
    }
}

static void handle_query(const struct query *query)
{
    if (query->type != TYPE_QUERY || query->id != id)
        return;
    struct identity identity = {
        PROTOCOL_VERSION, TYPE_IDENTITY,         query->sequence,        id,
        FIRMWARE_VERSION, tracks[LEFT].firmware, tracks[RIGHT].firmware,
    };
    link_send(&radio, &identity, sizeof identity, CRC_SEED);
}

static void handle_request(const struct request *request)
{
    if (request->id != id)
        return;
    if (request->operation == OPERATION_IDENTIFY) {
        if (request->fleet_id != fleet_id && request->fleet_id != ANY_FLEET_ID)
            return;
    } else if (request->operation != OPERATION_SET_SONAR_ADDRESS ||
               !is_own_fleet(request->fleet_id) || request->argument >= MAX_SONARS ||
               sonar_address_is_busy()) {
        return;
    } else {
        sonar_address_request(request->argument);
    }
    request_sequence = request->sequence;
    is_response_pending = true;
}

static void send_response(void)
{
    struct response response = {
        .version = PROTOCOL_VERSION,
        .type = TYPE_RESPONSE,
        .sequence = request_sequence,
        .id = id,
        .fleet_id = fleet_id,
        .firmware = FIRMWARE_VERSION,
        .left_firmware = tracks[LEFT].firmware,
        .right_firmware = tracks[RIGHT].firmware,
        .sonar_mask = sonar_address_mask,
    };
    link_send(&radio, &response, sizeof response, CRC_SEED);
    is_response_pending = false;
}

static void send_reading(void)
{
    MESSAGE {
        struct reading reading;
        uint16_t ranges_cm[MAX_SONARS];
    } message = {.reading = {
        .version = PROTOCOL_VERSION,
        .type = TYPE_READING,
        .sequence = sequence,
        .id = id,
        .flags = (is_unsynchronised ? FLAG_RESET : 0) | tracks_get_flags() | power_get_flags(),
        .left = tracks[LEFT].odometer,
        .right = tracks[RIGHT].odometer,
        .compass = compass,
        .gas_left = adc_values[ADC_GAS_LEFT],
        .gas_right = adc_values[ADC_GAS_RIGHT],
        .battery = adc_values[ADC_BATTERY],
        .wind_speed = adc_values[ADC_WIND_SPEED],
        .wind_vane = adc_values[ADC_WIND_VANE],
    }};
    memcpy(message.ranges_cm, ranges_cm, sizeof ranges_cm);
    link_send(&radio, &message, sizeof message.reading + sonar_count * sizeof *ranges_cm,
              frame_update_crc(CRC_SEED, &fleet_id, sizeof fleet_id));
}

void radio_step(void)
{
    static uint8_t idle_ms;
    const void *message = radio.parser.message;
    bool is_stale = idle_ms == FRAME_TIMEOUT_MS, has_input = radio.head != radio.tail;
    idle_ms = has_input ? 0 : idle_ms + !is_stale;
    for (uint8_t size; has_input && (size = link_receive(&radio));) {
        if (is_stale)
            continue;
        if (size >= sizeof(struct command) &&
            link_has_message_type(&radio, PROTOCOL_VERSION, TYPE_COMMAND))
            handle_command(message, size);
        else if (size == sizeof(struct request) &&
                 link_has_message_type(&radio, PROTOCOL_VERSION, TYPE_REQUEST))
            handle_request(message);
        else if (size == sizeof(struct query))
            handle_query(message);
    }
    if (timeout_ms && --timeout_ms == 0)
        clear_setpoint();
    if (reply_delay_ms && --reply_delay_ms == 0)
        send_reading();
    if (is_response_pending && !sonar_address_is_busy())
        send_response();
}
