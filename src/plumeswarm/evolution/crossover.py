"""GSynGP's geometric crossover: a child lies on a shortest path of edits between its parents."""

import enum
from typing import NamedTuple

import numpy as np

from plumeswarm.core.rng import uniform
from plumeswarm.jit.decorators import Array, Record, inline_kernel, kernel
from plumeswarm.strategies.trees import tokens as t


class Owner(enum.IntEnum):
    """The tree that a column of an alignment belongs to."""

    BOTH = 0
    A = 1
    B = 2


_EDITS = np.array(
    [
        [[Owner.A, True], [Owner.A, False]],  # delete a function and a terminal
        [[Owner.B, True], [Owner.B, False]],  # insert a function and a terminal
        [[Owner.A, False], [Owner.B, False]],  # replace a terminal
        [[Owner.A, True], [Owner.B, True]],  # replace a function
    ]
)
"""Each edit adds or removes two columns, given by their owner and whether they are functions."""


class Alignment(NamedTuple):
    """A workspace for aligning two trees: one column per token, with matched tokens merged."""

    common: Array  # [i, j]: the longest common subsequence of a[i:] and b[j:]
    tokens: Array
    owners: Array
    order: Array  # of the columns, shuffled
    edits: Array  # rows of _EDITS, shuffled


def make_alignment() -> Alignment:
    """Return a workspace for trees of up to `MAX_NODES` nodes."""
    tokens, owners, order = np.zeros((3, 2 * t.MAX_NODES), np.int32)
    common = np.zeros((t.MAX_NODES + 1, t.MAX_NODES + 1), np.uint8)
    return Alignment(common, tokens, owners, order, np.zeros(len(_EDITS), np.int32))


@inline_kernel
def draw_index(stream: Record, count: int) -> int:
    """Return a uniformly random integer from 0 to `count` - 1."""
    return int(uniform(stream, 0.0, count))


@inline_kernel
def make_bounded_token(symbol: int, value: float) -> int:
    """Return the token of `symbol` with `value` clamped to its range and rounded to 0.01."""
    clamped = min(max(value, t.RANGES[symbol, 0]), t.RANGES[symbol, 1])
    return t.encode_token(symbol, round(clamped * 100) / 100)


@inline_kernel
def have_same_parameter(first: int, second: int) -> bool:
    """Return whether two symbols take a parameter of the same unit."""
    return t.RANGES[first, 1] == t.RANGES[second, 1]


@inline_kernel
def _shuffle_indices(stream: Record, order: Array, count: int) -> None:
    for index in range(count):
        second = draw_index(stream, index + 1)
        order[index] = order[second]
        order[second] = index


@kernel
def compute_edit_distance(a: Array, b: Array, workspace: Alignment) -> int:
    """Return the number of edits between the trees `a` and `b`: (|a| + |b| - 2 LCS) / 2."""
    size_a, size_b, common = t.find_subtree_end(a, 0), t.find_subtree_end(b, 0), workspace.common
    for j in range(size_b + 1):
        common[size_a, j] = 0
    for i in range(size_a - 1, -1, -1):
        common[i, size_b] = longest = 0
        for j in range(size_b - 1, -1, -1):
            longest = max(longest, common[i + 1, j], common[i + 1, j + 1] + (a[i] == b[j]))
            common[i, j] = longest
    return (size_a + size_b) // 2 - int(common[0, 0])


@inline_kernel
def _align_trees(a: Array, b: Array, workspace: Alignment, stream: Record) -> int:
    """Align `a` and `b` along a longest common subsequence; return the column count."""
    compute_edit_distance(a, b, workspace)
    size_a, size_b, common = t.find_subtree_end(a, 0), t.find_subtree_end(b, 0), workspace.common
    i = j = column_count = 0
    while i < size_a or j < size_b:
        if i == size_a or j == size_b:
            owner = Owner.B if i == size_a else Owner.A
        elif a[i] == b[j]:
            owner = Owner.BOTH
        elif common[i + 1, j] == common[i, j + 1]:
            owner = Owner.A if draw_index(stream, 2) else Owner.B
        else:
            owner = Owner.A if common[i + 1, j] > common[i, j + 1] else Owner.B
        workspace.tokens[column_count] = b[j] if owner == Owner.B else a[i]
        workspace.owners[column_count] = owner.value
        i, j, column_count = i + (owner != Owner.B), j + (owner != Owner.A), column_count + 1
    return column_count


@inline_kernel
def _is_retained(workspace: Alignment, column: int, first: int, second: int) -> bool:
    """Return whether `column` is in tree A after the edit of the columns `first` and `second`."""
    return (workspace.owners[column] != Owner.B) != (column == first or column == second)  # noqa: SIM109


@inline_kernel
def _is_valid_edit(workspace: Alignment, column_count: int, first: int, second: int) -> bool:
    open_slots, size = 1, 0
    for column in range(column_count):
        if _is_retained(workspace, column, first, second):
            if open_slots == 0:
                return False
            open_slots += 1 if t.is_function(workspace.tokens[column]) else -1
            size += 1
    return size <= t.MAX_NODES


@inline_kernel
def _matches_edit(workspace: Alignment, column: int, expected: Array) -> bool:
    return (
        workspace.owners[column] == expected[0]
        and t.is_function(workspace.tokens[column]) == expected[1]
    )


@inline_kernel
def _apply_edit(a: Array, workspace: Alignment, column_count: int, first: int, second: int) -> None:
    old, new = workspace.tokens[first], workspace.tokens[second]
    is_replacement = workspace.owners[first] != workspace.owners[second]
    if is_replacement and have_same_parameter(t.get_symbol(old), t.get_symbol(new)):
        mean = 0.5 * (t.get_value(old) + t.get_value(new))
        workspace.tokens[second] = make_bounded_token(t.get_symbol(new), mean)
    a.fill(0)
    size = 0
    for column in range(column_count):
        if _is_retained(workspace, column, first, second):
            a[size], size = workspace.tokens[column], size + 1


@kernel
def step_towards(a: Array, b: Array, workspace: Alignment, stream: Record) -> None:
    """Apply to `a` one random edit towards `b` that leaves a valid tree."""
    column_count = _align_trees(a, b, workspace, stream)
    _shuffle_indices(stream, workspace.order, column_count)
    _shuffle_indices(stream, workspace.edits, workspace.edits.size)
    for edit in workspace.edits:
        for first in workspace.order[:column_count]:
            if _matches_edit(workspace, first, _EDITS[edit, 0]):
                for second in workspace.order[:column_count]:
                    is_match = _matches_edit(workspace, second, _EDITS[edit, 1])
                    if is_match and _is_valid_edit(workspace, column_count, first, second):
                        _apply_edit(a, workspace, column_count, first, second)
                        return


@kernel
def cross_trees(a: Array, b: Array, workspace: Alignment, stream: Record) -> None:
    """Move `a` towards `b` by a random number of edits, from 1 to half of their distance."""
    for _ in range(1 + draw_index(stream, compute_edit_distance(a, b, workspace) // 2)):
        step_towards(a, b, workspace, stream)
