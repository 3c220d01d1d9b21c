/* One simulated MCU, run in time slices. */
#include <simavr/avr_extint.h>
#include <simavr/sim_elf.h>
#include <stdio.h>
#include <stdlib.h>

#include "rig.h"

#define SUPPLY_MV 5000
#define BURST_CYCLES 200 /* cycles executed between deadline checks */

static avr_cycle_count_t deadline;

/* simavr's callback before it skips `cycles` of sleep. Return at once, and stop at `deadline`. */
static void skip_sleep(avr_t *avr, avr_cycle_count_t cycles)
{
    if (avr->cycle < deadline && avr->cycle + cycles > deadline)
        avr->cycle = deadline - cycles;
    else if (avr->cycle >= deadline)
        avr->cycle -= cycles;
}

void mcu_load(struct mcu *mcu, const char *model, const char *elf)
{
    elf_firmware_t image = {0};
    avr_t *avr = mcu->avr = avr_make_mcu_by_name(model);
    if (!avr || elf_read_firmware(elf, &image)) {
        fprintf(stderr, "cannot load %s\n", elf);
        exit(1);
    }
    avr_init(avr);
    avr_load_firmware(avr, &image);
    avr_regbit_clear(avr, avr->reset_flags.porf); /* not a power-on, so there is no warm-up */
    avr->frequency = CLOCK_HZ;
    avr->vcc = avr->avcc = avr->aref = SUPPLY_MV;
    avr->sleep = skip_sleep;
}

/* Apply settings that each reset clears. By default simavr polls a low INT pin on every cycle. */
static void configure_fast_run(avr_t *avr)
{
    avr->run_cycle_limit = BURST_CYCLES;
    for (int number = 0; number < EXTINT_COUNT; number++)
        avr_extint_set_strict_lvl_trig(avr, number, 0);
}

void mcu_run(struct mcu *mcu, avr_cycle_count_t until)
{
    avr_t *avr = mcu->avr;
    if (mcu->frozen)
        avr->cycle = until;
    deadline = until;
    if (avr->run_cycle_limit != BURST_CYCLES)
        configure_fast_run(avr);
    while (avr->cycle < until) {
        avr->run(avr);
        if (avr->state != cpu_Running && avr->state != cpu_Sleeping) {
            fprintf(stderr, "the %s crashed at 0x%x\n", avr->mmcu, avr->pc);
            exit(1);
        }
    }
}

/* Jump to an infinite loop in the last word of flash. Interrupts still run. */
void mcu_hang(struct mcu *mcu)
{
    avr_t *avr = mcu->avr;
    uint8_t jump_to_self[] = {0xFF, 0xCF};
    avr->pc = avr->flashend - 1;
    avr_loadcode(avr, jump_to_self, sizeof jump_to_self, avr->pc);
    avr->state = cpu_Running;
}

avr_uart_t *mcu_get_uart(struct mcu *mcu, char name)
{
    avr_io_t *io = mcu->avr->io_port;
    while (io->irq_ioctl_get != (uint32_t)AVR_IOCTL_UART_GETIRQ(name))
        io = io->next;
    avr_uart_t *uart = (avr_uart_t *)io;
    uart->flags = 0; /* no echo to the console, and no real sleep */
    return uart;
}

double mcu_get_time(const struct mcu *mcu) { return (double)mcu->avr->cycle / CLOCK_HZ; }
