"""The `sources` and `plume` sections."""

from typing import Annotated, Self

from pydantic import AfterValidator, Discriminator, Field, Tag, model_validator

from plumeswarm.scenario.schema.regions import Coordinate, Region
from plumeswarm.utils.errors import suggest_name
from plumeswarm.utils.yaml_loader import Section, sparse_field

AIR_MOLAR_MASS = 28.96
"""g/mol."""
MOLAR_MASSES = {
    "acetone": 58.08,
    "ammonia": 17.03,
    "butane": 58.12,
    "carbon_dioxide": 44.01,
    "carbon_monoxide": 28.01,
    "chlorine": 70.90,
    "ethanol": 46.07,
    "helium": 4.003,
    "hydrogen": 2.016,
    "hydrogen_sulfide": 34.08,
    "methane": 16.04,
    "propane": 44.10,
    "propanol": 60.10,
}
"""g/mol. An ideal gas's specific gravity is its molar mass over that of air."""


def _normalize_gas_name(name: str) -> str:
    normalized = name.lower().replace(" ", "_").replace("-", "_")
    if normalized not in MOLAR_MASSES:
        hint = suggest_name(normalized, MOLAR_MASSES)
        raise ValueError(f"'{name}' is neither a known gas nor a specific gravity; {hint}")
    return normalized


Gas = Annotated[
    Annotated[str, AfterValidator(_normalize_gas_name), Tag("<name>")]
    | Annotated[float, Field(gt=0, le=20), Tag("<number>")],
    Discriminator(lambda value: "<name>" if isinstance(value, str) else "<number>"),
]


class Pulse(Section):
    """A periodic release."""

    period: float = Field(gt=0, le=1e9, description="s")
    duty: float = Field(
        0.5, gt=0, le=1, description="the fraction of a period that it releases for"
    )


class Source(Region):
    """An odour source."""

    strength: float = Field(
        1.0, gt=0, le=1e6, description="scales plume.filament_ppm, or the field"
    )
    z: Coordinate | None = sparse_field(None, description="m, as x; sensors.height if absent")
    gas: Gas | None = sparse_field(
        None, description="a name, or a specific gravity; neutrally buoyant if absent"
    )
    field: str | None = sparse_field(
        None, description="a recorded concentration field (.npz), which replaces its filaments"
    )
    start: float | None = sparse_field(
        None, ge=0, description="s at which it starts; before the warm-up if absent"
    )
    stop: float | None = sparse_field(
        None, ge=0, description="s at which it stops; never if absent"
    )
    pulse: Pulse | None = sparse_field(None, description="a periodic release; steady if absent")

    @model_validator(mode="after")
    def _validate_schedule(self) -> Self:
        if self.start is not None and self.stop is not None and self.stop <= self.start:
            raise ValueError(f"stop ({self.stop:g}) must be after start ({self.start:g})")
        return self

    @property
    def specific_gravity(self) -> float:
        """The density of the pure gas divided by that of air."""
        if isinstance(self.gas, str):
            return MOLAR_MASSES[self.gas] / AIR_MOLAR_MASS
        return self.gas or 1.0


class PlumeConfig(Section):
    """The filaments that each source releases."""

    release_rate: float = Field(10.0, gt=0, le=10_000, description="filaments per second")
    filament_ppm: float = Field(500.0, gt=0, le=1e9, description="ppm at a new filament's centre")
    filament_radius: float = Field(0.0316, ge=1e-4, le=100, description="m, at release")
    growth: float = Field(0.002, ge=0, le=100, description="m^2/s added to the radius squared")
    spread: float = Field(0.05, ge=0, le=100, description="m/sqrt(s) of random walk")
    lifetime: float | None = Field(
        None, gt=0, description="s: a 3D filament's maximum age; unlimited if absent"
    )
    warm_up: float | None = sparse_field(
        None, ge=0, description="s of release before the episode; automatic if absent"
    )
    reflection: bool | None = sparse_field(
        None, description="walls reflect a 3D filament's gas; if absent, true without wind.file"
    )
