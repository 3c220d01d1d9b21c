"""Reads and writes the YAML notation of a tree. It is parsed as data, never executed.

An action is a word with an optional number, a sequence is a list, and a conditional is a mapping of
`if`, `then` and `else`.
"""

import math
from collections.abc import Iterator
from typing import Any

import numpy as np

from plumeswarm.jit.decorators import Array
from plumeswarm.strategies.trees import tokens as t
from plumeswarm.utils.errors import suggest_name

MAX_VALUE = 100_000
_CONDITIONS = {name: symbol for symbol, (name, _) in t.SYMBOLS.items() if symbol < t.SEQUENCE}
_ACTIONS = {name: symbol for symbol, (name, _) in t.SYMBOLS.items() if symbol > t.SEQUENCE}

# Reading and writing a file should not wait for the compiler.
_encode_token, _get_symbol, _get_value = (
    function.py_func  # type: ignore[union-attr]
    for function in (t.encode_token, t.get_symbol, t.get_value)
)


def _make_error(path: tuple[str, ...], cause: str) -> ValueError:
    return ValueError(f"at {'.'.join(path)}: {cause}" if path else cause)


def _read_phrase(phrase: Any, symbols: dict[str, int], category: str, path: tuple[str, ...]) -> int:
    """Return the token of `phrase`, whose first word must be in `symbols`."""
    if not isinstance(phrase, str) or not phrase.strip():
        raise _make_error(
            path, f"expected an {category} ({', '.join(symbols)}), got {phrase!r:.40}"
        )
    name, *numbers = phrase.lower().split()
    if name not in symbols:
        raise _make_error(
            path, f"unknown {category} {name!r:.40}; {suggest_name(name[:40], symbols)}"
        )
    quantity = t.SYMBOLS[symbols[name]][1]
    if quantity is None:
        if numbers:
            raise _make_error(path, f"'{name}' takes no number")
        return symbols[name]
    try:
        (value,) = map(float, numbers)
    except ValueError:
        value = math.nan
    minimum = -MAX_VALUE if quantity.low < 0 else 0
    if not minimum <= value <= MAX_VALUE:
        expected = f"one number, in {quantity.unit}, from {minimum:,} to {MAX_VALUE:,}"
        raise _make_error(path, f"'{name}' takes {expected}; got {phrase!r:.40}")
    return _encode_token(symbols[name], value)


def _read_node(node: Any, path: tuple[str, ...]) -> Iterator[int]:
    """Yield the tokens of `node` in prefix order. `path` locates it in error messages."""
    if isinstance(node, dict):
        if set(node) != {"if", "then", "else"}:
            keys = ", ".join(map(str, node)) or "none"
            raise _make_error(path, f"a conditional has the keys if, then and else; got {keys:.60}")
        yield _read_phrase(node["if"], _CONDITIONS, "odour test", (*path, "if"))
        yield from _read_node(node["then"], (*path, "then"))
        yield from _read_node(node["else"], (*path, "else"))
    elif isinstance(node, list) and len(node) > 1:
        for index, item in enumerate(node):
            if index < len(node) - 1:
                yield t.SEQUENCE
            yield from _read_node(item, (*path, str(index)))
    elif isinstance(node, list):
        raise _make_error(path, "a sequence needs at least two items")
    else:
        yield _read_phrase(node, _ACTIONS, "action", path)


def read_tree(data: Any) -> Array:
    """Return the zero-padded tokens of the YAML value `data`. Raise ValueError if it is invalid."""
    tokens = np.zeros(t.MAX_NODES, np.int32)
    for index, token in enumerate(_read_node(data, ())):
        if index == t.MAX_NODES:
            raise ValueError(f"has more than the limit of {t.MAX_NODES} nodes")
        tokens[index] = token
    return tokens


def _write_node(tokens: Iterator[int]) -> Any:
    """Consume one subtree from `tokens` and return its YAML value."""
    token = next(tokens)
    symbol = _get_symbol(token)
    name, quantity = t.SYMBOLS[symbol]
    phrase = f"{name} {_get_value(token):.9g}" if quantity else name
    if symbol > t.SEQUENCE:
        return phrase
    first, second = _write_node(tokens), _write_node(tokens)
    if symbol == t.SEQUENCE:
        return [first, *second] if isinstance(second, list) else [first, second]
    return {"if": phrase, "then": first, "else": second}


def write_tree(tokens: Array) -> Any:
    """Return the YAML value that `read_tree` parses to `tokens`."""
    return _write_node(iter(tokens.tolist()))


def _format_node(node: Any) -> Iterator[str]:
    if isinstance(node, dict):
        for key, child in node.items():
            yield from _format_entry(key, child)
    elif isinstance(node, list):
        for item in node:
            yield from (("  " if n else "- ") + line for n, line in enumerate(_format_node(item)))
    else:
        yield node


def _format_entry(key: str, node: Any) -> list[str]:
    if isinstance(node, str):
        return [f"{key}: {node}"]
    return [f"{key}:", *(f"  {line}" for line in _format_node(node))]


def format_tree(tokens: Array) -> str:
    """Return the YAML text of the `tree` parameter, one node per line."""
    return "".join(f"{line}\n" for line in _format_entry("tree", write_tree(tokens)))
