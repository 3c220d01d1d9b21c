"""A run's events, and which source each find or declaration concerns."""

import math
from typing import NamedTuple

import numpy as np

from plumeswarm.jit.decorators import Array


class Event(NamedTuple):
    """A declaration, a score change or a status change, at `time` in s."""

    time: float
    event: str
    robot: int | None = None
    x: float | None = None
    y: float | None = None
    text: str = ""


def _get_scoring_key(event: Event) -> tuple[int | None, float, float]:
    """Return what a declaration has in common with the `found` or `false` event that scores it."""
    return event.robot, round(event.x or 0.0, 3), round(event.y or 0.0, 3)


def annotate_events(
    events: list[Event], sources: Array, radius: float, rule: str
) -> tuple[list[Event], list[float | None]]:
    """Return `events` with the source or cause in their text, and each source's find time (s).

    `events` are in time order. `sources` is [source, 2], and `radius` is the task's, in m.
    """
    find_times: list[float | None] = [None] * len(sources)
    scored_keys = {_get_scoring_key(event) for event in events if event.event in ("found", "false")}
    false_positions = [(e.x or 0.0, e.y or 0.0) for e in events if e.event == "false"]
    annotated = list(events)
    for row in sorted(range(len(events)), key=lambda row: events[row].event != "found"):
        event = events[row]
        if event.x is None or event.y is None or not len(sources):
            continue
        distances = np.hypot(*(sources - (event.x, event.y)).T)
        nearest = int(distances.argmin())
        if event.event == "found":
            unfound = [index for index, time in enumerate(find_times) if time is None]
            if unfound:
                nearest = min(unfound, key=distances.__getitem__)
                find_times[nearest] = event.time
            text = f"S{nearest}" + f", {distances[nearest]:.2f} m off" * (rule == "declare")
        elif event.event == "false":
            text = f"{distances[nearest]:.2f} m from S{nearest}, the nearest source"
        elif _get_scoring_key(event) in scored_keys:
            text = f"near S{nearest}" * bool(distances[nearest] <= radius)
        elif rule != "declare":
            text = "ignored: the proximity rule scores positions"
        elif distances[nearest] <= radius and find_times[nearest] is not None:
            text = f"ignored: S{nearest} was already found"
        elif any(math.dist(position, (event.x, event.y)) <= radius for position in false_positions):
            text = "ignored: repeats a false declaration"
        else:
            text = "not scored: the run had ended, or the robot had failed"
        annotated[row] = event._replace(text=text)
    return annotated, find_times
