import pytest
from helpers import apply_command, make_regions_at, make_room

from plumeswarm import Episode, Result, run
from plumeswarm.world.world import World


def run_declarations(*points, sources=((2, 2), (8, 8))):
    """Return a finished world in which one robot declared one of `points` on each step."""
    task = {"rule": "declare", "radius": 1, "dt": 1, "time_limit": 300}
    world = World(
        make_room(
            sources=make_regions_at(*sources), task=task, robots__start=make_regions_at((2, 2))
        )
    )
    for x, y in points:
        apply_command(world, declared=True, declared_x=x, declared_y=y)
        assert not world.readings[0].found
    while not world.done:
        apply_command(world, declared=False)
    return world


def test_proximity_ends_at_the_last_find_and_notifies_the_robot():
    task = {"radius": 0.55, "close_found": True}
    world = World(
        make_room(
            sources=make_regions_at((2, 5), (4, 5)),
            robots__start=make_regions_at((1, 5)),
            task=task,
        )
    )
    world.state.poses["heading"] = 0
    apply_command(world, 5, forward=0.2)
    reading = world.readings[0]
    assert (reading.found, reading.found_x, world.done) == (True, 2, False)
    assert world.atmosphere.get_sources()["closed"].tolist() == [True, False]
    while not world.done:
        apply_command(world, forward=0.2)
    result = world.scorer.score
    assert (result.success, result.time, result.distance) == (True, 12.5, pytest.approx(2.5))
    assert world.scorer.score.bound == pytest.approx((3 - 0.55) / 0.2)


def test_declare_continues_for_two_minutes_after_the_last_find():
    world = run_declarations((2.5, 2.5), (8, 7.1))
    assert (world.scorer.score.success, world.scorer.score.time, world.time) == (True, 2, 122)


@pytest.mark.parametrize(
    ("extra", "false_count", "success"),
    [
        ([(2, 2.9)], 0, True),
        ([(5, 5), (5, 5.9)], 1, True),
        ([(5, 5), (5, 6.1)], 2, False),
    ],
)
def test_repeats_are_ignored_and_one_false_declaration_is_allowed(extra, false_count, success):
    result = run_declarations((2, 2), (8, 8), *extra).scorer.score
    assert (result.found, result.false_declarations, result.success) == (2, false_count, success)


def test_proximity_does_not_count_under_the_declare_rule():
    result = run_declarations((8, 8)).scorer.score
    assert (result.success, result.found, result.time) == (False, 1, 300)


def test_with_no_source_any_declaration_fails():
    world = run_declarations(sources=())
    assert (world.scorer.score.success, world.time) == (True, 300)
    assert not run_declarations((5, 5), sources=()).scorer.score.success


def test_result_lists_declarations_and_their_mean_error():
    result = Result.from_scorer(run_declarations((2.3, 2.4), (5, 5), (5, 5), (8, 7.1)).scorer)
    assert result.localisation_error == pytest.approx((0.5 + 0.9) / 2)
    assert result.as_dict()["declarations"] == [
        {"time": 1, "robot": 0, "x": 2.3, "y": 2.4, "source": 0},
        {"time": 2, "robot": 0, "x": 5, "y": 5, "source": None},
        {"time": 4, "robot": 0, "x": 8, "y": 7.1, "source": 1},
    ]
    assert Result.from_scorer(run_declarations((5, 5)).scorer).localisation_error is None


def test_batch_gives_each_seeds_declarations():
    scores, declarations = Episode("yard", "surge-cast").run_seeds_with_declarations([7, 8])
    result = run("yard", "surge-cast", 8)
    assert Result.from_score(scores[1], declarations[declarations["seed"] == 8]) == result
    assert len(result.declarations) == result.found + result.false_declarations > 0
    assert run("lab").localisation_error is None
