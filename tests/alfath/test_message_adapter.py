"""Conversion from ADC counts to the topics' units, and the age limit of commands."""

import math

import pytest
from helpers import make_room
from rigs import RigWithStation, make_fleet

from plumeswarm.alfath import units
from plumeswarm.alfath.fleet import BodyConfig
from plumeswarm.alfath.message_adapter import MessageAdapter
from plumeswarm.alfath.protocol import WIRE
from plumeswarm.messages import primitives
from plumeswarm.messages.external_robot import make_command_message
from plumeswarm.messages.topics import deserialise_message, get_topic_type, serialise_message


def collect_messages(rig, air=True, **scenario):
    adapter = MessageAdapter(rig.station, make_room(**scenario), air, tf=True)
    messages = dict(adapter.make_step_messages(rig.time_ns))
    assert set(messages) <= set(adapter.topics)
    return {
        t.split("/")[1]: deserialise_message(serialise_message(m), get_topic_type(t))
        for t, m in messages.items()
    }


def test_known_unit_conversions():
    assert units.counts_to_resistance(4096 - 8, BodyConfig()) == pytest.approx(
        30e3
    )  # a quarter of 5 V
    assert units.compass_to_heading(900) == pytest.approx(-math.pi / 2)  # east
    from_the_right = units.compute_apparent_wind(8192 - 8, 4096 - 8, BodyConfig(), 0)
    assert from_the_right == pytest.approx(2.5j)
    assert (units.compute_tick_delta(65530, 4), units.compute_tick_delta(4, 65530)) == (10, -10)


@pytest.mark.parametrize("model, ohms", [("tgs2600", 0.6796 * 50**-0.3196), ("tgs2620", 3.7934)])
def test_gas_follows_the_data_sheet_and_each_sensors_baseline(model, ohms):
    with RigWithStation(
        make_fleet(robot={"r0_ohm": [20e3, 5e3]}, body={"gas_model": model})
    ) as rig:
        rig.robot.set_resistance(ohms * 20e3, ohms * 5e3)
        rig.run(0.3)
        gas = primitives.get_cloud_points(
            collect_messages(rig, sensors__gas__separation=0.2)["gas"]
        )
        assert gas["ppm"] == pytest.approx([50, 50], rel=0.02)
        rig.robot.set_resistance(1e12, ohms * 5e3)
        rig.run(0.3)
        assert "gas" not in collect_messages(rig, sensors__gas__separation=0.2)
        assert primitives.get_cloud_points(collect_messages(rig)["gas"])["ppm"] == pytest.approx(
            [50], rel=0.02
        )
        assert rig.get_problem_text() == "the left gas sensor is unplugged or shorted"


def test_cold_sensors_give_no_gas():
    with RigWithStation(make_fleet()) as rig:
        rig.robot.set_input("reset", 1)
        rig.advance(WIRE.WARM_UP_S - 2)
        rig.run(1)
        assert "gas" not in collect_messages(rig) and "warming" in rig.get_problem_text()
        rig.run(1.5)
        assert "gas" in collect_messages(rig)


def test_on_board_wind_is_rotated_to_map_and_compensated_for_motion():
    start = {"start": {"x": 1, "y": 1, "heading_deg": 90}, "vane_offset_deg": 30}
    with RigWithStation(make_fleet(robot=start, wind={"source": "robot"})) as rig:
        rig.robot.set_wind(-0.2, -0.5)  # heading north at 0.2 m/s, in air that moves east
        wind = collect_messages(rig.accelerate_to(0.2))["wind"].vector
        assert (wind.x, wind.y) == pytest.approx((0.5, 0), abs=0.05)


def test_topics_follow_the_scenario_and_stop_with_the_link():
    with RigWithStation(
        make_fleet(wind={"towards_deg": 90}, body={"sonars_deg": [0, 90, 180]})
    ) as rig:
        rig.robot.set_ranges([1, 2, 4])
        rig.run(0.3)
        messages = collect_messages(rig, sensors__sonar__angles_deg=[90, -180], wind__speed=0.7)
        assert (messages["range_0"].range, messages["range_1"].range) == (2, math.inf)
        assert (messages["wind"].vector.x, messages["wind"].vector.y) == pytest.approx((0, 0.7))
        assert set(collect_messages(rig, air=False)) == {"pose", "odom", "battery", "tf"}
        rig.robot.set_input("radio_cut")
        rig.run(0.6)
        assert not collect_messages(rig)


@pytest.mark.parametrize("age, is_applied", [(0.1, True), (0.6, False), (-5, False)])
def test_a_command_ages_from_its_stamp(age, is_applied):
    with RigWithStation(make_fleet()) as rig:
        rig.station.set_armed(True)
        twist = make_command_message("TwistStamped", rig.time_ns - round(age * 1e9), 0.1, 0, 0)
        MessageAdapter(rig.station, make_room(), True, False).on_command(0, twist, rig.now)
        rig.run(0.3)
        assert (rig.robot.travel[0] > 0) == is_applied
