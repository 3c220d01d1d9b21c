"""The result of one episode."""

import dataclasses
import math
from collections.abc import Iterable
from typing import Any, Self

from plumeswarm.jit.decorators import Record
from plumeswarm.world.scoring import Scorer


@dataclasses.dataclass(frozen=True)
class Declaration:
    """A position that a robot declared to be a source."""

    time: float
    robot: int
    x: float
    y: float
    source: int | None
    """The index of the source that it found; None if it was false."""


@dataclasses.dataclass(frozen=True)
class Result:
    """The score of an episode."""

    success: bool
    time: float
    """Simulated time (s) of the last find; the time limit if one was missed or there is none."""
    found: int
    sources: int
    false_declarations: int
    distance: float
    """Distance (m) driven, summed over the robots."""
    collisions: int | None
    """None for a physical fleet, where they are not counted."""
    digest: str
    """A hash of every robot's path."""
    localisation_error: float | None = None
    """Mean distance (m) from each found source to its declaration; None if none was declared."""
    declarations: tuple[Declaration, ...] = ()
    """Every declaration that was scored as found or false, in order."""

    @classmethod
    def from_score(cls, score: Record, declarations: Iterable[Record] = ()) -> Self:
        """Return the result of a `SCORE` record and its episode's `DECLARATION` records."""
        values = {f.name: score[f.name].item() for f in dataclasses.fields(cls)[:-1]}
        values["digest"] = f"{values['digest']:016x}"
        if math.isnan(values["localisation_error"]):
            values["localisation_error"] = None
        values["declarations"] = tuple(
            Declaration(time, robot, x, y, source if source >= 0 else None)
            for _, time, robot, x, y, source in (row.item() for row in declarations)
        )
        return cls(**values)

    @classmethod
    def from_scorer(cls, scorer: Scorer) -> Self:
        """Return the current result of `scorer`."""
        return cls.from_score(scorer.score, scorer.declarations[: scorer.rules.declaration_count])

    def as_dict(self) -> dict[str, Any]:
        """Return the fields by name, as `--json` prints them."""
        values = dataclasses.asdict(self)
        return values | {"declarations": list(values["declarations"])}

    def __str__(self) -> str:
        collisions = "" if self.collisions is None else f", {self.collisions} collisions"
        error = self.localisation_error
        accuracy = "" if error is None else f"{error:.2f} m localisation error, "
        return (
            f"{'success' if self.success else 'failure'}: found {self.found} of {self.sources} "
            f"sources in {self.time:g} s ({self.false_declarations} false declarations, "
            f"{accuracy}{self.distance:.1f} m driven{collisions}); digest {self.digest}"
        )
