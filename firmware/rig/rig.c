/* rig MAIN.elf WHEEL.elf BAUD TURNAROUND SEED SONARS ID...
 *
 * Reads lines of `NAME ROBOT PART VALUE`, where PART is a side, a sonar or an ADC channel.
 * `run` simulates VALUE milliseconds and prints one line: `x` and the bytes that the host received,
 * in hex; the total of collided bytes; then each track's travel, speed and duty. */
#include <simavr/avr_eeprom.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "rig.h"

enum { MAIN_ELF = 1, WHEEL_ELF, BAUD, TURNAROUND, SEED, SONARS, FIRST_ID };
#define MAIN_BOARD 2 /* as a PART, after the two sides */

static FILE *output;
static avr_cycle_count_t cycle;

static void discard_log(avr_t *avr, int level, const char *format, va_list values)
{
    (void)avr, (void)level, (void)format, (void)values;
}

static void set_eeprom(struct robot *robot, int offset, uint8_t byte)
{
    avr_eeprom_desc_t cell = {.ee = &byte, .offset = offset, .size = 1};
    avr_ioctl(robot->main.avr, AVR_IOCTL_EEPROM_SET, &cell);
}

static void init_robot(struct robot *robot, char **arguments, int id)
{
    mcu_load(&robot->main, "atmega2560", arguments[MAIN_ELF]);
    set_eeprom(robot, EEPROM_ID, id);
    set_eeprom(robot, EEPROM_BAUD, channel.baud / BAUD_UNIT);
    for (int side = 0; side < 2; side++) {
        struct mcu *mcu = &robot->tracks[side].mcu;
        mcu_load(mcu, "atmega8", arguments[WHEEL_ELF]);
        avr_irq_t *main_irq = mcu_get_uart(&robot->main, '1' + side)->io.irq;
        avr_irq_t *track_irq = mcu_get_uart(mcu, '0')->io.irq;
        avr_connect_irq(main_irq + UART_IRQ_OUTPUT, track_irq + UART_IRQ_INPUT);
        avr_connect_irq(track_irq + UART_IRQ_OUTPUT, main_irq + UART_IRQ_INPUT);
    }
    for (int k = 0; k < atoi(arguments[SONARS]); k++)
        robot->sonars[k].address = FIRST_SONAR_ADDRESS + k;
    sensors_attach(robot);
    channel_attach(robot);
}

static void write_to_host(uint8_t byte) { fprintf(output, "%02x", byte); }

static void run_slices(long slices)
{
    struct robot *end = channel.robots + channel.count;
    fputc('x', output);
    for (; slices > 0; slices--, cycle += SLICE_CYCLES) {
        for (struct robot *robot = channel.robots; robot < end; robot++) {
            mcu_run(&robot->main, cycle + SLICE_CYCLES);
            track_step(&robot->tracks[0], robot->volts, cycle);
            track_step(&robot->tracks[1], robot->volts, cycle);
        }
        channel_step((double)(cycle + SLICE_CYCLES) / CLOCK_HZ, write_to_host);
    }
    fprintf(output, " %ld", channel.collision_count);
    for (struct robot *robot = channel.robots; robot < end; robot++)
        for (struct track *track = robot->tracks; track < robot->tracks + 2; track++)
            fprintf(output, " %.7f %.5f %.4f", track->travel, track->speed, track->duty);
    fputc('\n', output);
    fflush(output);
}

static void reset_mcu(struct mcu *mcu, bool power_on)
{
    avr_reset(mcu->avr);
    if (power_on)
        avr_regbit_set(mcu->avr, mcu->avr->reset_flags.porf);
}

static bool execute_command(const char *name, struct robot *robot, int part, double value)
{
    struct track *track = &robot->tracks[part % 2];
    struct mcu *mcu = part == MAIN_BOARD ? &robot->main : &track->mcu;
    const struct {
        const char *name;
        double *variable;
    } inputs[] = {
        {"analogue", &robot->analogue[part % ADC_CHANNELS]},
        {"compass", &robot->compass.value},
        {"sonar", &robot->sonars[part % MAX_SONARS].value},
        {"volts", &robot->volts},
        {"ticks_per_metre", &track->ticks_per_metre},
        {"load", &track->load},
        {"encoder_broken", &track->encoder_broken},
        {"compass_hung", &robot->compass.hung},
        {"sonar_hung", &robot->sonars[part % MAX_SONARS].hung},
        {"sonar_address", &robot->sonars[part % MAX_SONARS].address},
        {"radio_cut", &robot->radio_cut},
        {"frozen", &mcu->frozen},
        {"noise", &channel.noise},
    };
    for (size_t i = 0; i < sizeof inputs / sizeof *inputs; i++) {
        if (!strcmp(name, inputs[i].name)) {
            *inputs[i].variable = value;
            return true;
        }
    }
    if (!strcmp(name, "send"))
        channel_send(&channel.host, value, (double)cycle / CLOCK_HZ);
    else if (!strcmp(name, "run"))
        run_slices(value);
    else if (!strcmp(name, "reset"))
        reset_mcu(mcu, value);
    else if (!strcmp(name, "hang"))
        mcu_hang(mcu);
    else if (!strcmp(name, "eeprom"))
        set_eeprom(robot, part, value);
    else
        return false;
    return true;
}

int main(int count, char **arguments)
{
    if (count <= FIRST_ID)
        return 2;
    output = fdopen(dup(STDOUT_FILENO), "w");
    if (!freopen("/dev/null", "w", stdout)) /* simavr prints there */
        return 1;
    avr_global_logger_set(discard_log);
    srand48(atol(arguments[SEED]));
    channel.baud = atof(arguments[BAUD]);
    channel.turnaround = atof(arguments[TURNAROUND]);
    channel.count = count - FIRST_ID;
    channel.robots = calloc(channel.count, sizeof *channel.robots);
    for (int i = 0; i < channel.count; i++)
        init_robot(&channel.robots[i], arguments, atoi(arguments[FIRST_ID + i]));

    char name[32];
    int robot, part;
    double value;
    while (scanf("%31s %d %d %lf", name, &robot, &part, &value) == 4) {
        bool exists = robot >= 0 && robot < channel.count && part >= 0;
        if (!exists || !execute_command(name, &channel.robots[robot], part, value)) {
            fprintf(stderr, "unknown command or robot index: %s %d %d\n", name, robot, part);
            return 2;
        }
    }
    return 0;
}
