"""Colour classification by hue and saturation, which do not depend on brightness."""

import itertools
import math
from collections.abc import Sequence

import numpy as np

from plumeswarm.vision.config import MIN_CHROMA

HUE_UNIT = math.radians(12)
SATURATION_UNIT = 0.2
"""One unit of colour distance: about a patch's variation across a room."""

MAX_DISTANCE = 3.0
AMBIGUITY_MARGIN = 1.0
"""A blob matches each colour whose distance is within this margin of the nearest one's."""
FAMILY_HUE = math.radians(20)


def rgb_to_hue_saturation_chroma(rgb: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return the hue (rad), saturation (0 to 1) and chroma (0 to 255) of each RGB triple."""
    red, green, blue = np.asarray(rgb, float).reshape(-1, 3).T
    value = np.maximum(np.maximum(red, green), blue)
    chroma = value - np.minimum(np.minimum(red, green), blue)
    hue = np.arctan2(math.sqrt(3) * (green - blue), 2 * red - green - blue)
    return hue, chroma / np.maximum(value, 1), chroma


def _compute_hue_distances(hues: np.ndarray, others: np.ndarray) -> np.ndarray:
    return math.pi - np.abs(np.abs(hues[:, None] - others) - math.pi)


def compute_colour_distances(rgb: np.ndarray, others: np.ndarray) -> np.ndarray:
    """Return the distance matrix from `rgb` to `others`, in HUE_UNIT and SATURATION_UNIT."""
    (hue, saturation, _), (other_hue, other_saturation, _) = (
        rgb_to_hue_saturation_chroma(rgb),
        rgb_to_hue_saturation_chroma(others),
    )
    saturation_difference = saturation[:, None] - other_saturation
    return np.hypot(
        _compute_hue_distances(hue, other_hue) / HUE_UNIT, saturation_difference / SATURATION_UNIT
    )


class Palette:
    """The colours in use. `marker_colours` lists each marker's colour names."""

    def __init__(
        self,
        colours: dict[str, list[list[int]]],
        marker_colours: Sequence[Sequence[str]],
        background: Sequence[Sequence[int]] = (),
    ) -> None:
        self.names = sorted({name for names in marker_colours for name in names})
        counts = [len(colours[name]) for name in self.names]
        self._samples = np.array([rgb for name in self.names for rgb in colours[name]], float)
        self._starts = np.cumsum([0, *counts[:-1]])
        self.table = self._build_lookup_table(
            np.repeat(self._group_by_hue(marker_colours), counts), background
        )
        """The colour class (0 for none), indexed by the top five bits of blue, green and red."""

    def compute_distances(self, rgb: np.ndarray) -> np.ndarray:
        """Return the distance from each `rgb` to each palette colour; infinite for a non-match."""
        distance = np.minimum.reduceat(
            compute_colour_distances(rgb, self._samples), self._starts, axis=1
        )
        distance[
            distance
            > np.minimum(distance.min(axis=1, keepdims=True) + AMBIGUITY_MARGIN, MAX_DISTANCE)
        ] = np.inf
        return distance

    def _group_by_hue(self, marker_colours: Sequence[Sequence[str]]) -> np.ndarray:
        """Return each colour's class. Similar hues share one, unless one marker has both.

        Single pixels cannot separate red from pink, but a blob's mean colour can.
        """
        hues = rgb_to_hue_saturation_chroma(self._samples[self._starts])[0]
        hue_distances, colour_class = _compute_hue_distances(hues, hues), np.arange(len(hues)) + 1
        markers = [[self.names.index(name) for name in names] for names in marker_colours]
        for a, b in sorted(
            itertools.combinations(range(len(hues)), 2), key=hue_distances.__getitem__
        ):
            pair = {colour_class[a], colour_class[b]}
            if hue_distances[a, b] < FAMILY_HUE and not any(
                pair <= set(colour_class[m]) for m in markers
            ):
                colour_class[colour_class == colour_class[b]] = colour_class[a]
        return colour_class

    def _build_lookup_table(
        self, colour_classes: np.ndarray, background: Sequence[Sequence[int]]
    ) -> np.ndarray:
        cells = (np.indices((32, 32, 32)).reshape(3, -1).T[:, ::-1] << 3) + 3.5
        hue, saturation, chroma = rgb_to_hue_saturation_chroma(cells)
        best, table = np.full(len(cells), np.inf), np.zeros(len(cells), np.uint8)
        for colour_class, *sample in zip(
            colour_classes, *rgb_to_hue_saturation_chroma(self._samples), strict=True
        ):
            hue_distance = _compute_hue_distances(hue, sample[0])[:, 0] / HUE_UNIT
            distance = np.hypot(hue_distance, (saturation - sample[1]) / SATURATION_UNIT)
            is_saturated = (saturation > 0.45 * sample[1]) & (
                chroma > max(0.2 * sample[2], MIN_CHROMA)
            )
            is_nearer = is_saturated & (hue_distance < MAX_DISTANCE) & (distance < best)
            best[is_nearer], table[is_nearer] = distance[is_nearer], colour_class
        if background:
            table[
                compute_colour_distances(cells, np.array(background)).min(axis=1)
                < np.minimum(best, 1.5)
            ] = 0
        return table
