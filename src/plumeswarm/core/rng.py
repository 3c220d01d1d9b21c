"""SplitMix64 random streams. The state is the `rng` field of the record that owns the stream."""

from enum import IntEnum
from statistics import NormalDist

import numpy as np

from plumeswarm.jit.decorators import Record, inline_kernel


class Stream(IntEnum):
    """Consumers of random numbers. Drawing more for one never shifts another's sequence."""

    WIND = 0
    PLUME = 1
    SOURCES = 2
    STARTS = 3
    RADIO = 4
    SENSORS = 5
    STRATEGY = 6


_QUANTILES = np.array([NormalDist().inv_cdf((i + 0.5) / 4096) for i in range(4096)])
_NORMALS = (_QUANTILES / _QUANTILES.std()).astype(np.float32)


@inline_kernel
def mix_bits(bits: np.uint64) -> np.uint64:
    """Return SplitMix64's finaliser of `bits`: every input bit affects every output bit."""
    bits = (bits ^ (bits >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    bits = (bits ^ (bits >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return bits ^ (bits >> np.uint64(31))


@inline_kernel
def make_stream(seed: int, stream: int, index: int) -> np.uint64:
    """Return the initial state for a `seed`, a `Stream` and an `index` within that stream."""
    return mix_bits(mix_bits(mix_bits(np.uint64(seed + 1)) + np.uint64(stream)) + np.uint64(index))


@inline_kernel
def draw_bits(owner: Record) -> np.uint64:
    """Return the next 64 bits of `owner`'s stream."""
    owner.rng += np.uint64(0x9E3779B97F4A7C15)
    return mix_bits(owner.rng)


@inline_kernel
def uniform(owner: Record, low: float, high: float) -> float:
    """Return a uniform sample in [low, high) from `owner`'s stream."""
    return low + (high - low) * (np.int64(draw_bits(owner) >> np.uint64(11)) * 2.0**-53)


@inline_kernel
def get_normal(bits: np.uint64, shift: np.uint64) -> float:
    """Return the standard normal quantile that 12 of `bits`, from bit `shift` up, select.

    The table has 4,096 quantiles, so the result is within 3.7 SD.
    """
    return _NORMALS[(bits >> shift) & np.uint64(4095)]


@inline_kernel
def draw_normal_pair(owner: Record) -> tuple[float, float]:
    """Return two independent standard normal samples from `owner`'s stream."""
    bits = draw_bits(owner)
    return get_normal(bits, np.uint64(52)), get_normal(bits, np.uint64(0))


@inline_kernel
def normal(owner: Record) -> float:
    """Return a standard normal sample from `owner`'s stream."""
    return draw_normal_pair(owner)[0]
