"""The avrdude command lines of `make flash` and `make flash-wheel`."""

import re
import subprocess

import pytest
from rigs import RequiredRig, make_fleet, make_session, require_rig

from plumeswarm.utils.package_data import FIRMWARE

FACTORY_CLOCK_HZ = 1e6


@pytest.fixture(scope="module")
def run_make(tmp_path_factory):
    require_rig()
    build_directory = tmp_path_factory.mktemp("build")
    command = [
        "make",
        "--silent",
        "-C",
        FIRMWARE,
        f"BUILD={build_directory}",
        "AVRDUDE=echo avrdude",
    ]
    return lambda *words: subprocess.run([*command, *words], capture_output=True, text=True)


@pytest.fixture(autouse=True)
def config_directory(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CONFIG_HOME", str(tmp_path / "new user"))


def parse_eeprom(process):
    return [int(byte) for byte in re.search(r"eeprom:w:(\S+):m", process.stdout)[1].split(",")]


@pytest.mark.parametrize("target", ["flash", "flash-wheel"])
def test_the_bit_clock_suits_a_factory_fresh_mcu(run_make, target):
    period_us = float(re.search(r"avrdude -B (\S+) ", run_make(target, "ID=0").stdout)[1])
    assert 1e6 / period_us < FACTORY_CLOCK_HZ / 4


@pytest.mark.parametrize("keys", [{}, {"fleet_id": 4294967294}])
def test_the_flashed_eeprom_makes_a_robot_answer_its_fleet(run_make, keys):
    variables = [f"FLEET_ID={fleet_id}" for fleet_id in keys.values()]
    eeprom = parse_eeprom(run_make("flash", "ID=3", *variables))
    with RequiredRig(make_fleet(fleet_id=1)) as rig:
        for offset, byte in enumerate(eeprom):
            rig.robots[0].set_input("eeprom", byte, offset)
        with make_session(rig, make_fleet(robot={"id": 3}, **keys)) as session:
            assert session.wait_for_robot(0).reading.id == 3


def test_the_default_fleet_id_is_constant_per_user_and_differs_between_users(
    run_make, tmp_path, monkeypatch
):
    expected = list(make_fleet().get_fleet_id().to_bytes(4, "little"))
    assert parse_eeprom(run_make("flash", "ID=1", "BAUD=9600")) == [1, 8, *expected]
    for user in "second", "third":
        monkeypatch.setenv("XDG_CONFIG_HOME", str(tmp_path / user))
        previous, expected = expected, parse_eeprom(run_make("flash", "ID=0"))[2:]
        assert parse_eeprom(run_make("flash", "ID=1"))[2:] == expected != previous


@pytest.mark.parametrize("fleet_id", ["0", "4294967295", "lab"])
def test_an_invalid_fleet_id_is_not_flashed(run_make, fleet_id):
    process = run_make("flash", "ID=0", f"FLEET_ID={fleet_id}")
    assert f"FLEET_ID: expected 1 to 4294967294, got '{fleet_id}'" in process.stderr
    assert (process.returncode, process.stdout) == (2, "")
