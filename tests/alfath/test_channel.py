"""Several robots on one half-duplex channel, with airtime and turnaround modelled."""

import pytest
from rigs import RigWithStation, make_fleet

from plumeswarm.alfath.protocol import SlotSchedule, compute_channel_capacity

BODY = {"sonars_deg": [0, 45, -45]}


def measure_link(noise, seconds, seed=0):
    """Return three robots' reading rates (Hz), the wrong readings and the collided bytes."""
    with RigWithStation(make_fleet(3, body=BODY), seed=seed) as rig:
        for n, robot in rig.robots.items():
            robot.set_ranges([1 + n, 0.5, 2.56])
            robot.set_resistance(10e3, 30e3)
            robot.set_battery(7.5)
        rig.run(0.5)
        rig.channels[0].set_noise(noise)
        readings = [{} for _ in range(3)]

        def record_readings():
            for n, proxy in rig.station.robots.items():
                sensor_values = (
                    *proxy.ranges,
                    *proxy.resistances,
                    proxy.battery_voltage,
                    proxy.reading.compass,
                )
                readings[n][proxy.reading_times[-1]] = (
                    *sensor_values,
                    *proxy.ticks,
                    proxy.reading.flags,
                )

        rig.run(seconds, on_step=record_readings)
        expected = [(1 + n, 0.5, 2.56, 10e3, 30e3, 7.5, 900, 0, 0, 0) for n in range(3)]
        error_count = sum(
            values != pytest.approx(expected[n], rel=0.004)
            for n in range(3)
            for values in readings[n].values()
        )
        return (
            [(len(times) - 1) / seconds for times in readings],
            error_count,
            rig.channels[0].collision_count,
        )


def test_three_robots_each_answer_five_commands_a_second():
    rates, error_count, collision_count = measure_link(0, 5)
    assert min(rates) >= 5 and (error_count, collision_count) == (0, 0)


def test_a_byte_error_rate_of_1_percent_leaves_three_correct_readings_a_second():
    rates, error_count, collision_count = measure_link(0.01, 40)
    assert 3 <= min(rates) <= max(rates) < 5 and (error_count, collision_count) == (0, 0)


@pytest.mark.parametrize("baud, sonar_count", [(9600, 3), (19200, 8), (38400, 0), (57600, 3)])
def test_a_full_channel_has_no_collisions(baud, sonar_count):
    ports, body = [{"device": "unused", "baud": baud}], {"sonars_deg": [0] * sonar_count}
    with RigWithStation(
        make_fleet(compute_channel_capacity(sonar_count, baud, 0.015), ports=ports, body=body)
    ) as rig:
        before = [len(proxy.reading_times) for proxy in rig.station.robots.values()]
        rig.run(1.2)
        after = [len(proxy.reading_times) for proxy in rig.station.robots.values()]
        assert min(b - a for a, b in zip(before, after, strict=True)) >= 6
        assert rig.channels[0].collision_count == 0


def test_the_host_waits_for_a_late_reply():
    with RigWithStation(make_fleet(3)) as rig:
        channel = rig.station.channels[0]
        channel.schedule = channel.schedule._replace(cycle_s=channel.schedule.cycle_s - 0.015)
        rig.run(2)
        assert rig.channels[0].collision_count == 0


def test_the_rig_detects_collisions():
    with RigWithStation(make_fleet(3)) as rig:
        rig.station.channels[0].schedule = SlotSchedule(0.03, 20, 0.14)
        rig.run(1.5)
        assert rig.channels[0].collision_count and "does not answer" in rig.get_problem_text()


def test_each_robot_may_have_its_own_port():
    robots = [{"id": 7, "port": n, "start": {"x": 1, "y": n, "heading_deg": 0}} for n in (1, 0)]
    ports = [{"device": "a"}, {"device": "b", "baud": 9600}]
    with RigWithStation(make_fleet(ports=ports, robots=robots)) as rig:
        rig.accelerate_to().channels[0].disconnect_port()
        rig.run(0.6, (0.2, 0))
        assert [rig.is_stationary(n) for n in (0, 1)] == [False, True]
