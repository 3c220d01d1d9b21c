import math
from typing import NamedTuple

import numpy as np
import pytest
from helpers import make_regions_at, make_room

from plumeswarm import Episode, load_scenario
from plumeswarm.core.records import COMMAND
from plumeswarm.engine.result import Result
from plumeswarm.jit.decorators import kernel
from plumeswarm.jit.type_dispatch import dispatch_on_type
from plumeswarm.world.world import World


def test_replaying_an_episodes_commands_gives_its_result_and_readings():
    scenario = load_scenario("yard", {"task.time_limit": 200, "radio.range": 5})
    episode = Episode(scenario, "surge-cast", seed=3)
    world = World(scenario, 3, episode.strategy.beacon.itemsize)
    while not episode.done:
        assert world.observe().tolist()[0][:8] == episode.world.readings.tolist()[0][:8]
        episode.step()
        world.apply_commands(episode.controllers.robots, episode.controllers.beacons)
        world.advance()
    assert (world.done, Result.from_scorer(world.scorer)) == (True, episode.result)
    assert np.array_equal(world.radio.received, episode.world.radio.received)


def test_external_poses_are_scored_and_commands_move_nothing():
    scenario = make_room(sources=make_regions_at((2, 5)), robots__start=make_regions_at((8, 5)))
    world = World(scenario, external_motion=True, simulate_gas=False)
    world.apply_commands(np.array([(0.2, 0, 1, False, 0, 0)], COMMAND))
    world.set_poses((5, 5, 1), index=0, count_distance=True)
    world.advance()
    assert (world.poses.tolist(), world.readings[0].gas_left) == ([[5, 5, 1]], 0)
    world.set_poses([(2.4, 5, 0)])
    world.advance()
    score = world.scorer.score
    assert (world.done, score.success, score.time, score.distance) == (True, True, 1, 3)


def test_move_bodies_integrates_without_advancing_the_clock():
    world = World(make_room(), external_motion=True)
    world.reset(0, [(5, 5, math.pi / 2)])
    world.commands["forward"] = 0.2
    world.move_bodies(0.02)
    assert [*world.poses[0, :2], world.time] == pytest.approx([5, 5.004, 0])


class Square(NamedTuple):
    side: float


@kernel
def compute_square_area(square, scale):
    return scale * square.side**2


@kernel
def compute_empty_area(_, scale):
    return 0


compute_area = dispatch_on_type({Square: compute_square_area, type(None): compute_empty_area})


def test_dispatch_selects_the_kernel_by_class():
    call = kernel(lambda shape: compute_area(shape, 2))
    assert (call(Square(3.0)), call(None)) == (18, 0)
