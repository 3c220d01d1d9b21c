"""Removal of a tree's unreachable nodes, which does not change its behaviour."""

import math

import numpy as np

from plumeswarm.jit.decorators import Array, compile_cached, kernel
from plumeswarm.strategies.trees import tokens as t


@kernel
def _drop_dead_branches(tree: Array, output: Array, stack: Array, max_age: float) -> int:
    """Copy the reachable nodes of `tree` to `output`, and return their count.

    Every test reads the age of the last hit, so the tests above a node restrict that age to
    (low, high] s, and may exclude that it is unset. An action between two tests removes the
    restriction. The age is assumed to be at most `max_age` s, or unset.
    """
    size, depth = 0, 1
    stack[0, 0], stack[0, 1], stack[0, 2], stack[0, 3] = 0, -1.0, max_age, 1
    while depth:
        depth -= 1
        node, low, high, may_be_unset = stack[depth]
        first, token = int(node) + 1, tree[int(node)]
        symbol, seconds = t.get_symbol(token), t.get_value(token)
        if not t.is_function(token):
            output[size], size = token, size + 1
            continue
        second = t.find_subtree_end(tree, first)
        recent_ages, old_ages = (low, min(high, seconds)), (max(low, seconds), high)
        if symbol == t.SEQUENCE:
            children = (second, -1.0, max_age, 1.0), (first, low, high, may_be_unset)
        elif symbol == t.IF_LOST:
            children = (second, *recent_ages, may_be_unset), (first, *old_ages, 0.0)
        else:
            children = (second, *old_ages, may_be_unset), (first, *recent_ages, 0.0)
        initial_depth = depth
        for child in children:
            if child[1] < child[2] or child[3]:
                stack[depth, 0], stack[depth, 1], stack[depth, 2], stack[depth, 3] = child
                depth += 1
        if depth - initial_depth == 2:
            output[size], size = token, size + 1
    return size


@kernel
def _drop_redundant_tests(tree: Array, size: int) -> None:
    """Replace each test that has two identical branches by that branch."""
    for node in range(size - 1, -1, -1):
        if t.get_symbol(tree[node]) < t.SEQUENCE:
            branch_size = t.find_subtree_end(tree, node + 1) - node - 1
            match_count = 0
            while (
                match_count < branch_size
                and tree[node + 1 + match_count] == tree[node + 1 + branch_size + match_count]
            ):
                match_count += 1
            if match_count == branch_size:
                for k in range(node, size):
                    tree[k] = tree[k + branch_size + 1] if k + branch_size + 1 < size else 0
                size -= branch_size + 1


@compile_cached
def prune_trees(trees: Array) -> Array:
    """Return a pruned copy of each row of `trees`."""
    pruned, stack = np.zeros(trees.shape, np.int32), np.zeros((t.MAX_NODES, 4))
    for row in range(len(trees)):
        _drop_redundant_tests(
            pruned[row], _drop_dead_branches(trees[row], pruned[row], stack, math.inf)
        )
    return pruned


@compile_cached
def simplify_without_odour(trees: Array, turning_matters: bool) -> Array:
    """Return, for each row, the simplest tree that drives the same path until the first hit.

    `turning_matters` is whether a rotation on the spot moves the gas sensors.
    """
    simplified, stack = np.zeros(trees.shape, np.int32), np.zeros((t.MAX_NODES, 4))
    for row in range(len(trees)):
        tree, is_stationary = simplified[row], True
        size = _drop_dead_branches(trees[row], tree, stack, -1.0)
        for node in range(size):
            symbol = t.get_symbol(tree[node])
            is_motionless = symbol in (t.SEQUENCE, t.STOP, t.LAST_HIT)
            is_stationary &= is_motionless or (symbol == t.ROTATE and not turning_matters)
        if is_stationary:
            tree.fill(0)
            tree[0] = t.STOP
        elif t.get_symbol(tree[0]) in (t.UPWIND, t.DOWNWIND, t.SPIRAL, t.WANDER):
            tree[0] = t.get_symbol(tree[0])  # it repeats indefinitely, so drop its length
    return simplified
