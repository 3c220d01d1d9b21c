/* An interrupt-driven I2C master with a transfer timeout. */
#pragma once
#include <stdbool.h>
#include <stdint.h>

void i2c_start(void);

/* Start writing one register, or reading two registers, high byte first. */
void i2c_write(uint8_t address, uint8_t reg, uint8_t value);
void i2c_read_word(uint8_t address, uint8_t reg);

/* Return whether a transfer is in progress. Call once per millisecond: it counts the timeout. */
bool i2c_is_busy(void);

/* Return the word read, 0 after a write, or NO_VALUE after a NACK or a timeout. */
uint16_t i2c_get_result(void);
