/* Changing an SRF08's I2C address. Its data sheet requires that it is the only sonar on the bus,
 * and four separate writes to its command register with no other command between them. */
#include "i2c.h"
#include "robot.h"

#define ADDRESS_COUNT 16 /* an SRF08 can have any of 0x70 to 0x7F */
#define REVISION_REGISTER 0
#define WRITE_INTERVAL_MS 50

enum {
    FIRST_SCAN = 0,
    FIRST_WRITE = ADDRESS_COUNT,
    SECOND_SCAN = FIRST_WRITE + 4,
    IDLE = SECOND_SCAN + ADDRESS_COUNT,
};

uint16_t sonar_address_mask;

static uint8_t transfer = IDLE, old_address, new_address;

bool sonar_address_is_busy(void) { return transfer != IDLE; }

void sonar_address_request(uint8_t sonar_index)
{
    new_address = FIRST_SONAR_ADDRESS + sonar_index;
    sonar_address_mask = 0;
    transfer = FIRST_SCAN;
}

static bool is_write(void) { return transfer >= FIRST_WRITE && transfer < SECOND_SCAN; }

static uint8_t get_scan_index(void)
{
    return transfer < FIRST_WRITE ? transfer : transfer - SECOND_SCAN;
}

static void start_transfer(void)
{
    const uint8_t sequence[] = {0xA0, 0xAA, 0xA5, new_address << 1};
    if (is_write())
        i2c_write(old_address, SONAR_COMMAND, sequence[transfer - FIRST_WRITE]);
    else
        i2c_read_word(FIRST_SONAR_ADDRESS + get_scan_index(), REVISION_REGISTER);
}

static void finish_transfer(void)
{
    if (!is_write() && i2c_get_result() != NO_VALUE) {
        sonar_address_mask |= 1U << get_scan_index();
        old_address = FIRST_SONAR_ADDRESS + get_scan_index();
    }
    if (++transfer != FIRST_WRITE)
        return;
    if (__builtin_popcount(sonar_address_mask) == 1 && old_address != new_address)
        sonar_address_mask = 0;
    else
        transfer = IDLE;
}

void sonar_address_step(void)
{
    static uint8_t delay_ms;
    static bool is_transferring;
    if (delay_ms) {
        delay_ms--;
    } else if (!is_transferring) {
        start_transfer();
        is_transferring = true;
    } else if (!i2c_is_busy()) {
        delay_ms = is_write() ? WRITE_INTERVAL_MS : 0;
        finish_transfer();
        is_transferring = false;
    }
}
