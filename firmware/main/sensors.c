/* The I2C polling cycle: trigger each SRF08, wait for ranging, then read them and the CMPS03. */
#include "i2c.h"
#include "robot.h"

#define RANGING_MS 66
#define RANGE_IN_CM 0x51
#define SONAR_ECHO 2
#define COMPASS_BEARING 2
#define FULL_CIRCLE 3600

enum { FIRST_PING = 0, FIRST_ECHO = MAX_SONARS, BEARING = 2 * MAX_SONARS, TRANSFER_COUNT };

uint16_t compass = NO_VALUE, ranges_cm[MAX_SONARS];

static bool is_ranging[MAX_SONARS];

/* ECHO_MARK for each sonar whose last valid measurement had an echo. A reset preserves these; the
 * mark is a pattern, so that RAM left by other firmware is unlikely to match it. */
#define ECHO_MARK 0xA5
static uint8_t echo_marks[MAX_SONARS] __attribute__((section(".noinit")));

void sensors_start(bool is_power_on)
{
    for (uint8_t k = 0; is_power_on && k < MAX_SONARS; k++)
        echo_marks[k] = 0;
}

/* A failed sonar cannot measure the remaining distance to its last echo, so that counts as near. */
bool sensors_detect_obstacle(uint8_t sonar_mask)
{
    for (uint8_t k = 0; k < MAX_SONARS; k++, sonar_mask >>= 1)
        if (sonar_mask & 1 && echo_marks[k] == ECHO_MARK &&
            (ranges_cm[k] < GUARD_CM || ranges_cm[k] == NO_VALUE))
            return true;
    return false;
}

static void store_range(uint8_t sonar_index, uint16_t result)
{
    ranges_cm[sonar_index] = is_ranging[sonar_index] ? result : NO_VALUE;
    if (ranges_cm[sonar_index] != NO_VALUE)
        echo_marks[sonar_index] = result ? ECHO_MARK : 0;
}

static void start_transfer(uint8_t transfer)
{
    if (transfer < FIRST_ECHO)
        i2c_write(FIRST_SONAR_ADDRESS + transfer, SONAR_COMMAND, RANGE_IN_CM);
    else if (transfer < BEARING)
        i2c_read_word(FIRST_SONAR_ADDRESS + transfer - FIRST_ECHO, SONAR_ECHO);
    else
        i2c_read_word(COMPASS_ADDRESS, COMPASS_BEARING);
}

static void store_result(uint8_t transfer, uint16_t result)
{
    if (transfer < FIRST_ECHO)
        is_ranging[transfer] = result != NO_VALUE;
    else if (transfer < BEARING)
        store_range(transfer - FIRST_ECHO, result);
    else
        compass = result < FULL_CIRCLE ? result : NO_VALUE;
}

void sensors_step(void)
{
    static uint8_t transfer, delay_ms;
    static bool is_transferring;
    if (is_transferring) {
        if (i2c_is_busy())
            return;
        store_result(transfer, i2c_get_result());
        transfer = (transfer + 1) % TRANSFER_COUNT;
        delay_ms = transfer == FIRST_ECHO ? RANGING_MS : 0;
    }
    if (transfer == FIRST_PING && sonar_address_is_busy()) {
        is_transferring = false;
        sonar_address_step();
        return;
    }
    is_transferring = !delay_ms;
    if (is_transferring)
        start_transfer(transfer);
    else
        delay_ms--;
}
