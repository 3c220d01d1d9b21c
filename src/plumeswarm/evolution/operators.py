"""GSynGP's initialisation, mutation and breeding. A population has one tree per array row."""

import numpy as np

from plumeswarm.core import rng
from plumeswarm.evolution.crossover import (
    Alignment,
    cross_trees,
    draw_index,
    have_same_parameter,
    make_alignment,
    make_bounded_token,
)
from plumeswarm.jit.decorators import (
    Array,
    Record,
    copy_bytes,
    inline_kernel,
    kernel,
    make_record,
    record,
)
from plumeswarm.strategies.trees import tokens as t

MAX_INITIAL_DEPTH = 5
CROSSOVER_RATE = 0.7
MUTATION_RATE = 0.3
MUTATION_SD = 0.1
"""As a fraction of a parameter's range."""
IMMIGRANT_FRACTION = 0.1
"""The fraction of a generation that is random trees; an equal one is mutants of the best."""

STREAM = record(rng=np.uint64)
FUNCTION_COUNT, TERMINAL_COUNT = t.SEQUENCE, t.WANDER - t.SEQUENCE
"""The numbers of function symbols and terminal symbols."""


@inline_kernel
def _draw_token(symbol: int, stream: Record) -> int:
    return make_bounded_token(symbol, rng.uniform(stream, t.RANGES[symbol, 0], t.RANGES[symbol, 1]))


@kernel
def generate_random_tree(tree: Array, stream: Record) -> None:
    """Fill `tree` by ramped half-and-half: depth 2 to 5, with a function at the root."""
    depth, is_full = 2 + draw_index(stream, MAX_INITIAL_DEPTH - 1), draw_index(stream, 2) == 0
    tree.fill(0)
    size, heap_index = 0, 1  # the children of node i are 2 i and 2 i + 1
    while heap_index:
        if heap_index >= 1 << (depth - 1):
            symbol = t.UPWIND + draw_index(stream, TERMINAL_COUNT)
        else:
            symbol = 1 + draw_index(
                stream, FUNCTION_COUNT if is_full or size == 0 else FUNCTION_COUNT + TERMINAL_COUNT
            )
        tree[size], size = _draw_token(symbol, stream), size + 1
        if t.is_function(symbol):
            heap_index *= 2
            continue
        while heap_index & 1:
            heap_index >>= 1
        heap_index += heap_index > 0


@kernel
def mutate_tree(tree: Array, stream: Record) -> None:
    """Change one node of `tree`: its parameter or, with equal probability, its symbol."""
    node = draw_index(stream, t.find_subtree_end(tree, 0))
    symbol, value = t.get_symbol(tree[node]), t.get_value(tree[node])
    span = t.RANGES[symbol, 1] - t.RANGES[symbol, 0]
    if span > 0 and draw_index(stream, 2):
        tree[node] = make_bounded_token(symbol, value + MUTATION_SD * span * rng.normal(stream))
        return
    first, count = (1, FUNCTION_COUNT) if t.is_function(symbol) else (t.UPWIND, TERMINAL_COUNT)
    new_symbol = first + (symbol - first + 1 + draw_index(stream, count - 1)) % count
    keeps_parameter = have_same_parameter(symbol, new_symbol)
    tree[node] = (
        make_bounded_token(new_symbol, value)
        if keeps_parameter
        else _draw_token(new_symbol, stream)
    )


@kernel
def _fill_offspring(
    parents: Array, parent_indices: Array, offspring: Array, workspace: Alignment, stream: Record
) -> None:
    immigrant_count = int(IMMIGRANT_FRACTION * len(offspring) + 0.5)
    for index in range(len(offspring)):
        child = offspring[index]
        if index < immigrant_count or len(parents) == 0:
            generate_random_tree(child, stream)
        elif index < 2 * immigrant_count:
            copy_bytes(child, parents[0])
            mutate_tree(child, stream)
        else:
            copy_bytes(child, parents[parent_indices[index, 0]])
            is_crossed = rng.uniform(stream, 0.0, 1.0) < CROSSOVER_RATE
            if is_crossed:
                cross_trees(child, parents[parent_indices[index, 1]], workspace, stream)
            if not is_crossed or rng.uniform(stream, 0.0, 1.0) < MUTATION_RATE:
                mutate_tree(child, stream)


def make_offspring(parents: Array, parent_indices: Array, generator: np.random.Generator) -> Array:
    """Return one tree per row of `parent_indices`: immigrants first, then children.

    `parents[0]` is the best tree. If `parents` is empty, all trees are random.
    """
    offspring = np.zeros((len(parent_indices), t.MAX_NODES), np.int32)
    _fill_offspring(
        parents,
        parent_indices,
        offspring,
        make_alignment(),
        make_record(STREAM, rng=generator.integers(2**63)),
    )
    return offspring
