/* The periodic tick of a main loop. A timer interrupt increments `pending_ticks`. */
#pragma once
#include <avr/interrupt.h>
#include <avr/sleep.h>
#include <avr/wdt.h>

/* Encoder counters start just below overflow, so that every run exercises the wrap-around. */
#define INITIAL_COUNT 0xF000

static inline void wait_for_tick(volatile uint8_t *pending_ticks)
{
    sleep_enable(); /* idle mode */
    cli();
    while (!*pending_ticks) {
        sei(); /* takes effect after the next instruction, so no wake-up is missed */
        sleep_cpu();
        cli();
    }
    --*pending_ticks;
    sei();
    wdt_reset();
}
