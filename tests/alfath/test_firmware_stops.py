"""The compiled firmware's own timeouts and interlocks."""

import math

import pytest
from rigs import RequiredRig, RigWithStation, make_fleet

from plumeswarm.alfath.protocol import COMMAND, SETPOINT, WIRE
from plumeswarm.alfath.rig import LEFT, MAIN, RIGHT
from plumeswarm.alfath.serial_link import SerialLink


def measure_stop_time(fault, part=MAIN, phase=0.0):
    """Return the time (s) from `fault` at top speed to rest. `killed` stops the host's polling."""
    with RigWithStation(make_fleet(3)) as rig:
        rig.accelerate_to(0.3).run(phase, (0.3, 0))
        start_time = rig.now
        if fault != "killed":
            rig.robot.set_input(fault, 1, part)
        while not rig.is_stationary() and rig.now < start_time + 1:
            rig.advance(0.01) if fault == "killed" else rig.run(0.01, (0.3, 0))
        return rig.now - start_time


@pytest.mark.parametrize("fault", ["killed", "radio_cut", "hang", "frozen"])
def test_motors_stop_within_half_a_second(fault):
    assert max(measure_stop_time(fault, phase=phase) for phase in (0, 0.03, 0.06, 0.1)) <= 0.5


def test_the_watchdogs_reset_hung_mcus():
    with RigWithStation(make_fleet()) as rig:
        rig.accelerate_to().robot.set_input("hang", part=LEFT)
        rig.run(0.6, (0.2, 0))
        rig.accelerate_to().robot.set_input("hang", part=MAIN)
        rig.run(1, (0.2, 0))
        assert rig.is_stationary() and "watchdog" in rig.get_problem_text()
        rig.accelerate_to()


@pytest.mark.parametrize("fault, value", [("encoder_broken", 1), ("load", 2)])
def test_a_stall_or_an_encoder_failure_stops_both_tracks_until_disarmed(fault, value):
    with RigWithStation(make_fleet()) as rig:
        rig.accelerate_to().robot.set_input(fault, value, RIGHT)
        rig.run(0.6, (0.2, 0))
        assert rig.is_stationary() and "jammed" in rig.get_problem_text()
        rig.robot.set_input(fault, 0, RIGHT)
        rig.run(0.5, (0.2, 0))
        assert rig.is_stationary()
        rig.station.set_armed(False)
        rig.run(0.3)
        rig.accelerate_to()


def test_a_track_timeout_stops_the_other_track():
    with RigWithStation(make_fleet()) as rig:
        rig.accelerate_to().robot.set_input("frozen", part=LEFT)
        rig.run(0.4, (0.2, 0))
        assert rig.robot.speed[RIGHT] == 0 and "left track" in rig.get_problem_text()


def test_a_close_echo_ahead_forbids_only_forward_motion():
    with RigWithStation(make_fleet(body={"sonars_deg": [0, 90, -40]})) as rig:
        rig.robot.set_ranges([math.inf, 0.05, 1])
        rig.accelerate_to()
        for ranges in [0.08, 1, 1], [math.inf, 1, 0.08]:
            rig.robot.set_ranges(ranges)
            rig.run(0.5, (0.2, 0))
            assert rig.is_stationary() and "close ahead" in rig.get_problem_text()
        rig.run(0.6, (0.2, 1))
        assert rig.robot.speed == pytest.approx((-0.1, 0.1), rel=0.1)
        rig.accelerate_to(-0.1)


def test_hung_i2c_devices_are_flagged_and_control_continues():
    with RigWithStation(make_fleet(body={"sonars_deg": [0, 90]})) as rig:
        rig.robot.set_ranges([1, 2])
        rig.robot.set_input("compass_hung")
        rig.robot.set_input("sonar_hung", part=0)
        rig.accelerate_to()
        assert rig.get_problem_text() == "the compass does not answer; sonar 0 does not answer"
        assert rig.proxy.ranges[1] == 2
        rig.robot.set_input("compass_hung", 0)
        rig.robot.set_input("sonar_hung", 0, part=0)
        rig.run(0.5)
        assert (rig.get_problem_text(), rig.proxy.ranges) == ("", [1, 2])


@pytest.mark.parametrize("sonar_index", [0, 1])
@pytest.mark.parametrize("fault, value", [("sonar_hung", 1), ("sonar_address", 0)])
@pytest.mark.parametrize("last_range", [0.05, 0.3])
def test_a_sonar_that_fails_facing_an_obstacle_inhibits_forward_motion(
    sonar_index, fault, value, last_range
):
    with RigWithStation(make_fleet(body={"sonars_deg": [0, 45]})) as rig:
        rig.accelerate_to().robot.set_ranges(
            [last_range if k == sonar_index else 2 for k in (0, 1)]
        )
        rig.run(0.5, (0.2, 0))
        assert rig.is_stationary() == (last_range < 0.1)
        travel_at_failure = rig.robot.travel[LEFT]
        rig.robot.set_input(fault, value, sonar_index)
        rig.run(2, (0.2, 0))
        assert (
            rig.is_stationary() and f"sonar {sonar_index} does not answer" in rig.get_problem_text()
        )
        assert rig.robot.travel[LEFT] - travel_at_failure <= (0 if last_range < 0.1 else 0.05)
        rig.accelerate_to(-0.1)


def test_the_inhibit_of_a_failed_sonar_survives_a_reset_and_ends_when_it_recovers():
    with RigWithStation(make_fleet()) as rig:
        rig.robot.set_ranges([0.05])
        rig.run(0.3)
        rig.robot.set_input("sonar_hung", part=0)
        rig.robot.set_input("reset", 0)
        rig.run(1)
        rig.station.set_armed(True)
        rig.run(1, (0.2, 0))
        assert rig.robot.travel == (0, 0) and rig.proxy.reading.flags & WIRE.FLAG_BLOCKED
        rig.robot.set_ranges([1])
        rig.robot.set_input("sonar_hung", 0, part=0)
        rig.accelerate_to()


def test_a_failed_side_sonar_does_not_inhibit_motion():
    with RigWithStation(make_fleet(body={"sonars_deg": [0, 90]})) as rig:
        rig.robot.set_ranges([1, 0.05])
        rig.run(0.3)
        rig.robot.set_input("sonar_hung", part=1)
        rig.accelerate_to()


def test_the_firmware_ignores_repeated_and_misaddressed_commands():
    with RequiredRig(make_fleet(fleet_id=7)) as rig:
        radio = SerialLink(rig.port, 19200, 7)
        radio.receive_messages(0)
        rig.advance(0.3)

        def is_moving_after(sequences, mode=WIRE.MODE_DRIVE, robot_id=0, **header):
            for sequence in sequences:
                command = COMMAND.pack_message(
                    sequence=sequence, fleet_id=7, slot_ms=40, sonar_count=0, guard_mask=0, **header
                )
                radio.send_messages(
                    command + SETPOINT.pack_message(id=robot_id, mode=mode, left=900, right=900)
                )
                rig.advance(0.1)
            return not rig.is_stationary()

        assert not is_moving_after(range(1, 4)), "it is not synchronised after its reset"
        assert not is_moving_after([4], WIRE.MODE_SYNC)
        assert not is_moving_after(range(5, 8), version=WIRE.PROTOCOL_VERSION + 1)
        assert not is_moving_after(range(5, 8), robot_id=1)
        assert is_moving_after([254, 255, 0, 1, 2, 3])
        assert not is_moving_after([3] * 10)
        radio.close()
