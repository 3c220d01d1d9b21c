"""GSynGP's operators, against definitions that are written out here in plain Python."""

import functools

import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st

from plumeswarm.evolution import crossover, operators
from plumeswarm.jit.decorators import make_record
from plumeswarm.strategies.trees import tokens as t
from plumeswarm.strategies.trees.serialization import read_tree, write_tree

WORKSPACE = crossover.make_alignment()
SEEDED = settings(max_examples=200)

# Every parameter is 1, so averaging changes nothing.
TOKENS = [symbol + (16_000 if kind else 0) for symbol, (_, kind) in t.SYMBOLS.items()]
bare_trees = st.recursive(
    st.sampled_from(TOKENS[4:]).map(lambda token: [token]),
    lambda inner: st.tuples(st.sampled_from(TOKENS[:4]), inner, inner).map(
        lambda node: [node[0], *node[1], *node[2]]
    ),
    max_leaves=16,
)


def pad_tree(nodes):
    return np.array([*nodes, *[0] * (t.MAX_NODES - len(nodes))], np.int32)


def list_nodes(tree):
    return tree[tree != 0].tolist()


def make_stream(seed):
    return make_record(operators.STREAM, rng=seed)


def compute_depth(nodes):
    """Return the depth of a prefix-order tree, and assert that it is valid."""
    remaining = iter(nodes)

    def read_subtree():
        return 1 + max(read_subtree(), read_subtree()) if next(remaining) % 16 <= t.SEQUENCE else 1

    depth = read_subtree()
    assert list(remaining) == []
    return depth


def count_edits(a, b):
    @functools.cache
    def compute_lcs(i, j):
        if i == len(a) or j == len(b):
            return 0
        return (
            1 + compute_lcs(i + 1, j + 1)
            if a[i] == b[j]
            else max(compute_lcs(i + 1, j), compute_lcs(i, j + 1))
        )

    return (len(a) + len(b) - 2 * compute_lcs(0, 0)) / 2


@SEEDED
@given(bare_trees, bare_trees, st.integers(0, 2**32))
def test_each_step_stays_between_the_parents_and_d_steps_reach_b(a, b, seed):
    child, stream, d = pad_tree(a), make_stream(seed), count_edits(a, b)
    assert crossover.compute_edit_distance(child, pad_tree(b), WORKSPACE) == d
    for step in range(1, int(d) + 1):
        crossover.step_towards(child, pad_tree(b), WORKSPACE, stream)
        nodes = list_nodes(child)
        compute_depth(nodes)
        assert (count_edits(a, nodes), count_edits(nodes, b)) == (step, d - step)
    assert list_nodes(child) == b


@SEEDED
@given(bare_trees, bare_trees, st.integers(0, 2**32))
def test_a_child_is_one_to_half_the_distance_from_its_first_parent(a, b, seed):
    child, d = pad_tree(a), count_edits(a, b)
    crossover.cross_trees(child, pad_tree(b), WORKSPACE, make_stream(seed))
    moved = count_edits(a, list_nodes(child))
    assert min(1, d) <= moved <= max(1, d // 2)
    assert moved + count_edits(list_nodes(child), b) == d


def test_replacement_averages_only_parameters_of_the_same_kind():
    for other, expected in ("crosswind 2", "crosswind 1.5"), ("rotate 90", "rotate 90"):
        child = read_tree("upwind 1")
        crossover.cross_trees(child, read_tree(other), WORKSPACE, make_stream(0))
        assert write_tree(child) == expected


def test_crossover_never_passes_the_size_limit():
    a, b = read_tree(["stop"] * 64), read_tree([["upwind 1"] * 32, ["spiral 1"] * 32])
    for seed in range(20):
        child = a.copy()
        crossover.cross_trees(child, b, WORKSPACE, make_stream(seed))
        compute_depth(list_nodes(child))


def make_random_trees(count, seed=0):
    no_parents = np.zeros((0, t.MAX_NODES), np.int32)
    return operators.make_offspring(
        no_parents, np.zeros((count, 2), np.int64), np.random.default_rng(seed)
    )


def test_random_trees_are_ramped_half_and_half():
    trees = [list_nodes(tree) for tree in make_random_trees(2000)]
    assert {compute_depth(nodes) for nodes in trees} == {2, 3, 4, 5}
    assert 0.10 < np.mean([len(nodes) == 31 for nodes in trees]) < 0.15  # full, of five levels
    tokens = np.concatenate(trees)
    assert set(tokens % 16) == set(t.SYMBOLS)
    low, high = t.RANGES[tokens % 16].T
    assert np.all((low <= tokens // 16 / 1000) & (tokens // 16 / 1000 <= high))


def test_mutation_changes_one_nodes_symbol_or_its_parameter():
    parent, stream, shifts, symbols = read_tree(["rotate 0", "stop"]), make_stream(1), [], set()
    for _ in range(3000):
        child = parent.copy()
        operators.mutate_tree(child, stream)
        assert np.sum(child != parent) <= 1
        assert compute_depth(list_nodes(child)) == 2
        if child[1] != parent[1] and child[1] % 16 == t.ROTATE:
            shifts.append(child[1] // 16 / 1000)
        symbols |= set(child[child != parent] % 16)
    assert abs(len(shifts) - 500) < 70  # one node of three, half of the time
    assert abs(np.std(shifts) - 36) < 4
    assert symbols == set(t.SYMBOLS) - {t.SEQUENCE}


def test_a_generation_is_immigrants_mutants_of_the_best_and_children():
    best, other = read_tree(["stop"] * 20), read_tree(["rotate 5"] * 30)
    offspring = operators.make_offspring(
        np.array([best, other]), np.ones((100, 2), np.int64), np.random.default_rng(0)
    )
    assert all(len(list_nodes(tree)) <= 31 for tree in offspring[:10])
    assert all(np.sum(tree != best) == 1 for tree in offspring[10:20])
    changes = (offspring[20:] != other).sum(axis=1)
    assert changes.max() == 1
    assert abs(changes.mean() - (0.3 + 0.7 * 0.3)) < 0.15  # not crossed, or crossed and mutated
