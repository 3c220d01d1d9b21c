/* The main board, an ATmega2560: start-up, the watchdog and the millisecond loop. */
#include "i2c.h"
#include "robot.h"
#include "tick.h"

#define STARTUP_DELAY_MS 200 /* until every sensor has been read once */

static volatile uint8_t pending_ticks;
static uint8_t reset_cause;

/* The gas sensor heaters stay powered during a reset, so a reset preserves this counter. */
static uint8_t warm_up_remaining_s __attribute__((section(".noinit")));

ISR(TIMER0_COMPA_vect) { pending_ticks++; }

uint8_t power_get_flags(void)
{
    return (warm_up_remaining_s ? FLAG_WARMING : 0) | (reset_cause & _BV(WDRF) ? FLAG_WATCHDOG : 0);
}

int main(void)
{
    reset_cause = MCUSR;
    MCUSR = 0;
    wdt_enable(WDTO_120MS);
    if (reset_cause & _BV(PORF) || warm_up_remaining_s > WARM_UP_S)
        warm_up_remaining_s = WARM_UP_S;

    OCR0A = F_CPU / 64 / 1000 - 1;
    TCCR0A = _BV(WGM01);
    TCCR0B = _BV(CS01) | _BV(CS00);
    TIMSK0 = _BV(OCIE0A);
    tracks_start();
    adc_start();
    i2c_start();
    sensors_start(reset_cause & _BV(PORF));

    bool is_radio_started = false;
    for (uint16_t ms = 1;; ms++) {
        wait_for_tick(&pending_ticks);
        if (is_radio_started) {
            radio_step();
        } else if (ms == STARTUP_DELAY_MS) {
            radio_start();
            is_radio_started = true;
        }
        tracks_step();
        adc_step();
        sensors_step();
        if (ms == 1000) {
            ms = 0;
            if (warm_up_remaining_s)
                warm_up_remaining_s--;
        }
    }
}
