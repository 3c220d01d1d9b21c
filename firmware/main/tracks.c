/* The links to both track controllers, and the interlocks on their speed commands. */
#include "robot.h"
#include "tick.h"
#include "uart_link.h"

#define PERIOD_MS 20
#define REPORT_TIMEOUT_PERIODS 4

struct track tracks[2] = {{.odometer = INITIAL_COUNT}, {.odometer = INITIAL_COUNT}};

static struct link links[2];
static struct track_report reports[2] = {{.flags = FLAG_RESET}, {.flags = FLAG_RESET}};
static uint8_t timeout_periods[2], flags;

LINK_INTERRUPTS(links[LEFT], USART1_RX_vect, USART1_UDRE_vect, UDR1, UCSR1B)
LINK_INTERRUPTS(links[RIGHT], USART2_RX_vect, USART2_UDRE_vect, UDR2, UCSR2B)

void tracks_start(void)
{
    UCSR1A = UCSR2A = _BV(U2X1);
    UBRR1 = BAUD_DIVISOR(TRACK_BAUD);
    UBRR2 = BAUD_DIVISOR(TRACK_BAUD);
    link_open(&links[LEFT], &UCSR1B);
    link_open(&links[RIGHT], &UCSR2B);
}

uint8_t tracks_get_flags(void) { return flags; }

static void receive_reports(uint8_t side)
{
    struct link *link = &links[side];
    const struct track_report *report = (const void *)link->parser.message;
    if (timeout_periods[side])
        timeout_periods[side]--;
    for (uint8_t size; (size = link_receive(link));) {
        if (size != sizeof *report ||
            !link_has_message_type(link, TRACK_PROTOCOL_VERSION, TYPE_TRACK_REPORT))
            continue;
        if (!((report->flags | reports[side].flags) & FLAG_RESET))
            tracks[side].odometer += report->count - reports[side].count;
        tracks[side].firmware = report->firmware;
        reports[side] = *report;
        timeout_periods[side] = REPORT_TIMEOUT_PERIODS;
    }
}

static void send_command(uint8_t side, int16_t speed)
{
    uint8_t mode = reports[side].flags & FLAG_RESET ? MODE_SYNC : setpoint.mode;
    struct track_command command = {TRACK_PROTOCOL_VERSION, TYPE_TRACK_COMMAND, mode, speed};
    link_send(&links[side], &command, sizeof command, CRC_SEED);
}

void tracks_step(void)
{
    static uint8_t ms;
    if (++ms < PERIOD_MS)
        return;
    ms = 0;
    receive_reports(LEFT);
    receive_reports(RIGHT);
    uint8_t track_flags = reports[LEFT].flags | reports[RIGHT].flags;
    flags = (track_flags & FLAG_STALLED) | (timeout_periods[LEFT] ? 0 : FLAG_LEFT_TIMEOUT) |
            (timeout_periods[RIGHT] ? 0 : FLAG_RIGHT_TIMEOUT);

    int16_t left = setpoint.left, right = setpoint.right;
    /* One track alone would drive in circles, and no sonar is read during an address change. */
    if (track_flags || flags || sonar_address_is_busy()) {
        left = right = 0;
    } else if ((int32_t)left + right > 0 && sensors_detect_obstacle(guard_mask | 1)) {
        right = ((int32_t)right - left) / 2; /* keep only the rotation */
        left = -right;
        flags |= FLAG_BLOCKED;
    }
    if (left || right)
        flags |= FLAG_DRIVING;
    send_command(LEFT, left);
    send_command(RIGHT, right);
}
