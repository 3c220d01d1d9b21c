/* Round-robin sampling of the ADC channels, one conversion per millisecond. */
#include <avr/io.h>

#include "robot.h"

uint16_t adc_values[ADC_CHANNELS];

static void start_conversion(uint8_t channel)
{
    ADMUX = _BV(REFS0) | channel; /* the reference is AVCC, which also supplies the sensors */
    ADCSRA = _BV(ADEN) | _BV(ADSC) | _BV(ADPS2) | _BV(ADPS1) | _BV(ADPS0);
}

void adc_start(void) { start_conversion(0); }

void adc_step(void)
{
    static uint16_t sums[ADC_CHANNELS];
    static uint8_t channel, sample_index;
    if (ADCSRA & _BV(ADSC))
        return;
    uint16_t sample = ADC;
    sums[channel] += sample;
    if (sample_index == ADC_SAMPLES - 1) {
        /* The vane voltage wraps around, so its mean could point in the opposite direction. */
        adc_values[channel] = channel == ADC_WIND_VANE ? sample * ADC_SAMPLES : sums[channel];
        sums[channel] = 0;
    }
    if (++channel == ADC_CHANNELS) {
        channel = 0;
        sample_index = (sample_index + 1) % ADC_SAMPLES;
    }
    start_conversion(channel);
}
