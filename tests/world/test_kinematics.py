import math

import numpy as np
import pytest
from helpers import apply_command, make_regions_at, make_room
from hypothesis import given
from hypothesis import strategies as st
from scipy.spatial.distance import pdist

from plumeswarm.world.world import World


def make_world_facing_east(**robots):
    world = World(make_room(robots={"start": make_regions_at((5, 5)), **robots}, task__dt=0.1))
    world.state.poses["heading"] = 0
    return world


def test_differential_body_follows_an_arc_and_ignores_sideways():
    world = make_world_facing_east()
    apply_command(world, 20, forward=0.2, sideways=0.1, turn=0.5)
    arc = [5 + 0.4 * math.sin(1), 5 + 0.4 * (1 - math.cos(1)), 1]
    assert world.poses[0] == pytest.approx(arc, abs=1e-4)


def test_omni_speed_is_limited():
    world = make_world_facing_east(drive="omni")
    apply_command(world, 10, forward=30, sideways=40)
    assert world.poses[0] == pytest.approx([5.12, 5.16, 0])


def test_acceleration_limit():
    world = make_world_facing_east(max_acceleration=0.1)
    apply_command(world, 10, forward=0.2)
    assert world.poses[0, 0] - 5 == pytest.approx(0.01 * 0.1 * sum(range(11)))


def test_non_finite_command_stops_the_body():
    world = make_world_facing_east()
    apply_command(world, forward=math.nan, turn=1)
    assert world.poses[0].tolist() == [5, 5, 0]


def test_fast_body_does_not_tunnel_and_one_contact_counts_once():
    world = make_world_facing_east(count=2, start=make_regions_at((2, 5), (3, 5)), max_speed=30)
    apply_command(world, 5, forward=[30, 0])
    assert 2.5 < world.poses[0, 0] <= 2.7
    assert world.scorer.score.collisions == 1


@given(seed=st.integers(0, 999), drive=st.sampled_from(["omni", "differential"]))
def test_bodies_never_overlap_walls_or_each_other(seed, drive):
    robots = {"count": 12, "drive": drive, "max_speed": 3}
    world = World(make_room(arena__size=[2, 2], robots=robots), seed=seed)
    for forward, sideways, turn in np.random.default_rng(seed).normal(0, 2, (30, 3, 12)):
        apply_command(world, forward=forward, sideways=sideways, turn=turn)
        positions = world.poses[:, :2]
        assert pdist(positions).min() >= 0.3 - 1e-9
        assert abs(positions - 1).max() <= 0.85 + 1e-9
