import math

import pytest
from helpers import make_room

from plumeswarm.runtime.safety import CommandGate, Interlock, SafetyLimits
from plumeswarm.runtime.stop_latch import StopLatch

INSIDE = (5.0, 5.0)


@pytest.fixture(autouse=True)
def latch(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path))
    return StopLatch()


def make_gate(**overrides):
    """Return an armed gate with limits of 0.5 m/s and 1 rad/s, in a 10 m square."""
    scenario = make_room(robots__max_speed=0.5, robots__max_turn_rate=1, task__dt=0.1, **overrides)
    gate = CommandGate(SafetyLimits.from_scenario(scenario, tracked=True), Interlock())
    assert gate.set_armed(True)
    return gate


@pytest.mark.parametrize(
    ("drive", "command", "expected"),
    [
        ("differential", (-3, 4, -7), (-0.5, 0, -1)),
        ("omni", (3, 4, 0.5), (0.3, 0.4, 0.5)),
        ("omni", (0.1, -0.2, 0), (0.1, -0.2, 0)),
    ],
)
def test_a_command_is_clamped_to_the_scenarios_limits(drive, command, expected):
    gate = make_gate(robots__drive=drive)
    gate.set_command(command, 100, 100)
    assert gate.get_velocity(100, INSIDE) == pytest.approx(expected)


@pytest.mark.parametrize(
    ("stamp_s", "now_s", "position", "is_passed"),
    [
        (100, 100.49, INSIDE, True),
        (100, 100.51, INSIDE, False),
        (99.7, 100.3, INSIDE, False),
        (0, 100.49, INSIDE, True),
        (100.3, 100.3, INSIDE, False),
        (100, 50, INSIDE, False),
        (100, 100, None, False),
        (100, 100, (10.01, 5), False),
        (100, 100, (math.nan, 5), False),
    ],
)
def test_only_a_fresh_command_passes_and_only_inside_the_arena(stamp_s, now_s, position, is_passed):
    gate = make_gate()
    gate.set_command((0.1, 0, 0), stamp_s, 100)
    assert gate.get_velocity(now_s, position) == ((0.1, 0, 0) if is_passed else None)


@pytest.mark.parametrize("command", [(math.nan, 0, 0), (0, math.inf, 0), (0, 0, -math.inf)])
def test_a_non_finite_command_cancels_the_previous_one(command):
    gate = make_gate(robots__drive="omni")
    gate.set_command((0.1, 0, 0), 100, 100)
    gate.set_command(command, 100, 100)
    assert (gate.get_velocity(100, INSIDE), gate.rejected_command_count) == (None, 1)


def test_a_stop_and_release_between_two_polls_still_disarm(latch):
    gate = make_gate()
    gate.set_command((0.1, 0, 0), 100, 100)
    latch.write_stop()
    latch.write_release()
    gate.interlock.poll_latch()
    assert not gate.armed and not gate.interlock.estopped
    assert gate.set_armed(True) and gate.get_velocity(100, INSIDE) is None


def test_a_release_with_no_stop_does_not_disarm(latch):
    gate = make_gate()
    latch.write_release()
    gate.interlock.poll_latch()
    assert gate.armed


@pytest.mark.parametrize("content", [b"", b"\xff\xfe", b"truncated"])
def test_a_damaged_latch_file_counts_as_latched_until_released(latch, content):
    latch.write_release()
    latch.path.write_bytes(content)
    interlock = Interlock()
    assert interlock.estopped
    interlock.set_estop(False)
    assert not interlock.estopped and not Interlock().estopped


def test_a_stop_holds_in_memory_if_the_latch_cannot_be_written(latch):
    gate = make_gate()
    latch.path.parent.symlink_to("missing")
    with pytest.raises(FileExistsError):
        gate.interlock.set_estop(True)
    assert not gate.armed and not gate.set_armed(True)


def test_a_twin_obeys_new_stops_and_cannot_release_the_hardware(latch):
    latch.write_stop()
    twin = Interlock(is_simulated=True)
    assert not twin.estopped
    latch.write_stop()
    twin.poll_latch()
    assert twin.estopped
    twin.set_estop(False)
    assert not twin.estopped and Interlock().estopped
