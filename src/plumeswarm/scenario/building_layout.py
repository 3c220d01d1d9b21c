"""Random furnished single-storey buildings: rooms, doors, windows, furniture and sources.

Lengths are integers in decimetres, so that a seed gives the same building on every platform.
"""

import itertools
import random
from collections.abc import Sequence
from typing import NamedTuple

OUTER_WALL_DM = 2
INNER_WALL_DM = 1
MIN_ROOM_SIDE_DM = 24
MEAN_ROOM_AREA_DM2 = 1700
DOOR_HEIGHT_DM = 20
MAX_TABLE_HEIGHT_DM = 11
"""Taller furniture stands against a wall, and carries no source."""
AISLE_DM = 8
"""Minimum width of the free floor between two pieces of furniture, and in front of a door."""

FURNITURE_DM = (
    ((12, 18), (6, 8), (7, 8)),  # desk
    ((8, 14), (4, 6), (16, 20)),  # cabinet
    ((16, 20), (8, 9), (5, 8)),  # sofa
    ((10, 20), (5, 6), (9, 11)),  # counter
)
"""Ranges of length, depth and height for each type of furniture."""


class Block(NamedTuple):
    """An axis-aligned box: (low, high) on each axis, in decimetres."""

    x: tuple[int, int]
    y: tuple[int, int]
    z: tuple[int, int]

    def get_length(self, axis: int) -> int:
        """Return the side along `axis` (0 for x, 1 for y, 2 for z)."""
        return self[axis][1] - self[axis][0]

    def replace_range(self, axis: int, low: int, high: int) -> "Block":
        """Return a copy that spans `low` to `high` along `axis`."""
        return self._replace(**{"xyz"[axis]: (low, high)})

    def is_near(self, other: "Block", distance: int) -> bool:
        """Return whether the footprints are less than `distance` apart on both axes."""
        return all(
            self[axis][0] < other[axis][1] + distance and other[axis][0] < self[axis][1] + distance
            for axis in (0, 1)
        )


class BuildingLayout(NamedTuple):
    """A generated building. Windows have zero thickness, and lie on the outer walls' inner face."""

    envelope: Block
    walls: list[Block]  # lintels included
    furniture: list[Block]
    inlets: list[Block]
    outlets: list[Block]
    sources: list[tuple[float, float, float]]
    start_room: Block


class _Sampler:
    """Draws built on `random.random` alone, whose sequence Python keeps across versions."""

    def __init__(self, seed: int) -> None:
        self._generator = random.Random(seed)

    def draw_integer(self, low: int, high: int) -> int:
        """Return an integer from `low` to `high` inclusive."""
        return low + int(self._generator.random() * (high - low + 1))

    def choose_item[T](self, items: Sequence[T]) -> T:
        """Return one of `items`."""
        return items[self.draw_integer(0, len(items) - 1)]

    def draw_segment(self, block: Block, axis: int, length: int, margin: int = 0) -> Block:
        """Return a part of `block` that is `length` long on `axis`, and `margin` from its ends."""
        low = self.draw_integer(block[axis][0] + margin, block[axis][1] - margin - length)
        return block.replace_range(axis, low, low + length)


def _partition_rooms(
    sampler: _Sampler, interior: Block
) -> tuple[list[Block], list[tuple[Block, int]]]:
    """Return the rooms of a binary space partition, and each wall with the axis of its normal."""
    area = interior.get_length(0) * interior.get_length(1)
    room_count = max(2, round(area / MEAN_ROOM_AREA_DM2) + sampler.draw_integer(-1, 1))
    rooms, partitions = [interior], []
    while len(rooms) < room_count:
        room = max(rooms, key=lambda block: block.get_length(0) * block.get_length(1))
        axis = int(room.get_length(1) > room.get_length(0))
        if room.get_length(axis) < 2 * MIN_ROOM_SIDE_DM + INNER_WALL_DM:
            break
        wall = sampler.draw_segment(room, axis, INNER_WALL_DM, MIN_ROOM_SIDE_DM)
        rooms.remove(room)
        rooms.append(room.replace_range(axis, room[axis][0], wall[axis][0]))
        rooms.append(room.replace_range(axis, wall[axis][1], room[axis][1]))
        partitions.append((wall, axis))
    return rooms, partitions


def _cut_doors(
    sampler: _Sampler, wall: Block, axis: int, rooms: list[Block]
) -> tuple[list[Block], list[Block]]:
    """Return the solid parts of a partition wall and its doors, of which there is at least one."""
    along = 1 - axis
    shared_parts = []
    for first, second in itertools.product(
        [room for room in rooms if room[axis][1] == wall[axis][0]],
        [room for room in rooms if room[axis][0] == wall[axis][1]],
    ):
        lows, highs = zip(first[along], second[along], wall[along], strict=True)
        if min(highs) - max(lows) >= 10:
            shared_parts.append(wall.replace_range(along, max(lows), min(highs)))
    required = max(shared_parts, key=lambda part: part.get_length(along))
    doors = []
    for part in shared_parts:
        if part is required or sampler.draw_integer(0, 1):
            width = min(sampler.draw_integer(8, 12), part.get_length(along) - 2)
            doors.append(sampler.draw_segment(part, along, width, 1))
    ends = sorted([*wall[along], *(end for door in doors for end in door[along])])
    solids = [wall.replace_range(along, low, high) for low, high in itertools.batched(ends, 2)]
    return solids + [door.replace_range(2, DOOR_HEIGHT_DM, wall.z[1]) for door in doors], doors


def _place_windows(
    sampler: _Sampler, interior: Block, rooms: list[Block], axis: int, side: int
) -> list[Block]:
    """Return the open windows of one facade: at least one, and at most one for each room."""
    position = interior[axis][side]
    candidates = [room for room in rooms if room[axis][side] == position]
    required, windows = sampler.choose_item(candidates), []
    for room in candidates:
        if room is required or sampler.draw_integer(0, 2):
            window = sampler.draw_segment(room, 1 - axis, sampler.draw_integer(8, 14), 3)
            sill = sampler.draw_integer(6, 10)
            window = window.replace_range(2, sill, sill + sampler.draw_integer(10, 12))
            windows.append(window.replace_range(axis, position, position))
    return windows


def _furnish_room(sampler: _Sampler, room: Block, openings: list[Block]) -> list[Block]:
    """Return furniture that leaves an aisle round each piece and in front of `openings`."""
    pieces: list[Block] = []
    piece_count = 1 + room.get_length(0) * room.get_length(1) // 700
    for _ in range(20 * piece_count):
        length, depth, height = (
            sampler.draw_integer(*bounds) for bounds in sampler.choose_item(FURNITURE_DM)
        )
        axis, placement = sampler.draw_integer(0, 1), sampler.draw_integer(0, 2)
        if length + 2 * AISLE_DM > room.get_length(axis):
            continue
        piece = sampler.draw_segment(room, axis, length, AISLE_DM).replace_range(2, 0, height)
        low, high = room[1 - axis]
        if placement < 2:  # against a wall
            start = high - depth if placement else low
            piece = piece.replace_range(1 - axis, start, start + depth)
        elif height <= MAX_TABLE_HEIGHT_DM and depth + 2 * AISLE_DM <= high - low:
            piece = sampler.draw_segment(piece, 1 - axis, depth, AISLE_DM)
        else:
            continue
        if not any(piece.is_near(other, AISLE_DM) for other in pieces + openings):
            pieces.append(piece)
        if len(pieces) == piece_count:
            break
    return pieces


def _place_source(
    sampler: _Sampler, room: Block, furniture: list[Block]
) -> tuple[float, float, float]:
    """Return a position in `room`: on top of a low piece of furniture, or over free floor."""
    pieces = [piece for piece in furniture if piece.is_near(room, 0)]
    supports = [piece for piece in pieces if piece.z[1] <= MAX_TABLE_HEIGHT_DM]
    if supports and sampler.draw_integer(0, 1):
        support = sampler.choose_item(supports)
        return sum(support.x) / 2, sum(support.y) / 2, support.z[1] + 1.5
    while True:
        spot = sampler.draw_segment(sampler.draw_segment(room, 0, 1, 4), 1, 1, 4)
        if not any(spot.is_near(piece, 2) for piece in pieces):
            return spot.x[0] + 0.5, spot.y[0] + 0.5, sampler.draw_integer(1, 12) + 0.5


def generate_layout(
    seed: int, size_dm: tuple[int, int] | None, source_count: int
) -> BuildingLayout:
    """Return the building for `seed`. Without `size_dm`, its floor is 63 to 108 m^2."""
    sampler = _Sampler(seed)
    width, depth = size_dm or (sampler.draw_integer(90, 120), sampler.draw_integer(70, 90))
    envelope = Block((0, width), (0, depth), (0, sampler.draw_integer(24, 28)))
    interior, walls = envelope, []
    for axis in 0, 1:
        end = envelope[axis][1]
        walls.append(envelope.replace_range(axis, 0, OUTER_WALL_DM))
        walls.append(envelope.replace_range(axis, end - OUTER_WALL_DM, end))
        interior = interior.replace_range(axis, OUTER_WALL_DM, end - OUTER_WALL_DM)
    rooms, partitions = _partition_rooms(sampler, interior)
    doors = []
    for wall, axis in partitions:
        solids, wall_doors = _cut_doors(sampler, wall, axis, rooms)
        walls += solids
        doors += wall_doors
    wind_axis, upwind_side = sampler.draw_integer(0, 1), sampler.draw_integer(0, 1)
    inlets = _place_windows(sampler, interior, rooms, wind_axis, upwind_side)
    outlets = _place_windows(sampler, interior, rooms, wind_axis, 1 - upwind_side)
    furniture = []
    for room in rooms:
        openings = [block for block in doors + inlets + outlets if block.is_near(room, 1)]
        furniture += _furnish_room(sampler, room, openings)
    start_room = sampler.choose_item([room for room in rooms if room.is_near(outlets[0], 1)])
    other_rooms = [room for room in rooms if room is not start_room]
    sources = [
        _place_source(sampler, sampler.choose_item(other_rooms), furniture)
        for _ in range(source_count)
    ]
    return BuildingLayout(envelope, walls, furniture, inlets, outlets, sources, start_room)
