"""A tree in compiled form: binary, in prefix order, with one integer token for each node."""

from typing import NamedTuple

import numpy as np

from plumeswarm.jit.decorators import Array, inline_kernel

MAX_NODES = 127

IF_ODOUR, IF_WITHIN, IF_LOST, SEQUENCE = range(1, 5)
"""Functions, which have two children. A token of 0 is padding after a tree's end."""
UPWIND, CROSSWIND, DOWNWIND, RANDOM, LAST_HIT, ROTATE, STOP, SPIRAL, WANDER = range(5, 14)
"""Terminals: the actions."""

VALUE_SCALE = 1000
"""A token holds its symbol in the low four bits, and its parameter in thousandths above them."""


class Quantity(NamedTuple):
    """A parameter's unit, and the range from which evolution draws it."""

    unit: str
    low: float
    high: float


RADII = Quantity("task radii", 0.1, 5.0)
SECONDS = Quantity("seconds", 1.0, 60.0)
DEGREES = Quantity("degrees", -180.0, 180.0)

SYMBOLS: dict[int, tuple[str, Quantity | None]] = {
    IF_ODOUR: ("odour", None),
    IF_WITHIN: ("odour-within", SECONDS),
    IF_LOST: ("lost-for", SECONDS),
    SEQUENCE: ("sequence", None),
    UPWIND: ("upwind", RADII),
    CROSSWIND: ("crosswind", RADII),
    DOWNWIND: ("downwind", RADII),
    RANDOM: ("random", RADII),
    LAST_HIT: ("to-last-hit", RADII),
    ROTATE: ("rotate", DEGREES),
    STOP: ("stop", None),
    SPIRAL: ("spiral", RADII),
    WANDER: ("wander", RADII),
}

RANGES = np.array(
    [(0.0, 0.0), *(quantity[1:] if quantity else (0.0, 0.0) for _, quantity in SYMBOLS.values())]
)
"""Each symbol's lowest and highest evolved parameter; both 0 if it takes none."""


@inline_kernel
def encode_token(symbol: int, value: float) -> int:
    """Return the token of a node with `symbol` and parameter `value`."""
    return round(value * VALUE_SCALE) * 16 + symbol


@inline_kernel
def get_symbol(token: int) -> int:
    """Return the function or action symbol of `token`."""
    return token & 15


@inline_kernel
def get_value(token: int) -> float:
    """Return the parameter of `token`; 0 if it has none."""
    return (token >> 4) / VALUE_SCALE


@inline_kernel
def is_function(token: int) -> bool:
    """Return whether the node `token` has children."""
    return get_symbol(token) <= SEQUENCE


@inline_kernel
def find_subtree_end(tokens: Array, node: int) -> int:
    """Return the index just past the subtree rooted at `node`."""
    pending_count = 1
    while pending_count:
        pending_count += 1 if is_function(tokens[node]) else -1
        node += 1
    return node
