import dataclasses

import pytest
from helpers import EXAMPLE

from plumeswarm import Episode, InputError, Result, load_scenario, load_strategy, run


def test_niche_pso_finds_all_of_hall():
    assert Episode("hall", "niche-pso").run_seeds(range(1000, 1100))["success"].mean() >= 0.9


def test_single_steps_and_reused_arrays_give_the_same_result():
    episode = Episode("lab", seed=4)
    while not episode.done:
        episode.step()
    assert episode.result == run("lab", seed=4) == Result.from_score(episode.run_seeds([9, 4])[1])
    assert episode.result.digest != run("lab", seed=5).digest


def test_plain_python_gives_the_same_path_as_compiled_code():
    scenario, compiled = load_scenario("lab", {"task.time_limit": 40}), load_strategy(EXAMPLE)
    assert run(scenario, dataclasses.replace(compiled, compiled=False)) == run(scenario, compiled)


@pytest.mark.parametrize(
    ("options", "body", "message"),
    [
        ("", "peers[99].x = 1", "IndexError"),
        ("", "beacon.nich = 1", "no record has a field 'nich'; did you mean 'niche'"),
        ("", "open('notes')", "line 5: Numba cannot compile .*compiled=False"),
        ("compiled=False", "1 / 0", "line 5: ZeroDivisionError"),
        ("", "def", "SyntaxError"),
    ],
)
def test_strategy_error_gives_a_one_line_message(tmp_path, options, body, message):
    (tmp_path / "mine.py").write_text(
        f"from plumeswarm.strategies import strategy\n\n@strategy({options})\n"
        f"def mine(robot, params, memory, beacon, peers):\n    {body}\n"
    )
    with pytest.raises(InputError, match=f"mine.py: .*{message}"):
        run("lab", tmp_path / "mine.py")


def test_each_seed_of_a_building_runs_in_its_own_layout():
    scenario = load_scenario(
        "building", {"wind.speed": 0, "plume.warm_up": 5, "task.time_limit": 10}
    )
    episode = Episode(scenario, "random-walk", seed=1)
    first_arena, scores = episode.scenario.arena, episode.run_seeds([1, 2])
    assert episode.scenario.arena == scenario.resolve_layout(2).arena != first_arena
    expected = [run(scenario.resolve_layout(seed), "random-walk", seed).digest for seed in (1, 2)]
    assert [Result.from_score(score).digest for score in scores] == expected
