/* Models of the main board's inputs: the ADC channels, a CMPS03 compass and SRF08 sonars. */
#include <math.h>
#include <simavr/avr_adc.h>
#include <simavr/avr_twi.h>
#include <stdlib.h>

#include "rig.h"

#define RANGING_S 0.065
#define RANGE_IN_CM 0x51
#define TWCR 0xBC
#define TWIE 0x01

/* Supply the input of a conversion, with one count of noise peak to peak. */
static void on_adc_trigger(avr_irq_t *irq, uint32_t value, void *context)
{
    struct robot *robot = context;
    union {
        uint32_t value;
        avr_adc_mux_t mux;
    } input = {value};
    if (input.mux.src >= ADC_CHANNELS)
        return;
    double counts = floor(robot->analogue[input.mux.src] * 1024 + drand48() - 0.5);
    double millivolts = ceil(fmin(fmax(counts, 0), 1023) * robot->main.avr->avcc / 1023);
    avr_raise_irq(irq - ADC_IRQ_OUT_TRIGGER + input.mux.src, millivolts);
}

static struct i2c_device *find_device(struct robot *robot, int address)
{
    if (address == COMPASS_ADDRESS) {
        robot->compass.word = robot->compass.value;
        return &robot->compass;
    }
    for (struct i2c_device *sonar = robot->sonars; sonar < robot->sonars + MAX_SONARS; sonar++)
        if (sonar->address == address && sonar->ready_at <= mcu_get_time(&robot->main))
            return sonar;
    return NULL;
}

/* Execute a write to an SRF08's command register at `time` (s). */
static void execute_sonar_command(struct i2c_device *sonar, uint8_t command, double time)
{
    const uint8_t unlock_sequence[] = {0xA0, 0xAA, 0xA5};
    uint8_t count = sonar->unlock_count;
    sonar->unlock_count = 0;
    if (count == sizeof unlock_sequence && command >= 0xE0 && command % 2 == 0) {
        sonar->address = command >> 1;
    } else if (count < sizeof unlock_sequence && command == unlock_sequence[count]) {
        sonar->unlock_count = count + 1;
    } else if (command == RANGE_IN_CM) {
        sonar->word = sonar->value;
        sonar->ready_at = time + RANGING_S;
    }
}

static void on_i2c_message(avr_irq_t *irq, uint32_t value, void *context)
{
    struct robot *robot = context;
    avr_twi_msg_t bus = ((avr_twi_msg_irq_t){.u.v = value}).u.twi;
    avr_irq_t *reply = irq - TWI_IRQ_OUTPUT + TWI_IRQ_INPUT;
    if (bus.msg & TWI_COND_START) {
        robot->selected = find_device(robot, bus.addr >> 1);
        robot->write_count = 0;
    }
    struct i2c_device *device = robot->selected;
    if (!device || bus.msg & TWI_COND_STOP)
        return;
    if (device->hung) { /* it holds SCL low, so the master's interrupt never fires */
        robot->main.avr->data[TWCR] &= ~TWIE;
        return;
    }
    if (bus.msg & TWI_COND_READ) {
        int reg = device->reg++, byte = reg == 2 ? device->word >> 8 : reg == 3 ? device->word : 0;
        avr_raise_irq(reply, avr_twi_irq_msg(TWI_COND_READ, bus.addr, byte));
        return;
    }
    if (bus.msg & TWI_COND_WRITE && robot->write_count++ == 0) {
        device->reg = bus.data;
    } else if (bus.msg & TWI_COND_WRITE && device->reg++ == SONAR_COMMAND) {
        execute_sonar_command(device, bus.data, mcu_get_time(&robot->main));
    }
    avr_raise_irq(reply, avr_twi_irq_msg(TWI_COND_ACK, bus.addr, 1));
}

void sensors_attach(struct robot *robot)
{
    avr_t *avr = robot->main.avr;
    avr_irq_register_notify(avr_io_getirq(avr, AVR_IOCTL_ADC_GETIRQ, ADC_IRQ_OUT_TRIGGER),
                            on_adc_trigger, robot);
    avr_irq_register_notify(avr_io_getirq(avr, AVR_IOCTL_TWI_GETIRQ(0), TWI_IRQ_OUTPUT),
                            on_i2c_message, robot);
}
