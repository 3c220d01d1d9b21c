#include "i2c.h"

#include <avr/interrupt.h>
#include <util/delay.h>
#include <util/twi.h>

#include "board.h"
#include "protocol.h"

#define BUS_HZ 100000
#define TIMEOUT_MS 4
#define TWCR_CONTINUE (_BV(TWINT) | _BV(TWEN) | _BV(TWIE))

static volatile struct {
    uint8_t address, bytes[2], sent_count, elapsed_ms;
    bool is_read, is_busy;
    uint16_t result;
} transfer;

void i2c_start(void)
{
    TWBR = (F_CPU / BUS_HZ - 16) / 2;
    TWCR = _BV(TWEN);
}

static void start_transfer(uint8_t address, uint8_t reg, uint8_t value, bool is_read)
{
    transfer.address = address;
    transfer.bytes[0] = reg;
    transfer.bytes[1] = value;
    transfer.sent_count = transfer.elapsed_ms = 0;
    transfer.is_read = is_read;
    transfer.is_busy = true;
    TWCR = TWCR_CONTINUE | _BV(TWSTA);
}

void i2c_write(uint8_t address, uint8_t reg, uint8_t value)
{
    start_transfer(address, reg, value, false);
}

void i2c_read_word(uint8_t address, uint8_t reg) { start_transfer(address, reg, 0, true); }

uint16_t i2c_get_result(void) { return transfer.result; }

static inline void finish_transfer(uint16_t result)
{
    TWCR = _BV(TWINT) | _BV(TWEN) | _BV(TWSTO);
    transfer.result = result;
    transfer.is_busy = false;
}

ISR(TWI_vect)
{
    switch (TW_STATUS) {
    case TW_START:
    case TW_REP_START:
        TWDR = transfer.address << 1 | (transfer.sent_count ? TW_READ : TW_WRITE);
        TWCR = TWCR_CONTINUE;
        break;
    case TW_MT_SLA_ACK:
    case TW_MT_DATA_ACK:
        if (transfer.sent_count < (transfer.is_read ? 1 : 2)) {
            TWDR = transfer.bytes[transfer.sent_count++];
            TWCR = TWCR_CONTINUE;
        } else if (transfer.is_read) {
            TWCR = TWCR_CONTINUE | _BV(TWSTA);
        } else {
            finish_transfer(0);
        }
        break;
    case TW_MR_SLA_ACK:
        TWCR = TWCR_CONTINUE | _BV(TWEA);
        break;
    case TW_MR_DATA_ACK:
        transfer.result = (uint16_t)TWDR << 8;
        TWCR = TWCR_CONTINUE;
        break;
    case TW_MR_DATA_NACK:
        finish_transfer(transfer.result | TWDR);
        break;
    default:
        finish_transfer(NO_VALUE);
    }
}

static void pulse_low(uint8_t pin)
{
    I2C_DDR |= _BV(pin);
    _delay_us(5);
    I2C_DDR &= ~_BV(pin);
    _delay_us(5);
}

/* Send nine clocks, so that a device holding SDA low ends its byte, then a STOP. Takes 0.1 ms. */
static void recover_bus(void)
{
    TWCR = 0;
    for (uint8_t clock = 0; clock < 9; clock++)
        pulse_low(I2C_SCL);
    pulse_low(I2C_SDA);
    i2c_start();
}

bool i2c_is_busy(void)
{
    if (transfer.is_busy && ++transfer.elapsed_ms >= TIMEOUT_MS) {
        recover_bus();
        transfer.result = NO_VALUE;
        transfer.is_busy = false;
    }
    return transfer.is_busy;
}
