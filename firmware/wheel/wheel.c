/* One track's controller, on an ATmega8: quadrature odometry and PI speed control. */
#include <util/atomic.h>

#include "board.h"
#include "uart_link.h"
#include "tick.h"

#define CONTROL_HZ 100
#define COMMAND_TIMEOUT_TICKS 10 /* control periods without a command before the motor stops */
#define STALL_TICKS 25           /* saturated with no motion: a jam or an encoder failure */

/* Duty per (encoder tick a second) of error, times GAIN_SCALE; KI is per control step. */
#define GAIN_SCALE 256
#define KP (640000 / FULL_SPEED)
#define KI (180000 / FULL_SPEED)
#define FULL_OUTPUT ((int32_t)FULL_DUTY * GAIN_SCALE)

static struct link main_link;
static volatile uint8_t pending_ticks;
static volatile uint16_t encoder_count = INITIAL_COUNT;
static uint8_t phase, flags = FLAG_RESET, timeout_ticks;
static int16_t target_speed;

LINK_INTERRUPTS(main_link, USART_RXC_vect, USART_UDRE_vect, UDR, UCSRB)

ISR(TIMER2_COMP_vect) { pending_ticks++; }

/* Return the quadrature phase (0 to 3), decoded from the Gray code on the encoder pins. */
static inline uint8_t read_encoder_phase(void)
{
    uint8_t gray = (ENCODER_PINS >> ENCODER_A) & 3;
    return gray ^ (gray >> 1);
}

ISR(INT0_vect)
{
    uint8_t new_phase = read_encoder_phase(), step = (new_phase - phase) & 3;
    phase = new_phase;
    if (step == 1)
        encoder_count++;
    else if (step == 3)
        encoder_count--;
}
ISR(INT1_vect, ISR_ALIASOF(INT0_vect));

static void set_duty(int16_t duty)
{
    uint8_t direction = duty > 0 ? _BV(MOTOR_FORWARD) : duty < 0 ? _BV(MOTOR_BACKWARD) : 0;
    MOTOR_PORT = (MOTOR_PORT & ~(_BV(MOTOR_FORWARD) | _BV(MOTOR_BACKWARD))) | direction;
    OCR1A = duty < 0 ? -duty : duty;
}

static int32_t clamp_output(int32_t output)
{
    return output > FULL_OUTPUT ? FULL_OUTPUT : output < -FULL_OUTPUT ? -FULL_OUTPUT : output;
}

static int16_t compute_duty(int16_t count_delta)
{
    static int32_t integral;
    static uint8_t stall_ticks;
    if (target_speed == 0 || flags) {
        integral = stall_ticks = 0;
        return 0;
    }
    int32_t error = target_speed - (int32_t)count_delta * CONTROL_HZ;
    int32_t unclamped = KP * error + integral + KI * error, output = clamp_output(unclamped);
    integral = output - KP * error; /* anti-windup by back-calculation */
    bool is_moving = output > 0 ? count_delta > 0 : count_delta < 0;
    stall_ticks = output != unclamped && !is_moving ? stall_ticks + 1 : 0;
    if (stall_ticks >= STALL_TICKS)
        flags |= FLAG_STALLED;
    return output / GAIN_SCALE;
}

static void handle_command(const struct track_command *command, uint16_t position)
{
    if (command->mode == MODE_SYNC)
        flags &= ~FLAG_RESET;
    if (command->mode == MODE_OFF)
        flags &= ~FLAG_STALLED;
    target_speed = command->mode == MODE_DRIVE ? command->speed : 0;
    timeout_ticks = COMMAND_TIMEOUT_TICKS;
    struct track_report report = {
        TRACK_PROTOCOL_VERSION, TYPE_TRACK_REPORT, TRACK_FIRMWARE_VERSION, flags, position,
    };
    link_send(&main_link, &report, sizeof report, CRC_SEED);
}

static void init_peripherals(void)
{
    wdt_enable(WDTO_60MS);
    MOTOR_DDR = _BV(MOTOR_FORWARD) | _BV(MOTOR_BACKWARD) | _BV(MOTOR_PWM);
    TCCR1A = _BV(COM1A1) | _BV(WGM11) | _BV(WGM10); /* 10-bit fast PWM, 1.95 kHz */
    TCCR1B = _BV(WGM12) | _BV(CS11);

    OCR2 = F_CPU / 1024 / CONTROL_HZ - 1;
    TCCR2 = _BV(WGM21) | _BV(CS22) | _BV(CS21) | _BV(CS20);
    TIMSK = _BV(OCIE2);

    MCUCR = _BV(ISC10) | _BV(ISC00); /* both edges of both channels */
    GICR = _BV(INT1) | _BV(INT0);
    phase = read_encoder_phase();

    UCSRA = _BV(U2X);
    UBRRH = 0;
    UBRRL = BAUD_DIVISOR(TRACK_BAUD);
    UCSRC = _BV(URSEL) | _BV(UCSZ1) | _BV(UCSZ0);
    link_open(&main_link, &UCSRB);
}

int main(void)
{
    init_peripherals();
    for (uint16_t previous = INITIAL_COUNT, position;; previous = position) {
        wait_for_tick(&pending_ticks);
        ATOMIC_BLOCK(ATOMIC_FORCEON) { position = encoder_count; }
        for (uint8_t size; (size = link_receive(&main_link));)
            if (size == sizeof(struct track_command) &&
                link_has_message_type(&main_link, TRACK_PROTOCOL_VERSION, TYPE_TRACK_COMMAND))
                handle_command((const void *)main_link.parser.message, position);
        if (timeout_ticks)
            timeout_ticks--;
        else
            target_speed = 0;
        set_duty(compute_duty(position - previous));
    }
}
