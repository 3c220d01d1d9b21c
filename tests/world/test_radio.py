import numpy as np
import pytest
from helpers import apply_command, make_regions_at, make_room

from plumeswarm.core.records import BEACON_HEADER, NEVER
from plumeswarm.world.world import World


def get_receive_times(steps, failures=(), **radio):
    """Return the timestamp of robot 0's latest beacon from each sender, [step, sender]."""
    robots = {
        "count": 3,
        "start": make_regions_at((1, 5), (3, 5), (9, 5)),
        "failures": list(failures),
    }
    world = World(make_room(robots=robots, radio=radio, task={"dt": 1, "time_limit": 1e4}))
    timestamps = []
    for _ in range(steps):
        world.beacons.view(BEACON_HEADER)["time"] = world.time
        apply_command(world)
        timestamps.append(world.radio.received[0].view(BEACON_HEADER)["time"][:, 0].copy())
    return np.array(timestamps)


def test_beacon_arrives_on_the_next_step():
    assert get_receive_times(3)[:, 1].tolist() == [0, 1, 2]


def test_delay():
    assert get_receive_times(4, delay=2)[:, 1].tolist() == [NEVER, NEVER, 0, 1]


def test_range():
    assert get_receive_times(1, range=5)[0].tolist() == [0, 0, NEVER]


def test_loss_is_independent_for_each_sender():
    arrived = get_receive_times(3000, loss=0.3)[:, 1:] == np.arange(3000)[:, None]
    assert arrived.mean() == pytest.approx(0.7, abs=0.02)
    assert arrived.all(axis=1).mean() == pytest.approx(0.49, abs=0.03)


def test_failed_robot_stops_sending():
    assert get_receive_times(6, failures=[{"robot": 1, "at": 3}])[-1].tolist() == [5, 2, 5]
