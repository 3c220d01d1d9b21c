"""The `wind` section."""

from typing import Annotated, Any, Literal, Self

from pydantic import Discriminator, Field, Tag, model_validator

from plumeswarm.maps.schema import Interval
from plumeswarm.utils.errors import suggest_name
from plumeswarm.utils.yaml_loader import Section, sparse_field

DIRECTION_CONVENTIONS = "towards_deg", "towards_rad", "from_compass_deg"
COLUMN_ROLES = ("time", "date", *"xyzuvw", "speed", "direction", *DIRECTION_CONVENTIONS)


class Vent(Section):
    """A section of a wall or of the arena's edge that air passes through."""

    x: float = Field(description="m: a point on or near the wall")
    y: float = Field(description="m")
    width: float = Field(1.0, gt=0, description="m along the wall")
    z: Interval | None = sparse_field(None, description="m: [low, high]; full height if absent")


ColumnName = Annotated[
    Annotated[str, Tag("<name>")] | Annotated[int, Field(ge=1, le=10_000), Tag("<number>")],
    Discriminator(lambda value: "<name>" if isinstance(value, str) else "<number>"),
]


class WindColumn(Section):
    """One column of a wind file. A bare name or number stands for `name`."""

    name: ColumnName | None = sparse_field(None, description="its title, or its number from 1")
    unit: str | None = sparse_field(None, description="overrides the unit in the header")

    @model_validator(mode="before")
    @classmethod
    def _expand_bare_name(cls, data: Any) -> Any:
        return {"name": data} if isinstance(data, str | int) else data


class WindConfig(Section):
    """The mean wind and its meander."""

    speed: float = Field(0.5, ge=0, le=50, description="m/s; indoors, the mean at the inlets")
    towards_deg: float = Field(0.0, ge=-360, le=360, description="the direction the air moves in")
    meander_deg: float = Field(15.0, ge=0, le=80, description="SD of direction at the corners")
    meander_period: float = Field(60.0, ge=0.1, le=1e6, description="s")
    swivel_deg: float = sparse_field(
        0.0, ge=0, le=90, description="open arenas: a blower turns the wind this far to each side"
    )
    swivel_period: float = sparse_field(60.0, ge=0.1, le=1e6, description="s: of one full swivel")
    diffusivity: float = Field(2.0, ge=0, le=1e6, description="m^2/s: smooths the wind field")
    grid: int = Field(9, ge=2, le=100, description="lattice nodes along each side")
    inlets: list[Vent] = Field([], max_length=100, description="where air enters, if known")
    outlets: list[Vent] = Field([], max_length=100, description="where air leaves, if known")
    resolution: float | None = sparse_field(
        None, ge=0.01, le=10, description="m: the flow solver's cell size; automatic if absent"
    )
    file: str | None = Field(
        None, description="a CSV field, series or log, which replaces speed, direction and meander"
    )
    frame_period: float = Field(1.0, ge=0.001, le=1e5, description="s between files of a series")
    loop: bool = sparse_field(True, description="if false, the file's last frame or row is held")
    log_direction: Literal["towards_deg", "towards_rad", "from_compass_deg", None] = Field(
        None, description="the convention of a log's column `direction`"
    )
    columns: dict[str, WindColumn] = sparse_field(
        {}, description="the file's columns by role: a title, a number or {name, unit}"
    )

    @model_validator(mode="after")
    def _validate_columns(self) -> Self:
        for role in self.columns.keys() - set(COLUMN_ROLES):
            raise ValueError(f"columns.{role}: unknown key; {suggest_name(role, COLUMN_ROLES)}")
        if self.columns and self.file is None:
            raise ValueError("columns: applies only with wind.file")
        directions = self.columns.keys() & {"direction", *DIRECTION_CONVENTIONS}
        if len(directions) > 1:
            raise ValueError(f"columns: has both {' and '.join(sorted(directions))}; keep one")
        if self.columns.keys() & {"u", "v"} and (directions or "speed" in self.columns):
            raise ValueError("columns: give either u and v, or speed and a direction")
        return self
