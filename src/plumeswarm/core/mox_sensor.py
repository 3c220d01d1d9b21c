"""Metal-oxide gas sensors: data sheets, and the calibration curve in both directions."""

import math
from typing import NamedTuple


class MoxDataSheet(NamedTuple):
    """Rs/R0 = min(air, a * ppm^b), followed by a first-order lag with two time constants."""

    r0_ohm: float
    air: float
    a: float
    b: float
    rise_s: float
    decay_s: float

    @property
    def floor_ppm(self) -> float:
        """The reading (ppm) in clean air."""
        return ratio_to_ppm(self.air, self.a, self.b)


DATA_SHEETS = {
    "tgs2600": MoxDataSheet(50e3, 1.0, 0.6796, -0.3196, 4.8, 18.75),
    "tgs2620": MoxDataSheet(3e3, 21.0, 62.32, -0.7155, 2.96, 15.71),
}
"""Fits for ethanol, as GADEN uses them."""


def ppm_to_ratio(ppm: float, air: float, a: float, b: float) -> float:
    """Return the steady-state Rs/R0 at a concentration of `ppm`."""
    return min(air, a * math.pow(ppm, b)) if ppm > 1e-9 else air


def ratio_to_ppm(ratio: float, a: float, b: float) -> float:
    """Return the concentration (ppm) whose steady-state Rs/R0 is `ratio`."""
    return math.pow(max(ratio, 1e-9) / a, 1.0 / b)
