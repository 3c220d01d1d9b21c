"""`calibrate` and `doctor`, on robots whose true parameters differ from their fleet file."""

import cmath
import math

import pytest
from helpers import get_error_message, run_command
from rigs import RequiredRig, make_fleet, make_session, run_command_on_rig, write_fleet_file

from plumeswarm.alfath.calibration import WheelCalibrator, measure_gas_baselines
from plumeswarm.alfath.diagnostics import diagnose_fleet
from plumeswarm.alfath.fleet import load_fleet
from plumeswarm.alfath.protocol import WIRE
from plumeswarm.alfath.rig import BOARD, RIGHT
from plumeswarm.utils.errors import InputError

TRUE_CALIBRATION = {"ticks_per_metre": [4100, 4000], "track_width": 0.26, "r0_ohm": [31e3, 72e3]}


@pytest.mark.parametrize("compass", [True, False])
def test_wheel_calibration_recovers_the_true_parameters(compass):
    with (
        RequiredRig(make_fleet(robot=TRUE_CALIBRATION)) as rig,
        make_session(rig, make_fleet()) as session,
    ):
        rig.robots[0].set_input("compass_hung", not compass)
        poses = [(rig.position[0], rig.heading[0])]

        def prompt_number(question):
            if "forward" in question:
                poses.append((rig.position[0], rig.heading[0]))
            (position, heading), (end, _) = poses[-2:]
            displacement = (end - position) * cmath.rect(1, -heading)
            if "degrees" in question:
                return round(math.degrees(rig.heading[0] - poses[-1][1]))
            return round(displacement.real if "forward" in question else displacement.imag, 3)

        update = WheelCalibrator(session, 0, prompt_number).measure_tracks(1.0)[0]
        assert update["ticks_per_metre"] == pytest.approx(
            TRUE_CALIBRATION["ticks_per_metre"], rel=0.002
        )
        assert update["track_width"] == pytest.approx(0.26, rel=0.005)
        assert rig.is_stationary()


def test_a_blocked_robot_or_an_answer_in_centimetres_is_refused():
    with RequiredRig(make_fleet()) as rig, make_session(rig, make_fleet()) as session:
        with pytest.raises(InputError, match="11 is not between"):
            WheelCalibrator(session, 0, lambda _: 11).measure_tracks(1.0)
        rig.robots[0].set_ranges([0.05])
        with pytest.raises(InputError, match="close ahead"):
            WheelCalibrator(session, 0, lambda _: 0.1).measure_tracks(1.0)


def test_gas_calibration_uses_a_known_concentration_and_rejects_drift():
    with (
        RequiredRig(make_fleet(robot=TRUE_CALIBRATION)) as rig,
        make_session(rig, make_fleet()) as session,
    ):
        rig.robots[0].set_gas(100, 100)
        update = measure_gas_baselines(session, [0], 2, 100, print)[0]
        assert update["r0_ohm"] == pytest.approx(TRUE_CALIBRATION["r0_ohm"], rel=0.005)

        def advance_with_decaying_gas(_):
            rig.advance(0.01)
            rig.robots[0].set_gas(100 / rig.now, 100)

        session.sleep = advance_with_decaying_gas
        with pytest.raises(InputError, match="left gas sensor: drifted"):
            measure_gas_baselines(session, [0], 2, 0, print)


def test_diagnostics_name_each_fault():
    with RequiredRig(make_fleet(3)) as rig, make_session(rig, make_fleet(3)) as session:
        rig.robots[1].set_input("frozen", part=RIGHT)
        rig.robots[1].set_battery(6)
        rig.robots[2].set_input("eeprom", WIRE.NO_ID, BOARD.EEPROM_ID)
        report = "\n".join(
            f"{level} {subject} {text}" for level, subject, text in diagnose_fleet(session)
        )
        assert rig.robots[0].travel == (0, 0)
    for line in (
        "0 robot_0 firmware 2/1/1",
        "0 robot_0 answered 100%",
        "1 robot_1 firmware 2/1/none",
        "2 robot_1 the right track's controller does not answer",
        "1 robot_1 the battery is under",
        "2 robot_2 no answer",
        "a robot here has no id",
    ):
        assert line in report


def test_the_commands_on_a_live_port(tmp_path):
    path = write_fleet_file(tmp_path)
    with RequiredRig(make_fleet(robot=TRUE_CALIBRATION)) as rig:
        process = run_command_on_rig(rig, "calibrate", "gas", path, "--seconds", 3)
        assert process.returncode == 0, process.stderr
        report = run_command_on_rig(rig, "doctor", path).stdout
    assert load_fleet(path).robots[0].r0_ohm == pytest.approx(TRUE_CALIBRATION["r0_ohm"], rel=0.01)
    assert "calibrate wheels" in report and "calibrate gas" not in report


def test_a_missing_port_is_explained(tmp_path):
    path = write_fleet_file(tmp_path, ports=[{"device": str(tmp_path / "radio")}])
    assert "radio: No such file" in get_error_message("calibrate", "wheels", path)
    process = run_command("doctor", path)
    assert process.returncode == 1 and "plug it in" in process.stdout
