"""The `tree` strategy: its notation, its actions, and pruning."""

import math

import numpy as np
import pytest
from helpers import make_regions_at, make_room

from plumeswarm import Episode, InputError, load_strategy
from plumeswarm.evolution.export import save_tree
from plumeswarm.evolution.operators import make_offspring
from plumeswarm.evolution.pruning import prune_trees
from plumeswarm.strategies.trees.serialization import read_tree, write_tree

TREE = load_strategy("tree")


def make_branch(test, then, otherwise):
    return {"if": test, "then": then, "else": otherwise}


def path_of(tree, steps, **overrides):
    """Poses of an omni robot that starts mid-room and goes an eighth of a radius a step."""
    robots = {"drive": "omni", "max_speed": 0.25, "start": make_regions_at((5, 5))}
    scenario = make_room(**{"robots": robots, "task__radius": 1.0} | overrides)
    episode, poses = Episode(scenario, TREE.configured({"tree": tree})), []
    for _ in range(steps + 1):
        poses.append(episode.poses[0])
        episode.step()
    return np.array(poses)


def test_a_sequence_runs_its_actions_in_turn_and_starts_again():
    tree = [["upwind 0.49", "stop"], make_branch("odour", "stop", ["downwind 0.24", "stop"])]
    moves = np.diff(path_of(tree, 16)[:, 0]) / 0.125
    assert moves == pytest.approx([-1, -1, -1, -1, 0, 1, 1, 0] * 2, abs=1e-4)


def test_rotate_turns_on_the_spot_by_its_angle():
    poses = path_of(["rotate -100", *["stop"] * 9], 10)
    assert np.unwrap(poses[:, 2])[-1] - poses[0, 2] == pytest.approx(math.radians(-100), abs=0.01)
    assert np.ptp(poses[:, :2]) == 0


def test_crosswind_turns_back_at_the_walls():
    x, y, _ = path_of("crosswind 20", 200).T
    assert np.ptp(x) < 0.01
    assert y.min() < 1 and y.max() > 9


def test_a_spiral_widens_by_two_radii_a_turn():
    poses = path_of("spiral 0.3", 330, task__radius=0.25)
    turns = (np.unwrap(poses[:, 2]) - poses[0, 2]) / math.tau
    radii = 0.125 / (math.tau * np.diff(turns))
    assert np.interp(4, turns[1:], radii) - np.interp(3, turns[1:], radii) == pytest.approx(
        0.5, 0.02
    )


def test_the_tests_of_odour_and_the_way_back_to_the_last_hit():
    """The robot leaves a thin, steady plume across the wind, and goes back once it is lost."""
    plume = {"spread": 0, "growth": 0, "filament_radius": 0.05, "release_rate": 20}
    world = {"sources": make_regions_at((1, 5)), "plume": plume}
    back = ["to-last-hit 9", *["stop"] * 30]
    gap = abs(path_of(make_branch("lost-for 4", back, "crosswind 0.1"), 30, **world)[:, 1] - 5)
    assert (gap.max(), gap[-1]) == pytest.approx((1.25, 0.125), abs=0.13)
    gap = abs(
        path_of(make_branch("odour-within 2", "crosswind 0.1", "stop"), 30, **world)[:, 1] - 5
    )
    assert gap[-1] == pytest.approx(0.125 * 6)  # two steps in odour, and four more
    assert (
        np.ptp(path_of(make_branch("lost-for 1", "upwind 1", "stop"), 9)[:, 0]) == 0
    )  # never found


def test_every_tree_survives_its_file(tmp_path):
    trees = make_offspring(
        np.zeros((0, 127), np.int32), np.zeros((20, 2), int), np.random.default_rng(0)
    )
    deepest = "rotate -0.125"
    for _ in range(63):
        deepest = [deepest, "stop"]
    for number, tree in enumerate([*trees, read_tree(deepest), read_tree("stop")]):
        save_tree(tmp_path / f"{number}.yaml", tree)
        loaded = load_strategy(tmp_path / f"{number}.yaml")
        assert loaded.params.pack()["tokens"][0].tolist() == tree.tolist()


def test_a_file_may_have_a_bom_crlf_and_capitals(tmp_path):
    text = "Name: Tree\r\nTREE:\r\n  If: Odour\r\n  Then: UPWIND  1\r\n  Else: Stop\r\n"
    (tmp_path / "t.yaml").write_bytes(text.encode("utf-8-sig"))
    tokens = load_strategy(tmp_path / "t.yaml").params.pack()["tokens"][0]
    assert write_tree(tokens) == make_branch("odour", "upwind 1", "stop")


@pytest.mark.parametrize(
    ("tree", "cause"),
    [
        ("[stop, upwnd 1]", "at 1: unknown action 'upwnd'; did you mean 'upwind'"),
        ("__import__('os')", "unknown action"),
        ("upwind", "takes one number, in task radii"),
        ("upwind -1", "from 0 to"),
        ("upwind nan", "takes one number"),
        ("stop 3", "takes no number"),
        ("{if: odour, then: stop}", "keys if, then and else; got if, then"),
        ("{if: stop, then: stop, else: stop}", "at if: unknown odour test"),
        ("{if: odour, then: stop, else: [stop, 7]}", "at else.1: expected an action"),
        ("[]", "at least two items"),
        ("null", "expected an action"),
        (str(["stop"] * 65), "limit of 127 nodes"),
    ],
)
def test_a_malformed_tree_is_refused(tmp_path, tree, cause):
    (tmp_path / "bad.yaml").write_text(f"name: tree\ntree: {tree}\n")
    with pytest.raises(InputError, match=f"bad.yaml: tree: .*{cause}"):
        load_strategy(tmp_path / "bad.yaml")


A, B, C = "upwind 1", "spiral 1", "stop"


@pytest.mark.parametrize(
    ("tree", "pruned"),
    [
        (make_branch("odour", make_branch("lost-for 5", A, B), C), make_branch("odour", B, C)),
        (
            make_branch("odour-within 9", A, make_branch("odour-within 3", B, C)),
            make_branch("odour-within 9", A, C),
        ),
        (
            make_branch("lost-for 5", [make_branch("odour", A, B), C], C),
            make_branch("lost-for 5", [B, C], C),
        ),
        (make_branch("odour", [A, make_branch("lost-for 2", B, B)], [A, B]), [A, B]),
        (
            make_branch("odour-within 9", A, make_branch("lost-for 3", B, C)),
            None,
        ),  # C: never sensed
        (make_branch("odour", [A, make_branch("odour", B, C)], C), None),  # A takes time
    ],
)
def test_pruning(tree, pruned):
    assert write_tree(prune_trees(read_tree(tree)[None])[0]) == (pruned or tree)
