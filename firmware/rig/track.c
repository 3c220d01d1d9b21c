/* A track: H-bridge, DC motor with friction and a load, and quadrature encoder. */
#include <math.h>
#include <simavr/avr_ioport.h>
#include <stdlib.h>

#include "rig.h"

#define SPEED_PER_VOLT 0.07 /* m/s with no load */
#define NOMINAL_VOLTS 7.2
#define LAG_S 0.06
#define FRICTION 0.1 /* of the stall torque */

enum { PIND = 0x30, DDRB = 0x37, PORTB = 0x38, OCR1AL = 0x4A, OCR1AH = 0x4B, TCCR1A = 0x4F };
#define COM1A1 7

static double read_duty(const uint8_t *data)
{
    int high = data[PORTB] & data[DDRB];
    int direction = (high >> MOTOR_FORWARD & 1) - (high >> MOTOR_BACKWARD & 1);
    bool is_pwm_enabled = data[DDRB] >> MOTOR_PWM & data[TCCR1A] >> COM1A1 & 1;
    return is_pwm_enabled ? direction * (data[OCR1AH] << 8 | data[OCR1AL]) / (double)FULL_DUTY : 0;
}

static void write_encoder_pins(struct track *track)
{
    avr_t *avr = track->mcu.avr;
    int phase = track->count & 3, gray = phase ^ phase >> 1;
    avr->data[PIND] = (avr->data[PIND] & ~(3 << ENCODER_A)) | gray << ENCODER_A;
    for (int pin = 0; pin < 2; pin++)
        avr_raise_irq(avr_io_getirq(avr, AVR_IOCTL_IOPORT_GETIRQ('D'), ENCODER_A + pin),
                      gray >> pin & 1);
}

void track_step(struct track *track, double volts, avr_cycle_count_t start)
{
    track->duty = read_duty(track->mcu.avr->data);
    double speed_error = track->duty * volts * SPEED_PER_VOLT - track->speed;
    double frictionless_speed = track->speed + speed_error * SLICE_S / LAG_S;
    double drag = (FRICTION + track->load) * NOMINAL_VOLTS * SPEED_PER_VOLT * SLICE_S / LAG_S;
    track->speed = copysign(fmax(fabs(frictionless_speed) - drag, 0), frictionless_speed);

    long previous_count = floor(track->travel * track->ticks_per_metre);
    track->travel += track->speed * SLICE_S;
    long edges =
        track->encoder_broken ? 0 : floor(track->travel * track->ticks_per_metre) - previous_count;
    for (long edge = 1; edge <= labs(edges); edge++) {
        mcu_run(&track->mcu, start + SLICE_CYCLES * edge / (labs(edges) + 1));
        track->count += edges > 0 ? 1 : -1;
        write_encoder_pins(track);
    }
    mcu_run(&track->mcu, start + SLICE_CYCLES);
}
