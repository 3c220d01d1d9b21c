import math

import numpy as np
import pytest
from floors import go_to_goal, make_rectangles, measure_waypoint_success, reaches_goals
from helpers import make_regions_at, make_room

from plumeswarm import Episode, load_scenario, run
from plumeswarm.scenario.kernel_parameters import make_distance_map
from plumeswarm.strategies import in_sight, reachable, route_length

CUP = make_rectangles((6, 6.1, 3, 7), (3, 6, 3, 3.1), (3, 6, 6.9, 7))
BOX = CUP + make_rectangles((3, 3.1, 3, 7))


@pytest.mark.parametrize(
    "overrides",
    [
        {},
        {"robots.drive": "omni"},
        {"robots.radius": 0.4, "robots.max_speed": 0.6, "robots.max_acceleration": 0.5},
        {"sensors.sonar.angles_deg": [-45, 0, 45], "task.dt": 0.2},
    ],
)
def test_random_waypoints_in_the_office_are_reached(overrides):
    alone = {"robots.count": 1, "robots.start": [], "sources": [], "sensors.position_noise": 0}
    scenario = load_scenario("office", alone | {"task.time_limit": 200} | overrides)
    assert measure_waypoint_success(scenario, range(1000, 1040), scenario.robots.radius / 2) == 1


@pytest.mark.parametrize("by_heading", [False, True])
def test_a_robot_gets_out_of_a_dead_end_without_touching_it(by_heading):
    episode = Episode(
        make_room(arena__rectangles=CUP, robots__start=make_regions_at((5, 5))), go_to_goal
    )
    assert reaches_goals(episode, (9, 5), by_heading)
    assert episode.result.collisions == 0
    assert episode.result.distance < 16


@pytest.mark.parametrize("walls", [[], make_rectangles((1, 2, 8, 9))])
@pytest.mark.parametrize("standoff", [0, 0.1, 0.5])
def test_a_robot_slides_along_a_wall_into_the_corner_at_its_standoff(walls, standoff):
    robots = {"count": 1, "radius": 0.15, "max_speed": 0.1, "start": make_regions_at((8, 1))}
    scenario = make_room(arena__rectangles=walls, robots=robots, robots__standoff=standoff)
    episode, distances = Episode(scenario, go_to_goal), []
    episode.controllers.memories.view(float)[:] = 1000, 500, True
    episode.run(lambda episode: distances.append(10 - 0.15 - episode.poses[0, :2]))
    assert all(standoff - 1e-3 < minimum < standoff + 0.1 for minimum in np.min(distances, axis=0))
    assert episode.result.collisions == 0


def test_a_goal_in_a_sealed_room_is_approached_from_outside():
    episode = Episode(
        make_room(arena__rectangles=BOX, robots__start=make_regions_at((1, 5))), go_to_goal
    )
    assert reaches_goals(episode, (5.8, 5), within=1.0)
    assert episode.result.collisions == 0


@pytest.mark.parametrize("seed", range(5))
def test_two_robots_get_past_each_other_at_a_door_for_one(seed):
    walls = make_rectangles((4.8, 5.2, 0, 4.75), (4.8, 5.2, 5.25, 10))
    scenario = make_room(
        arena__rectangles=walls, robots={"count": 2, "start": make_regions_at((3, 5), (7, 5))}
    )
    episode = Episode(scenario, go_to_goal, seed)
    assert reaches_goals(episode, episode.poses[::-1, :2].copy())


def test_floor_queries():
    cup, box, plain = (
        make_distance_map(make_room(arena__rectangles=walls)) for walls in (CUP, BOX, [])
    )
    trip = 5.0, 5.0, 8.0, 5.0
    shortest = math.hypot(2, 1.9) + 3.2 + math.hypot(1.9, 2)
    assert shortest < route_length(cup, *trip) < 1.4 * shortest
    assert (route_length(box, *trip), route_length(plain, *trip)) == (math.inf, 3)
    assert [reachable(floor, *trip) for floor in (cup, box, plain)] == [True, False, True]
    assert [in_sight(cup, 5.0, 5.0, x, 5.0) for x in (1.0, 6.05, 8.0)] == [True, False, False]


def test_wandering_finds_every_room_of_the_office():
    episode, positions = Episode(load_scenario("office", {"sources": []}), "random-walk", 1000), []
    episode.run(lambda episode: positions.append(episode.poses[:, :2]))
    x, y = np.concatenate(positions).T
    assert np.histogram2d(x, y, [[0, 6, 12, 16], [0, 4, 6, 10]])[0].min() > 50


def test_the_office_can_be_solved():
    assert sum(run("office", "surge-cast", seed).success for seed in range(1000, 1005)) >= 3
