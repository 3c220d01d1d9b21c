import numpy as np
import pytest
from helpers import make_regions_at, make_room

from plumeswarm import Episode, InputError, Plume, load_scenario
from plumeswarm.world.world import World


def make_two_rooms(door_width, **overrides):
    walls = [
        {"x": [4, 4.1], "y": [0, 2 - door_width / 2]},
        {"x": [4, 4.1], "y": [2 + door_width / 2, 4]},
    ]
    defaults = {"sources": make_regions_at((1, 2)), "robots__start": make_regions_at((7, 2))}
    return make_room(arena={"size": [8, 4], "rectangles": walls}, **defaults | overrides)


def draw_sources(scenario, seed_count):
    world = World(scenario, simulate_gas=False)
    sources = world.atmosphere.get_sources()
    return np.array([(world.reset(s), sources[0].item()[:2])[1] for s in range(seed_count)])


def is_found_from(scenario, x, y):
    world = World(scenario, simulate_gas=False)
    world.reset(0, [(x, y, 0)])
    return bool(world.scorer.score.found)


@pytest.mark.parametrize(("door_width", "cause"), [(0.25, "too narrow"), (0, "enclosed by walls")])
def test_source_behind_an_impassable_door_is_refused(door_width, cause):
    message = rf"sources.0: no robot of radius 0.15 m can get .* within 0.5 m .*{cause}"
    with pytest.raises(InputError, match=message):
        Episode(make_two_rooms(door_width))


@pytest.mark.parametrize(
    "scenario",
    [
        make_two_rooms(0.4),
        make_two_rooms(0.25, task__rule="declare"),
        make_two_rooms(0.25, sources=make_regions_at((3.95, 2))),
        make_two_rooms(0.25, robots={"count": 2, "start": make_regions_at((7, 2), (2, 1))}),
    ],
)
def test_findable_source_is_accepted(scenario):
    assert not World(scenario, simulate_gas=False).done


@pytest.mark.parametrize("arena", [{}, {"arena.circles": [{"x": 3, "y": 3, "radius": 0.2}]}])
def test_source_inside_the_standoff_is_refused(arena):
    overrides = {"sources.0.x": 0, "robots.standoff": 0.12} | arena
    with pytest.raises(InputError, match=r"robots.standoff keeps its centre 0.27 m from walls"):
        Episode(load_scenario("lab", overrides))


def test_source_that_the_standoff_barely_allows_is_found():
    scenario = load_scenario("lab", {"sources.0.x": 0, "robots.standoff": 0.08})
    assert Episode(scenario).run_seeds(range(1000, 1030))["success"].all()


def test_random_sources_are_drawn_only_in_the_robots_room():
    scenario = make_two_rooms(0.25, sources=[{"x": [0, 6], "y": [0, 4]}])
    x, y = draw_sources(scenario, 300).T
    assert ((x > 4.1) | (np.hypot(x - 4.2, y - 2) < 0.6)).all()
    assert (x.max() > 5.9, y.min() < 0.1, y.max() > 3.9) == (True, True, True)


def test_random_sources_are_drawn_only_within_reach_of_the_standoff():
    scenario = make_room(sources=[{"x": [0, 1], "y": [0, 1]}], robots__standoff=0.85)
    distances = np.hypot(*(draw_sources(scenario, 200) - 1).T)
    assert 0.45 < distances.max() < 0.5


def test_plume_needs_no_reachable_source():
    assert Plume(make_room(sources=make_regions_at((0, 5)), robots__standoff=2)).gas((5, 5)) > 0


def test_source_is_not_found_through_a_wall():
    scenario = make_two_rooms(1, sources=make_regions_at((3.9, 0.5)))
    assert (is_found_from(scenario, 4.3, 0.5), is_found_from(scenario, 3.5, 0.5)) == (False, True)


@pytest.mark.parametrize("height", [{}, {"z": [0, 0.7]}])
def test_source_on_a_table_stays_there_and_is_found(height):
    table = {"x": [1, 2], "y": [1.5, 2.5]} | height
    scenario = make_room(arena__rectangles=[table], sources=make_regions_at((1.85, 2)))
    assert draw_sources(scenario, 1).tolist() == [[1.85, 2]]
    assert [is_found_from(scenario, 2.2, y) for y in (1.8, 2, 2.2, 2.5)] == [True] * 3 + [False]


def test_source_on_a_table_is_not_found_through_the_wall_behind_it():
    shapes = [{"x": [2, 2.1], "y": [0, 8]}, {"x": [2.1, 2.45], "y": [1, 3], "z": [0, 0.7]}]
    scenario = make_room(arena__rectangles=shapes, sources=[{"x": 2.2, "y": 2, "z": 0.8}])
    assert (is_found_from(scenario, 1.84, 2), is_found_from(scenario, 2.62, 2)) == (False, True)


def test_source_in_the_middle_of_a_large_table_is_refused():
    table = {"x": [1, 3], "y": [1, 3], "z": [0, 0.7]}
    with pytest.raises(InputError, match="too far inside an obstacle"):
        Episode(make_room(arena__rectangles=[table], sources=make_regions_at((2, 2))))
