import json

import pytest
from helpers import make_regions_at, make_room

from plumeswarm import Plume
from plumeswarm.core.records import BEACON_HEADER
from plumeswarm.jit.decorators import make_record
from plumeswarm.messages import primitives
from plumeswarm.messages.robot import Pose2D, make_point_message, make_pose_message
from plumeswarm.runtime.fleet_scorer import FleetScorer

START_NS, STEP_NS = 1_700_000_000 * 10**9, 500_000_000


def send_pose(scorer, index, x, y, step=0):
    """Return the scorer's replies to a pose, by topic."""
    pose = make_pose_message(START_NS + step * STEP_NS, Pose2D(x, y, 0.0), 0, 0)
    return dict(scorer.on_pose(index, pose))


def start_scorer(is_mixed=False, **overrides):
    scorer = FleetScorer(make_room(robots__count=2, **overrides), 0, is_mixed)
    assert send_pose(scorer, 0, 5, 5) == send_pose(scorer, 1, 8, 8) == {}
    list(scorer.start_run(lambda: START_NS))
    return scorer


def test_a_beacon_is_relayed_once_with_the_stamp_of_the_receivers_pose():
    scorer = start_scorer()
    beacon = make_record(BEACON_HEADER, id=1, gas=7).base
    scorer.on_beacon(1, primitives.make_point_cloud(primitives.make_header(START_NS), beacon))
    list(scorer.advance_to(START_NS + 3 * STEP_NS))
    heard = send_pose(scorer, 0, 5, 5, step=3)["robot_0/heard"]
    assert primitives.get_stamp_ns(heard) == START_NS + 3 * STEP_NS
    assert primitives.get_cloud_points(heard)[["id", "gas"]].tolist() == [(1, 7)]
    assert send_pose(scorer, 0, 5, 5, step=4)["robot_0/heard"].width == 0


def test_a_surveyed_source_is_scored_from_arming_and_the_robot_is_notified():
    scorer = start_scorer(sources=make_regions_at((2, 5), (1, 1)))
    list(scorer.advance_to(START_NS + 9 * STEP_NS))
    send_pose(scorer, 0, 2.2, 5, step=9)
    messages = dict(scorer.advance_to(START_NS + 12 * STEP_NS))
    assert json.loads(messages["truth/events"].data)["time"] == 5
    assert primitives.get_stamp_ns(messages["robot_0/found"]) == START_NS + 10 * STEP_NS
    heard = primitives.get_cloud_points(send_pose(scorer, 0, 1, 1, step=12)["robot_0/heard"])
    assert heard[["id", "source_x"]].tolist() == [(-1, 2)]
    list(scorer.advance_to(START_NS + 99 * STEP_NS))
    assert (scorer.outcome["success"], scorer.outcome["time"]) == (True, 6.5)
    assert scorer.outcome["distance"] == pytest.approx(2.8 + (1.2**2 + 4**2) ** 0.5)
    assert send_pose(scorer, 0, 1, 1, step=99) == {}


def test_without_surveyed_sources_declarations_are_logged_and_not_counted_as_false():
    scorer = start_scorer(task__rule="declare")
    list(scorer.on_declaration(1, make_point_message(START_NS, 3.0, 4.0)))
    list(scorer.advance_to(START_NS + STEP_NS))
    assert (scorer.outcome["success"], scorer.outcome["false_declarations"]) == (None, 0)
    assert scorer.outcome["declarations"] == [{"time": 0, "robot": 1, "x": 3, "y": 4}]


def test_mixed_reality_samples_the_plume_at_the_measured_pose():
    scorer = start_scorer(is_mixed=True, sources=make_regions_at((1, 5)))
    list(scorer.advance_to(START_NS + STEP_NS))
    plume = Plume(scorer.world.scenario)
    plume.step()
    gas = primitives.get_cloud_points(send_pose(scorer, 0, 5, 5, step=1)["robot_0/gas"])
    assert gas["ppm"] == pytest.approx(plume.gas((5, 5)), rel=1e-6)
    assert gas["ppm"] > 1
