"""Random coordinates, and the regions that sources and robots are drawn from."""

from typing import Annotated

from pydantic import Discriminator, Field, Tag

from plumeswarm.utils.yaml_loader import Section


class Normal(Section):
    """A coordinate drawn from a normal distribution."""

    mean: float = Field(description="m")
    sd: float = Field(ge=0, description="m")


def _get_coordinate_tag(value: object) -> str:
    if isinstance(value, dict | Normal):
        return "<normal>"
    return "<range>" if isinstance(value, list) else "<number>"


Coordinate = Annotated[
    Annotated[float, Tag("<number>")]
    | Annotated[list[float], Field(min_length=2, max_length=2), Tag("<range>")]
    | Annotated[Normal, Tag("<normal>")],
    Discriminator(_get_coordinate_tag),
]


def get_coordinate_range(coordinate: Coordinate) -> tuple[float, float]:
    """Return the interval (m) that `coordinate` is drawn from; 3 SD either side for a normal."""
    if isinstance(coordinate, Normal):
        return coordinate.mean - 3 * coordinate.sd, coordinate.mean + 3 * coordinate.sd
    if isinstance(coordinate, list):
        return min(coordinate), max(coordinate)
    return coordinate, coordinate


class Region(Section):
    """A position that is drawn once per seed, and drawn again if it is not in free space."""

    x: Coordinate = Field(description="m: a number, [low, high] (uniform) or {mean, sd}")
    y: Coordinate = Field(description="m, as x")

    @property
    def is_fixed(self) -> bool:
        """Whether x and y are both plain numbers."""
        return isinstance(self.x, float) and isinstance(self.y, float)
