"""Colour blob detection, with sub-pixel centroids and areas.

A coarse pixel grid is classified by the palette's lookup table, and each match seeds a flood fill.
The whole frame is therefore searched while only a small fraction of it is read.
"""

import math
from typing import Any

import numpy as np

from plumeswarm.jit.decorators import Array, Record, inline_kernel, kernel, record

MAX_BLOBS = 4096

BLOB = record(
    pixel=(float, 2),
    area=float,  # px2
    rgb=(float, 3),  # weighted by chroma
    stretch=float,  # its length over its width
)
SEARCH = record(
    stride=int,  # px between the grid's points
    min_area=int,  # px2
    max_area=int,
    max_run_length=int,  # px; a longer run of one colour is not a patch
    checksum=int,  # prevents dead-code elimination of `_prefetch_rows`
)
RUN = record(v=np.int32, start=np.int32, stop=np.int32)
"""A horizontal run of pixels of one colour class."""
VISITED, TOO_LARGE = 0x40, 0x80
"""Flags of visited pixels. TOO_LARGE is combined with the colour class by bitwise or."""


@inline_kernel
def _get_bgr(frame: Array, v: int, u: int) -> tuple[Any, Any, Any]:
    row, column = np.uint64(v), np.uint64(u)  # unsigned, to skip Numba's negative index handling
    return frame[row, column, 0], frame[row, column, 1], frame[row, column, 2]


@inline_kernel
def _get_colour_class(frame: Array, table: Array, v: int, u: int) -> Any:
    blue, green, red = _get_bgr(frame, v, u)
    return np.int64(table[np.uint64((blue >> 3) << 10 | (green >> 3) << 5 | red >> 3)])


@inline_kernel
def _compute_chrominance(blue: float, green: float, red: float) -> tuple[float, float]:
    """Return the two chrominance components, which scale linearly in a mix with any grey."""
    return red - 0.5 * (green + blue), 0.866 * (green - blue)


@inline_kernel
def _mark_run(marks: Array, run: Record, value: int) -> None:
    for u in range(np.uint64(run.start), np.uint64(run.stop)):
        marks[np.uint64(run.v), u] = value


@inline_kernel
def _extend_run(frame: Array, table: Array, marks: Array, v: int, u: int, run: Record) -> None:
    """Store in `run` the maximal run that contains pixel (u, v), and mark it as visited."""
    colour_class, start, stop = _get_colour_class(frame, table, v, u), u, u + 1
    while start > 0 and _get_colour_class(frame, table, v, start - 1) == colour_class:
        start -= 1
    while stop < marks.shape[1] and _get_colour_class(frame, table, v, stop) == colour_class:
        stop += 1
    run.v, run.start, run.stop = v, start, stop
    _mark_run(marks, run, VISITED)


@kernel
def _flood_fill(
    frame: Array, table: Array, marks: Array, v: int, u: int, runs: Array, max_area: int
) -> tuple[int, int]:
    """Fill from pixel (u, v). Return the run count and the area (px2; 0 above `max_area`)."""
    colour_class, head, count, area = _get_colour_class(frame, table, v, u), 0, 1, 0
    _extend_run(frame, table, marks, v, u, runs[0])
    while head < count and area <= max_area:
        run = runs[head]
        head, area = head + 1, area + run.stop - run.start
        for v in range(run.v - 1 if run.v else 1, min(run.v + 2, len(marks)), 2):
            for u in range(run.start, run.stop):
                mark = marks[np.uint64(v), np.uint64(u)]
                if mark == VISITED:
                    continue
                if mark == TOO_LARGE | colour_class:
                    area = max_area + 1
                elif not mark and _get_colour_class(frame, table, v, u) == colour_class:
                    _extend_run(frame, table, marks, v, u, runs[count])
                    count += 1
    if area > max_area:
        for k in range(count):
            _mark_run(marks, runs[k], TOO_LARGE | colour_class)
    return count, area if area <= max_area else 0


@kernel
def _measure_blob(frame: Array, runs: Array, blob: Record) -> None:
    """Store the mean colour in `blob`, and the moments of the pixels weighted by that colour."""
    total = blue = green = red = 0.0
    for k in range(len(runs)):
        for u in range(runs[k].start + k % 2, runs[k].stop, 2):  # subsample by 2
            b, g, r = _get_bgr(frame, runs[k].v, u)
            x, y = _compute_chrominance(float(b), float(g), float(r))
            weight = (x * x + y * y) ** 2
            total += weight
            blue, green, red = blue + weight * b, green + weight * g, red + weight * r
    blob.rgb[0], blob.rgb[1], blob.rgb[2] = red / total, green / total, blue / total
    mean_x, mean_y = _compute_chrominance(blue / total, green / total, red / total)
    scale = 2.5 / (mean_x * mean_x + mean_y * mean_y)
    area = su = sv = suu = svv = suv = 0.0
    for k in range(len(runs)):
        v, row, row_u = runs[k].v, 0.0, 0.0
        for u in range(runs[k].start, runs[k].stop):
            b, g, r = _get_bgr(frame, v, u)
            x, y = _compute_chrominance(float(b), float(g), float(r))
            weight = min(max((x * mean_x + y * mean_y) * scale - 0.75, 0.0), 1.0)  # 0.5 at 50% mix
            row, row_u, suu = row + weight, row_u + weight * u, suu + weight * u * u
        area, su, sv = area + row, su + row_u, sv + row * v
        svv, suv = svv + row * v * v, suv + row_u * v
    su, sv = su / area, sv / area
    suu, svv, suv = suu / area - su * su, svv / area - sv * sv, suv / area - su * sv
    spread, skew = suu + svv + 1 / 6, math.hypot(suu - svv, 2 * suv)
    blob.pixel[0], blob.pixel[1], blob.area = su, sv, area
    blob.stretch = math.sqrt((spread + skew) / (spread - skew))


@inline_kernel
def _prefetch_rows(frame: Array, marks: Array, v: int, u: int, search: Record) -> None:
    """Read the rows around a seed, so that their cache misses overlap ahead of the flood fill."""
    total = 0
    for row in range(max(v - search.stride, 0), min(v + 3 * search.stride, len(marks))):
        for column in max(u - search.stride, 0), min(u + search.stride, marks.shape[1] - 1):
            total += frame[row, column, 0] + marks[row, column]
    search.checksum = total


@kernel
def _scan_frame(
    frame: Array, table: Array, search: Record, marks: Array, runs: Array, out: Array
) -> int:
    height, width = marks.shape
    stride, count, used_runs = search.stride, 0, 0
    for v in range(stride // 2, height, stride):
        u = 0
        while u < width:
            colour_class, start = _get_colour_class(frame, table, v, u), u
            u += stride
            while u < width and _get_colour_class(frame, table, v, u) == colour_class:
                u += stride
            seed = start + (u - start) // (2 * stride) * stride
            if (
                colour_class
                and u - start <= search.max_run_length
                and not marks[v, seed]
                and count < len(out)
            ):
                _prefetch_rows(frame, marks, v, seed, search)
                run_count, area = _flood_fill(
                    frame, table, marks, v, seed, runs[used_runs:], search.max_area
                )
                if area >= search.min_area:
                    _measure_blob(frame, runs[used_runs : used_runs + run_count], out[count])
                    count += out[count].area >= search.min_area
                used_runs += run_count
    for k in range(used_runs):
        _mark_run(marks, runs[k], 0)
    return count


class BlobFinder:
    """Finds blobs of about `min_area` to `max_area` (px2) in frames of one `size`."""

    def __init__(self, table: Array, size: list[int], min_area: float, max_area: float) -> None:
        width, height = size
        max_area = min(max_area, width * height)
        self._search = np.zeros(1, SEARCH)[0]
        self._search.stride = np.clip(0.65 * math.sqrt(min_area), 2, 16)  # under 1/sqrt(2)
        self._search.min_area, self._search.max_area = (
            max(4, min(min_area, max_area) / 5),
            4 * max_area + 50,
        )
        self._search.max_run_length = 4 * math.sqrt(max_area) + 2 * self._search.stride
        self._table, self._out = table, np.zeros(MAX_BLOBS, BLOB)
        self._marks = np.zeros((height, width), np.uint8)
        self._runs = np.empty(height * width, RUN)

    def find_blobs(self, frame: Array) -> Array:
        """Return the BLOB records of a BGR `frame`. They are valid until the next call."""
        if frame.shape != (*self._marks.shape, 3) or frame.dtype != np.uint8:
            raise ValueError(f"expected a BGR frame of {self._marks.shape}, got {frame.shape}")
        frame = np.ascontiguousarray(frame).view()
        frame.flags.writeable = False  # like a message's buffer, so one compiled signature suffices
        count = _scan_frame(frame, self._table, self._search, self._marks, self._runs, self._out)
        return self._out[:count]
