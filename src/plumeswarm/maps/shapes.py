"""Obstacle primitives. Lengths are in m, and each range is (low, high)."""

from typing import NamedTuple

Range = tuple[float, float]
Point = tuple[float, float, float]
Extent = tuple[float, float, float, float]
"""x_min, y_min, x_max, y_max."""


class Box(NamedTuple):
    """An axis-aligned box."""

    x: Range
    y: Range
    z: Range


class Cylinder(NamedTuple):
    """A vertical cylinder whose axis passes through (`centre_x`, `centre_y`)."""

    centre_x: float
    centre_y: float
    radius: float
    z: Range

    @property
    def x(self) -> Range:
        """The x range of its bounding box."""
        return self.centre_x - self.radius, self.centre_x + self.radius

    @property
    def y(self) -> Range:
        """The y range of its bounding box."""
        return self.centre_y - self.radius, self.centre_y + self.radius


Shape = Box | Cylinder
