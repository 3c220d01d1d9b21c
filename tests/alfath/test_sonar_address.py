"""Changing an SRF08's I2C address through the compiled firmware."""

import math

import pytest
from rigs import RequiredRig, make_fleet, make_session, run_command_on_rig, write_fleet_file

from plumeswarm.alfath.protocol import REQUEST, WIRE
from plumeswarm.alfath.requests import set_sonar_address
from plumeswarm.utils.errors import InputError

FACTORY_ADDRESS, DISCONNECTED = 0x70, 0
FLEET = make_fleet(2, body={"sonars_deg": [0, 45, -45]}, fleet_id=7)


def connect_sonars(robot, addresses):
    robot.set_ranges([1, 2, 3])
    for index, address in enumerate(addresses):
        robot.set_input("sonar_address", address, index)


def read_ranges(session, robot_index=0):
    session.poll_for(0.6)
    return [None if math.isnan(x) else x for x in session.station.robots[robot_index].ranges]


@pytest.mark.parametrize("old_address", [FACTORY_ADDRESS, 0x72, 0x7F])
def test_the_only_sonar_gets_its_address_and_a_second_can_be_added(old_address):
    with RequiredRig(FLEET) as rig, make_session(rig, FLEET) as session:
        connect_sonars(rig.robots[0], [old_address, DISCONNECTED, DISCONNECTED])
        connect_sonars(rig.robots[1], [FACTORY_ADDRESS, DISCONNECTED, DISCONNECTED])
        set_sonar_address(session, 0, 2)
        assert read_ranges(session) == [None, None, 1]
        assert read_ranges(session, 1) == [1, None, None]
        rig.robots[0].set_input("sonar_address", FACTORY_ADDRESS, 1)
        assert read_ranges(session) == [2, None, 1]
        assert rig.robots[0].travel == (0, 0)


@pytest.mark.parametrize(
    "addresses, cause, ranges",
    [
        ([0x70, 0x79, DISCONNECTED], "found 0xE0, 0xF2; connect exactly one", [1, None, None]),
        ([DISCONNECTED] * 3, "found none; connect exactly one", [None] * 3),
    ],
)
def test_nothing_is_written_unless_exactly_one_sonar_is_connected(addresses, cause, ranges):
    with RequiredRig(FLEET) as rig, make_session(rig, FLEET) as session:
        connect_sonars(rig.robots[0], addresses)
        with pytest.raises(InputError, match=f"robot_0: expected one sonar at 0xE2, {cause}"):
            set_sonar_address(session, 0, 1)
        assert read_ranges(session) == ranges


@pytest.mark.parametrize(
    "fleet_id, sonar_index, ranges",
    [(7, 1, [None, 1]), (8, 1, [1, None]), (WIRE.ANY_FLEET_ID, 1, [1, None]), (7, 8, [1, None])],
)
def test_only_a_valid_request_of_the_own_fleet_changes_an_address(fleet_id, sonar_index, ranges):
    with RequiredRig(FLEET) as rig, make_session(rig, FLEET) as session:
        connect_sonars(rig.robots[0], [FACTORY_ADDRESS, DISCONNECTED, DISCONNECTED])
        session.poll_for(0.5)
        rig.advance(0.3)
        fields = {"operation": WIRE.OPERATION_SET_SONAR_ADDRESS, "argument": sonar_index}
        request = REQUEST.pack_message(sequence=0, id=0, fleet_id=fleet_id, **fields)
        session.station.channels[0].radio.send_messages(request)
        rig.advance(1)
        assert read_ranges(session)[:2] == ranges


def test_the_command_sets_the_address(tmp_path):
    path = write_fleet_file(tmp_path, fleet_id=7)
    with RequiredRig(FLEET) as rig:
        connect_sonars(rig.robots[0], [FACTORY_ADDRESS, DISCONNECTED, DISCONNECTED])
        process = run_command_on_rig(rig, "calibrate", "sonar", path, "--sonar", 1)
        assert process.stdout == "robot_0: its sonar is now sonar 1, at 0xE2\n", process.stderr
        rig.advance(0.5)
        with make_session(rig, FLEET) as session:
            assert read_ranges(session) == [None, 1, None]
