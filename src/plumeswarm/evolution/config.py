"""The validated method and sizes of an evolutionary run."""

import dataclasses
import math
from collections.abc import Sequence

from plumeswarm.evolution.fitness import CONTROL_METHODS, PAPER_METHODS, Method
from plumeswarm.evolution.successive_halving import RACE
from plumeswarm.utils.errors import InputError, suggest_name

METHODS = {method.name.lower(): method for method in (RACE, *PAPER_METHODS, *CONTROL_METHODS)}

SIZE_LIMITS = {"population": (10, 2_000), "generations": (1, 100_000), "runs": (1, 10_000)}
SIZE_LIMITS["seeds"] = (1, 100_000)


def check_sizes(**sizes: int) -> None:
    """Raise InputError if one of `sizes` is outside `SIZE_LIMITS`."""
    for name, size in sizes.items():
        minimum, maximum = SIZE_LIMITS[name]
        if not minimum <= size <= maximum:
            raise InputError(f"{name}: must be from {minimum} to {maximum:,}, got {size}")


def parse_fitness(fitness: str | Sequence[float]) -> Method:
    """Return the method named `fitness`, or Eq. 1 with five weights, as a list or with commas."""
    if isinstance(fitness, str) and "," not in fitness:
        if method := METHODS.get(fitness.lower().replace("_", "")):
            return method
        hint = suggest_name(fitness.capitalize(), [method.name for method in METHODS.values()])
        raise InputError(
            f"fitness: no method '{fitness}', nor five comma-separated weights; {hint}"
        )
    try:
        weights = tuple(map(float, fitness.split(",") if isinstance(fitness, str) else fitness))
    except ValueError:
        weights = ()
    if len(weights) != 5 or min(weights) < 0 or not 0 < sum(weights) < math.inf:
        raise InputError(
            "fitness: expected five weights, such as 1,1,0.5,0,0, none negative and not all "
            f"zero; got {fitness!r:.60}"
        )
    return Method(",".join(f"{weight:.15g}" for weight in weights), weights)


@dataclasses.dataclass(frozen=True)
class RunConfig:
    """One independent run. Together with the scenario, it determines the result."""

    method: Method
    seed: int
    population: int
    generations: int

    @property
    def key(self) -> str:
        """The run's unique key in a journal."""
        return f"{self.method.name} {self.population}x{self.generations} seed {self.seed}"
