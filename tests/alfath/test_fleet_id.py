"""Fleets that share a radio channel, and robots with the firmware of release 0.1.0."""

import itertools
import math
import os
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
from rigs import RequiredRig, RigWithStation, make_fleet, make_session, require_rig

from plumeswarm.alfath import rig as rig_module
from plumeswarm.alfath.diagnostics import diagnose_fleet
from plumeswarm.alfath.fleet_id import load_default_fleet_id
from plumeswarm.alfath.protocol import (
    COMMAND,
    SETPOINT,
    WIRE,
    compute_channel_capacity,
    encode_frame,
)
from plumeswarm.alfath.rig import BOARD
from plumeswarm.alfath.serial_link import SerialLink
from plumeswarm.utils.errors import InputError

RELEASED_IMAGES = Path(__file__).with_name("firmware-0.1.0")


def pack_command(fleet_id, sequence, mode=WIRE.MODE_DRIVE, robot_ids=(0,)):
    header = COMMAND.pack_message(
        sequence=sequence, fleet_id=fleet_id, slot_ms=40, sonar_count=1, guard_mask=1
    )
    setpoints = [SETPOINT.pack_message(id=n, mode=mode, left=900, right=900) for n in robot_ids]
    return header + b"".join(setpoints)


def send_commands(rig, fleet_id, commands):
    """Send `commands` 0.1 s apart, and return the replies that a host of `fleet_id` accepts."""
    link, replies = SerialLink(rig.port, 19200, fleet_id), []
    link.receive_messages(rig.now)
    for command in commands:
        link.send_messages(command)
        rig.advance(0.1)
        replies += link.receive_messages(rig.now)
    link.close()
    return replies


def drive_forward(rig, session):
    session.poll_for(1)
    session.station.set_armed(True)
    for now in session.iterate_polls(1):
        session.station.robots[0].set_command(0.2, 0, now)
    return [robot.travel[0] for robot in rig.robots.values()]


def get_report(session):
    return "\n".join(
        f"{level} {subject} {text}" for level, subject, text in diagnose_fleet(session)
    )


def use_released_images(monkeypatch, directory, *names):
    for name in "rig", "main.elf", "wheel.elf":
        (directory / name).symlink_to((RELEASED_IMAGES if name in names else require_rig()) / name)
    monkeypatch.setattr(rig_module, "build_rig", lambda: directory)


def test_two_labs_with_default_settings_drive_only_their_own_robot_0(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CONFIG_HOME", str(tmp_path / "first"))
    with RequiredRig(make_fleet(2)) as rig:
        monkeypatch.setenv("XDG_CONFIG_HOME", str(tmp_path / "second"))
        rig.robots[1].set_fleet_id(load_default_fleet_id())
        rig.robots[1].set_input("eeprom", 0, BOARD.EEPROM_ID)
        with make_session(rig, make_fleet()) as session:
            first_travel, second_travel = drive_forward(rig, session)
        assert first_travel == 0 and second_travel > 0.1
        rig.advance(1)
        second_travel = rig.robots[1].travel[0]
        monkeypatch.setenv("XDG_CONFIG_HOME", str(tmp_path / "first"))
        with make_session(rig, make_fleet()) as session:
            assert "0 robot_0 firmware 2/1/1" in get_report(session)
            travel = drive_forward(rig, session)
        assert travel[0] > 0.1 and travel[1] == second_travel


def test_a_command_that_differs_in_any_bit_of_the_fleet_id_has_no_effect():
    fleet_id = 0x12345678
    with RequiredRig(make_fleet(fleet_id=fleet_id)) as rig:
        rig.advance(0.3)
        send_commands(rig, fleet_id, [pack_command(fleet_id, 0, WIRE.MODE_SYNC)])
        other_ids = [WIRE.ANY_FLEET_ID, WIRE.NO_FLEET_ID, *(fleet_id ^ 1 << k for k in range(32))]
        commands = [pack_command(other, k) for k, other in enumerate(other_ids, 1)]
        assert send_commands(rig, fleet_id, commands) == []
        assert rig.robots[0].travel == (0, 0)
        foreign_stop = pack_command(fleet_id + 1, 60, robot_ids=())
        send_commands(rig, fleet_id, [pack_command(fleet_id, 50), foreign_stop])
        assert min(rig.robots[0].duty) > 0


@pytest.mark.parametrize("host_fleet_id, reading_count", [(7, 3), (8, 0)])
def test_a_host_accepts_only_readings_of_its_fleet(host_fleet_id, reading_count):
    with RequiredRig(make_fleet(fleet_id=7)) as rig:
        rig.advance(0.3)
        commands = [pack_command(7, sequence, WIRE.MODE_OFF) for sequence in range(3)]
        assert len(send_commands(rig, host_fleet_id, commands)) == reading_count


@pytest.mark.parametrize("fleet_id", [WIRE.NO_FLEET_ID, WIRE.ANY_FLEET_ID])
def test_a_robot_with_no_fleet_id_never_drives(fleet_id):
    with RequiredRig(make_fleet()) as rig:
        rig.robots[0].set_fleet_id(fleet_id)
        rig.advance(0.3)
        modes = WIRE.MODE_SYNC, *[WIRE.MODE_DRIVE] * 3
        send_commands(rig, fleet_id, [pack_command(fleet_id, *pair) for pair in enumerate(modes)])
        assert rig.robots[0].travel == (0, 0)


@pytest.mark.parametrize("other_fleet_id, is_conflict", [(7, True), (8, False)])
def test_a_second_host_with_the_same_fleet_id_inhibits_motion(other_fleet_id, is_conflict):
    with RigWithStation(make_fleet(fleet_id=7)) as rig:
        master, _ = rig.accelerate_to().channels[0]._pty_descriptors
        os.write(master, encode_frame(pack_command(other_fleet_id, 0)))
        rig.run(1, (0.2, 0))
        assert rig.is_stationary() == ("same fleet_id" in rig.get_problem_text()) == is_conflict


def test_a_robot_of_another_fleet_is_named_while_the_others_answer():
    expected = "has fleet_id 8, expected 7: if that is this robot, reflash it with `make flash ID=1"
    fleet = make_fleet(2, fleet_id=7)
    with RequiredRig(fleet) as rig:
        rig.robots[1].set_fleet_id(8)
        with make_session(rig, fleet) as session:
            assert expected in get_report(session)
        rig.advance(0.5)
        with make_session(rig, fleet) as session:
            with pytest.raises(InputError, match=expected):
                session.wait_for_robot(1)
            proxy, collision_count = session.station.robots[0], rig.channels[0].collision_count
            assert all(proxy.has_reading_within(0.5, now) for now in session.iterate_polls(3))
            assert rig.channels[0].collision_count == collision_count


def test_protocol_1_firmware_stays_still_and_is_named_with_its_flash_command(tmp_path, monkeypatch):
    use_released_images(monkeypatch, tmp_path, "main.elf", "wheel.elf")
    expected = "protocol 1, expected 2: reflash its main board with `make flash ID=0 BAUD=19200 "
    expected += "FLEET_ID=7`"
    with RigWithStation(make_fleet(fleet_id=7)) as rig:
        rig.run(1)
        rig.station.set_armed(True)
        rig.run(1, (0.2, 0))
        assert rig.robot.travel == (0, 0) and expected in rig.get_problem_text()
        rig.station.close()
        with make_session(rig, rig.fleet) as session:
            assert f"2 robot_0 no answer; its firmware has {expected}" in get_report(session)


def test_track_controllers_of_release_0_1_0_need_no_reflash(tmp_path, monkeypatch):
    use_released_images(monkeypatch, tmp_path, "wheel.elf")
    with RigWithStation(make_fleet()) as rig:
        assert rig.accelerate_to().get_problem_text() == ""


def test_every_channel_that_protocol_1_accepted_is_still_accepted():
    cases = itertools.product((9600, 19200, 38400, 57600), range(9), range(0, 101), range(1, 17))
    for baud, sonar_count, turnaround_ms, robot_count in cases:
        byte_ms = 10_000 / baud
        slot_ms = math.ceil(turnaround_ms + (26 + 2 * sonar_count) * byte_ms + 2)
        if turnaround_ms + (11 + 6 * robot_count) * byte_ms + 2 + robot_count * slot_ms <= 200:
            assert compute_channel_capacity(sonar_count, baud, turnaround_ms / 1000) >= robot_count


def test_concurrent_first_uses_get_the_same_default_id(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CONFIG_HOME", str(tmp_path))
    with ThreadPoolExecutor(8) as pool:
        fleet_ids = set(pool.map(lambda _: load_default_fleet_id(), range(8)))
    assert fleet_ids == {int((tmp_path / "plumeswarm/fleet_id").read_text())}


@pytest.mark.parametrize("text", ["", "0", "4294967295", "lab"])
def test_an_invalid_default_id_is_refused_and_not_replaced(tmp_path, monkeypatch, text):
    monkeypatch.setenv("XDG_CONFIG_HOME", str(tmp_path))
    path = tmp_path / "plumeswarm/fleet_id"
    path.parent.mkdir()
    path.write_text(text)
    with pytest.raises(InputError, match=f"fleet_id: expected .* got '{text}'"):
        make_fleet().get_fleet_id()
    assert (path.read_text(), make_fleet(fleet_id=5).get_fleet_id()) == (text, 5)
