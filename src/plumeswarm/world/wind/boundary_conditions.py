"""The inlets and outlets of a solved wind: named, found on the map's edge, or assumed."""

import math

import numpy as np

from plumeswarm.scenario.schema.wind import WindConfig
from plumeswarm.utils.errors import InputError
from plumeswarm.world.wind.rans.domain import FlowDomain
from plumeswarm.world.wind.rans.grid import Mask
from plumeswarm.world.wind.rans.kernels import Field
from plumeswarm.world.wind.vent_faces import (
    MIN_OPENING_WIDTH,
    Boundary,
    find_openings,
    find_vent_faces,
)

MIN_SPAN_FRACTION = 0.25
"""Openings are used if they are this fraction of the region's length apart along the wind."""
END_FRACTION = 0.03
"""The walls beside this fraction of the air, at either end, are the most upwind or downwind."""
SLOT_PITCH = 4.0
"""m."""
OPEN_SIDE_LENGTH_SCALE = 1.0
"""m: the size of the eddies that enter through an open side of the arena."""


class VentSelection:
    """Masks over the faces of a `Boundary`, for one wind direction."""

    def __init__(
        self, boundary: Boundary, wind: WindConfig, towards: float, wall_fraction: float = 1.0
    ) -> None:
        """Select the vents for air that moves `towards` an angle (rad).

        An assumed vent covers `wall_fraction` of its wall.
        """
        self._boundary, self._wind, face_count = boundary, wind, boundary.is_exterior.size
        self._direction = np.array([math.cos(towards), math.sin(towards)]).round(12)
        self._inlets, self._outlets, self._is_open_side = np.zeros((3, face_count), bool)
        self._velocity = -boundary.normals.astype(float)
        self._opening_positions = np.full(face_count, np.nan)
        self.assumptions: list[str] = []
        """A phrase for each vent that had to be assumed."""
        positions = self._direction @ boundary.centres[:2]
        for faces, is_open_side in find_openings(boundary):
            self._opening_positions[faces] = (
                positions[faces] if is_open_side else positions[faces].mean()
            )
            self._is_open_side[faces] = is_open_side
        if wind.inlets or wind.outlets:
            regions = self._select_named_vents()
        else:
            regions = [boundary.main_region]
            for region in np.unique(boundary.face_regions[np.isfinite(self._opening_positions)]):
                self._select_openings(region)
        in_regions = np.isin(boundary.face_regions, regions)
        for mask, sign, phrase in (
            (self._inlets, -1, "enters by the most upwind wall"),
            (self._outlets, 1, "leaves by the most downwind wall"),
        ):
            if not mask[in_regions].any():
                wall = self._find_end_wall(regions, sign) & ~self._inlets & ~self._outlets
                if wall.any():
                    slots = self._cut_slots(wall, wall_fraction)
                    mask |= slots
                    self._velocity[:, slots] = self._direction[:, None]
                    self.assumptions.append(f"{phrase}, {boundary.describe_position(slots)}")
        self._validate_vents()

    def _select_named_vents(self) -> list[int]:
        """Select `wind.inlets` and `wind.outlets`, and return the regions that they are in."""
        boundary, wind = self._boundary, self._wind
        for index, vent in enumerate(wind.inlets):
            faces, normal = find_vent_faces(boundary, vent, f"wind.inlets.{index}")
            self._inlets[faces], self._velocity[:, faces] = True, -normal[:, None]
        for index, vent in enumerate(wind.outlets):
            self._outlets[find_vent_faces(boundary, vent, f"wind.outlets.{index}")[0]] = True
        named = self._inlets | self._outlets
        regions: list[int] = np.unique(boundary.face_regions[named]).tolist()
        spare = (
            np.isfinite(self._opening_positions) & np.isin(boundary.face_regions, regions) & ~named
        )
        self._inlets |= spare & (not wind.inlets)
        self._outlets |= spare & (not wind.outlets)
        self._is_open_side[:] = False
        return regions

    def _compute_positions(self, regions: list[int]) -> Field:
        """Return the position (m) along the wind of each floor cell under the air of `regions`."""
        x, y, _ = self._boundary.grid.cell_centres
        footprint = np.isin(self._boundary.regions, regions).any(axis=0)
        return np.asarray((self._direction[0] * x + self._direction[1] * y[:, None])[footprint])

    def _select_openings(self, region: int) -> None:
        """Divide the openings of `region` into inlets and outlets, if they are far enough apart."""
        boundary, positions = self._boundary, self._opening_positions
        own = np.isfinite(positions) & (boundary.face_regions == region)
        low, high = positions[own].min(), positions[own].max()
        if high - low <= max(MIN_SPAN_FRACTION * np.ptp(self._compute_positions([region])), 1e-6):
            self._is_open_side[own] = False
            return
        is_downwind, outflow = positions >= (low + high) / 2, self._direction @ boundary.normals
        outlets = own & np.where(self._is_open_side, outflow > 0, is_downwind)
        if not (outlets.any() and (own & ~outlets & (~self._is_open_side | (outflow < 0))).any()):
            # The open sides are parallel to the wind, or all face one way: treat them as windows.
            outlets, self._is_open_side[own] = own & is_downwind, False
        self._outlets |= outlets
        self._inlets |= own & ~outlets
        self._velocity[:, own & self._is_open_side] = self._direction[:, None]

    def _find_end_wall(self, regions: list[int], sign: int) -> Mask:
        """Return the faces at the downwind (`sign` 1) or upwind (-1) end of `regions`."""
        boundary, direction = self._boundary, sign * self._direction
        threshold = np.quantile(sign * self._compute_positions(regions), 1 - END_FRACTION)
        is_far = direction @ boundary.centres[:2] >= threshold
        is_facing = direction @ boundary.normals > 0.3
        return np.asarray(is_far & is_facing & np.isin(boundary.face_regions, regions))

    def _cut_slots(self, wall: Mask, fraction: float) -> Mask:
        """Return evenly spaced vertical strips that make up `fraction` of `wall`."""
        if fraction >= 1:
            return wall
        x, y, _ = self._boundary.centres
        across, voxel_size = (
            y * self._direction[0] - x * self._direction[1],
            self._boundary.grid.resolution,
        )
        start, span = across[wall].min(), np.ptp(across[wall]) + voxel_size
        pitch = span / max(1, round(span / SLOT_PITCH))
        width = max(fraction * pitch, MIN_OPENING_WIDTH, 2 * voxel_size)
        slots: Mask = wall & (abs((across - start) % pitch - pitch / 2 + 1e-6) <= width / 2)
        return slots if slots.any() else wall

    def _validate_vents(self) -> None:
        """Raise InputError unless every region with a vent has separate inlets and outlets."""
        boundary, inlets, outlets = self._boundary, self._inlets, self._outlets
        if (overlap := inlets & outlets).any():
            raise InputError(
                f"wind.outlets: overlap an inlet, {boundary.describe_position(overlap)}"
            )
        regions = boundary.face_regions
        for mask, other, name in (inlets, outlets, "inlet"), (outlets, inlets, "outlet"):
            if (unmatched := mask & ~np.isin(regions, regions[other])).any():
                raise InputError(
                    f"wind.{name}s: no air can pass the {name} "
                    f"{boundary.describe_position(unmatched)}; each connected space needs both an "
                    "inlet and an outlet, and a gap under "
                    f"{2 * boundary.grid.resolution:g} m may be closed"
                )

    def make_domain(self) -> FlowDomain:
        """Return the flow problem. Regions without vents are left out, so their air is still."""
        boundary, inlets = self._boundary, self._inlets
        domain = FlowDomain(
            free=np.isin(boundary.regions, np.unique(boundary.face_regions[inlets])),
            voxel_size=boundary.grid.resolution,
            inlets=boundary.faces.select_faces(inlets),
            inlet_velocity=np.pad(self._velocity[:, inlets], [(0, 1), (0, 0)]).astype(np.float32),
            outlets=boundary.faces.select_faces(self._outlets),
        )
        if not self._is_open_side[inlets].any():
            return domain
        intensity = math.tan(math.radians(min(self._wind.meander_deg, 45)))
        return domain._replace(
            inlet_intensity=max(intensity, domain.inlet_intensity),
            inlet_length_scale=OPEN_SIDE_LENGTH_SCALE,
            has_floor_friction=False,  # its pressure drop would turn the wind to the nearest outlet
        )
