"""The contents of a GADEN project, in GADEN's units, whichever layout it has."""

import os
from collections.abc import Iterable
from pathlib import Path
from typing import Annotated, NamedTuple

from pydantic import AliasChoices, ConfigDict, Field

from plumeswarm.utils.errors import InputError
from plumeswarm.utils.yaml_loader import Section

Vector = Annotated[list[float], Field(min_length=3, max_length=3)]


class GadenProjectError(InputError):
    """A path is not a GADEN project, or does not select one of its simulations."""


class GadenSection(Section):
    """A mapping in a GADEN file, with lowercase keys. Keys that we do not use are ignored."""

    model_config = ConfigDict(extra="ignore", strict=False)


class Loop(GadenSection):
    """The range of wind frames or results that repeats."""

    loop: bool = False
    first: int = Field(0, validation_alias="from")
    last: int = Field(0, validation_alias="to")


class Environment(GadenSection):
    """The geometry and the wind files."""

    models: list[str] = Field([])
    outlets_models: list[str] = Field([])
    empty_point: Vector
    cell_size: float = Field(0.1, gt=0)
    uniformwind: bool = False
    wind_prefix: str = Field(validation_alias=AliasChoices("unprocessed_wind_files", "wind_files"))


class GasSource(GadenSection):
    """A source. Only the keys that locate its centre are read."""

    sourcetype: str = "point"
    position: Vector
    lineend: Vector | None = None
    gastype: int = Field(0, ge=0, le=13)


class Simulation(GadenSection):
    """One source and its filament parameters, with the defaults of gaden_core."""

    source: GasSource
    deltatime: float = Field(0.1, gt=0)  # s
    winditerationdeltatime: float = Field(1.0, gt=0)  # s
    filamentppmcenter: float = Field(20.0, gt=0)
    filamentinitialsigma: float = Field(10.0, gt=0)  # cm
    filamentgrowthgamma: float = Field(10.0, ge=0)  # cm^2/s
    filamentnoise_std: float = Field(0.02, ge=0)  # m per 0.1 s
    numfilaments_sec: float = Field(10.0, gt=0)
    savedeltatime: float = Field(0.5, gt=0)  # s between results
    windlooping: Loop | None = None  # the wind stays at frame 0 if absent


class Project(NamedTuple):
    """The simulations that are played back together, and their environment."""

    directory: Path  # that the paths in `environment` are relative to
    environment: Environment
    simulations: list[Simulation]
    initial_iteration: int  # the result that playback starts at
    loops_playback: bool
    robot_positions: list[list[float]]  # m: x, y, z
    notes: list[str]  # settings of this layout that are not converted

    def resolve_models(self, names: Iterable[str]) -> list[str]:
        """Return the absolute paths in a list of models, without its colour directives."""
        files = (name for name in names if name.strip() and not name.startswith("!color"))
        return [os.path.abspath(self.directory / name) for name in files]


def select_only(candidates: Iterable[Path], directory: Path, noun: str) -> Path:
    """Return the only one of `candidates`. The error for none or several calls them `noun`."""
    paths = sorted(candidates)
    if not paths:
        raise GadenProjectError(f"{directory}: has no {noun}")
    if len(paths) > 1:
        names = ", ".join(str(path.relative_to(directory)) for path in paths)
        raise GadenProjectError(f"{directory}: has more than one {noun}; name one of {names}")
    return paths[0]
