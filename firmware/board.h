/* Pin assignments and addresses. Both MCUs run from 16 MHz crystals. */
#pragma once

/* ATmega2560. USART0 is the radio, USART1 the left track and USART2 the right. */
#define ADC_GAS_LEFT 0
#define ADC_GAS_RIGHT 1
#define ADC_BATTERY 2
#define ADC_WIND_SPEED 3
#define ADC_WIND_VANE 4
#define ADC_CHANNELS 5

#define I2C_DDR DDRD
#define I2C_SCL 0
#define I2C_SDA 1
#define COMPASS_ADDRESS 0x60
#define FIRST_SONAR_ADDRESS 0x70
#define SONAR_COMMAND 0 /* the SRF08's command register */

#define EEPROM_ID 0
#define EEPROM_BAUD 1     /* in units of BAUD_UNIT */
#define EEPROM_FLEET_ID 2 /* four bytes, little-endian */
#define BAUD_UNIT 1200
#define DEFAULT_BAUD 19200
#define TRACK_BAUD 250000

/* ATmega8. The encoder is on INT0 and INT1, and the H-bridge's PWM input on OC1A. */
#define ENCODER_PINS PIND
#define ENCODER_A 2 /* and B is the next pin; A leads when the track runs forward */
#define MOTOR_PORT PORTB
#define MOTOR_DDR DDRB
#define MOTOR_FORWARD 0
#define MOTOR_PWM 1
#define MOTOR_BACKWARD 2
#define FULL_DUTY 1023
#define FULL_SPEED 5000 /* encoder ticks a second at full duty, roughly: it scales the PI gains */
