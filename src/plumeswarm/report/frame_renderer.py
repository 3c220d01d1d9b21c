"""Draws a run's floor plan at any time, for `picture.png` and the animations."""

import cmath
import functools
import math
from collections.abc import Sequence
from pathlib import Path

import matplotlib
import numpy as np
from PIL import Image, ImageDraw, ImageFont

from plumeswarm.jit.decorators import Array
from plumeswarm.report import images
from plumeswarm.report.frame_sampler import SampledRun
from plumeswarm.report.run_page import get_run_title
from plumeswarm.visualization import palette

SUPERSAMPLING = 2
HEADER_HEIGHT, LEGEND_HEIGHT, FONT_SIZE = 0.06, 0.1, 0.021
"""Fractions of the floor plan's longer side."""
MAX_LABELLED_ROBOTS = 30
INK = (28, 35, 51)

type Point = tuple[float, float]


@functools.cache
def _load_font(size: int) -> ImageFont.FreeTypeFont:
    return ImageFont.truetype(Path(matplotlib.get_data_path(), "fonts/ttf/DejaVuSans.ttf"), size)


def _to_bytes(colour: Sequence[float], opacity: float = 1.0) -> tuple[int, ...]:
    return tuple(round(255 * channel) for channel in (*colour, opacity))


def _make_box(centre: Point, radius: float) -> tuple[float, float, float, float]:
    return centre[0] - radius, centre[1] - radius, centre[0] + radius, centre[1] + radius


class FrameRenderer:
    """Renders images of `pixels` on the plan's longer side, with `shade_count` plume shades."""

    def __init__(self, sampled_run: SampledRun, pixels: int, shade_count: int = 255) -> None:
        self._run, self._shade_count = sampled_run, shade_count
        x_min, y_min, x_max, y_max = sampled_run.extent
        self._span = max(x_max - x_min, y_max - y_min)
        self._side = side = pixels * SUPERSAMPLING
        self._scale = side / self._span
        width, height = (max(1, round(m * self._scale)) for m in (x_max - x_min, y_max - y_min))
        size = max(width, 0.8 * side), height + (HEADER_HEIGHT + LEGEND_HEIGHT) * side
        even_step = 2 * SUPERSAMPLING  # video codecs need even sizes
        image_width, image_height = (math.ceil(length / even_step) * even_step for length in size)
        self._floor_size = width, height
        self._corner = (image_width - width) // 2, round(HEADER_HEIGHT * side)
        self._font = _load_font(max(1, round(FONT_SIZE * side)))
        self._background = Image.new("RGB", (image_width, image_height), "white")
        self._draw_background(ImageDraw.Draw(self._background, "RGBA"))
        self._wall_mask = None
        if (walls := sampled_run.recording.walls) is not None:
            self._wall_mask = self._make_mask(images.compute_wall_mask(walls.data))

    def render_frame(self, time: float, trail_s: float) -> Image.Image:
        """Return the image at `time` (s), with the paths of the last `trail_s` seconds."""
        image = self._background.copy()
        if plumes := self._run.recording.plumes:
            points = next((p for at, p in reversed(plumes) if at <= time + 1e-6), plumes[0][1])
            shades = np.round(self._run.rasterize_plume(points) * self._shade_count)
            mask = self._make_mask(images.PLUME_OPACITY * shades / self._shade_count, True)
            image.paste(images.PLUME, self._corner, mask)
        if self._wall_mask:
            image.paste(images.WALL, self._corner, self._wall_mask)
        draw, outcome = ImageDraw.Draw(image, "RGBA"), self._run.outcome
        self._draw_robots(draw, time, trail_s)
        found = [at is not None and at <= time + 1e-6 for at in outcome.find_times]
        for centre, is_found in zip(self._to_pixels(outcome.sources), found, strict=True):
            colour = palette.FOUND if is_found else palette.SOURCE
            draw.ellipse(
                _make_box(centre, outcome.radius * self._scale), None, _to_bytes(colour), 2
            )
            self._draw_symbol(draw, centre, "star", colour)
        for event in outcome.events:
            if event.event in ("declared", "false") and event.time <= time + 1e-6:
                colour = palette.FALSE_DECLARATION if event.event == "false" else palette.FOUND
                self._draw_symbol(draw, self._to_pixels([(event.x, event.y)])[0], "diamond", colour)
        score = f"{sum(found)} of {len(found)} found   " if found else ""
        anchor = image.width - self._font.size, self._corner[1] / 2
        draw.text(anchor, f"{score}{time:4.0f} s", INK, self._font, "rm")
        return image.reduce(SUPERSAMPLING)

    def _to_pixels(self, positions: Array | Sequence[Sequence[float | None]]) -> list[Point]:
        offsets = np.asarray(positions, float) - (self._run.extent[0], self._run.extent[3])
        pixels = (offsets * (self._scale, -self._scale) + self._corner).clip(-1e6, 1e6)
        return list(map(tuple, pixels.tolist()))

    def _make_mask(self, shades: Array, is_smooth: bool = False) -> Image.Image:
        method = Image.Resampling.BILINEAR if is_smooth else Image.Resampling.BOX
        image = Image.fromarray((255 * shades[::-1]).astype(np.uint8))
        return image.resize(self._floor_size, method)

    def _draw_robots(self, draw: ImageDraw.ImageDraw, time: float, trail_s: float) -> None:
        run = self._run
        first, end = np.searchsorted(run.times, [time - trail_s, time + 1e-9])
        niches = np.nan_to_num(run.beacons[:, end - 1, 0], nan=-1).astype(int)
        colours = [palette.get_niche_colour(niche) for niche in niches]
        for path, colour in zip(run.poses[:, first:end, :2], colours, strict=True):
            for segment in np.ma.clump_unmasked(np.ma.masked_invalid(path[:, 0])):
                draw.line(self._to_pixels(path[segment]), _to_bytes(colour, 0.6), 3)
        radius = max(run.recording.info.robot_radius, self._span / 90) * self._scale
        centres = self._to_pixels(run.poses[:, end - 1, :2])
        for index, (x, y), colour in zip(run.recording.tracks, centres, colours, strict=True):
            if math.isfinite(x):
                draw.ellipse(_make_box((x, y), radius), _to_bytes(colour), "white", 2)
                if len(centres) <= MAX_LABELLED_ROBOTS:
                    draw.text(
                        (x + 0.7 * radius, y - 0.7 * radius), str(index), INK, self._font, "ls"
                    )

    def _draw_symbol(
        self, draw: ImageDraw.ImageDraw, centre: Point, shape: str, colour: Sequence[float]
    ) -> None:
        radii = {"star": [0.8, 0.33] * 5, "diamond": [0.45] * 4, "disc": [0.4] * 24}[shape]
        vertices = [
            complex(*centre) + cmath.rect(r * self._font.size, math.tau * (k / len(radii) - 0.25))
            for k, r in enumerate(radii)
        ]
        draw.polygon([(v.real, v.imag) for v in vertices], _to_bytes(colour), "white")

    def _draw_arrow(self, draw: ImageDraw.ImageDraw, tail: Point, tip: Point, head: float) -> None:
        end, direction = complex(*tip), cmath.rect(1, cmath.phase(complex(*tip) - complex(*tail)))
        left, right = (end - head * direction * complex(1, side) for side in (0.55, -0.55))
        for points in [tail, tip], [(left.real, left.imag), tip, (right.real, right.imag)]:
            draw.line(points, _to_bytes(palette.WIND), 2)

    def _draw_background(self, draw: ImageDraw.ImageDraw) -> None:
        """Draw the title, the streamlines and the legend, which are the same in every frame."""
        run, font, em = self._run, self._font, self._font.size
        draw.text((em, self._corner[1] / 2), get_run_title(run.recording)[:36], INK, font, "lm")
        for line in map(self._to_pixels, run.streamlines):
            draw.line(line, _to_bytes(palette.WIND, 0.5), 2)
            self._draw_arrow(draw, line[len(line) // 2 - 1], line[len(line) // 2], 0.35 * em)
        x, y = 1.5 * em, self._corner[1] + self._floor_size[1] + 1.3 * em
        for shape, colour, label in run.list_legend_entries():
            self._draw_symbol(draw, (x, y), shape, colour)
            draw.text((x + em, y), label, INK, font, "lm")
            x += 2.7 * em + font.getlength(label)
        x, y = em, y + 2 * em
        power = 10 ** math.floor(math.log10(self._span / 6))
        bar_m = power * max(step for step in (1, 2, 5) if step * power <= self._span / 6 * 1.001)
        draw.line([(x, y), (x := x + bar_m * self._scale, y)], INK, 4)
        draw.text((x + em / 2, y), f"{bar_m:g} m", INK, font, "lm")
        x += 2 * em + font.getlength(f"{bar_m:g} m")
        if wind := run.mean_wind:
            offset = 0.8 * em * wind / abs(wind)
            tail, tip = ((x + em + s * offset.real, y - s * offset.imag) for s in (-1, 1))
            self._draw_arrow(draw, tail, tip, 0.5 * em)
            draw.text((x + 2.2 * em, y), label := f"wind {abs(wind):.2g} m/s", INK, font, "lm")
            x += 3.7 * em + font.getlength(label)
        if run.recording.plumes:
            low, *_, high = run.plume_ticks
            draw.text((x, y), low, INK, font, "lm")
            x += font.getlength(low) + em / 3
            for step in range(4 * int(em)):
                opacity = round(255 * images.PLUME_OPACITY * step / (4 * em))
                draw.line(
                    [(x + step, y - em / 3), (x + step, y + em / 3)], (*images.PLUME, opacity)
                )
            draw.text((x + 4.3 * em, y), f"{high} ppm", INK, font, "lm")
