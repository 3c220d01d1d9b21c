"""The state of gas sources, and their release schedules."""

import math

import numpy as np

from plumeswarm.jit.decorators import Array, Record, inline_kernel, record
from plumeswarm.scenario import Scenario

SOURCE = record(
    x=float,
    y=float,
    z=float,
    strength=float,
    closed=np.bool_,
    has_field=np.bool_,  # a recorded field replaces its filaments
    start=float,  # s; minus infinity if it also releases during the warm-up
    stop=float,  # s
    period=float,  # s between pulses; 0 for a steady release
    pulse_width=float,  # s
    specific_gravity=float,
)


def make_sources(scenario: Scenario) -> Array:
    """Return a `SOURCE` record for each of the scenario's sources, with no position yet."""
    sources = np.zeros(len(scenario.sources), SOURCE)
    for source, config in zip(sources, scenario.sources, strict=True):
        source.strength, source.specific_gravity = config.strength, config.specific_gravity
        source.has_field = config.field is not None
        source.start = -math.inf if config.start is None else config.start
        source.stop = math.inf if config.stop is None else config.stop
        if pulse := config.pulse:
            source.period, source.pulse_width = pulse.period, pulse.period * pulse.duty
    return sources


def needs_spatial_plume(scenario: Scenario) -> bool:
    """Return whether filaments are 3D: in a gridded wind, or if a source's height matters."""
    return scenario.has_gridded_wind or any(
        source.z not in (None, scenario.sensors.height) or source.specific_gravity != 1
        for source in scenario.sources
        if not source.field
    )


@inline_kernel
def is_releasing(source: Record, time: float) -> bool:
    """Return whether `source` releases at `time` (s). A pulse begins at its `start`, or at 0."""
    if source.closed or not source.start <= time < source.stop:
        return False
    return (
        source.period == 0 or (time - max(source.start, 0.0)) % source.period < source.pulse_width
    )
