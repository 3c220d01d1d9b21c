"""The parameters, memory and grid layers of the indoor mode.

Lengths are in scales (`compute_length_scale`; 1 m for a 10 x 10 m arena and a 1 m task radius).
A level is the square root of a mean concentration over the sensor's threshold.
"""

import numpy as np

from plumeswarm.control.strategy import Parameters, switch, tunable
from plumeswarm.jit.decorators import record


class IndoorParameters(Parameters):
    """Parameters of the indoor mode of `bayes-swarm`."""

    indoor: bool = switch(True, "in rooms, search by the gas map; otherwise always by plume cones")
    diffusivity: float = tunable(
        0.17, 0.08, 0.4, "scales: diffusivity over wind speed in the model"
    )
    decay: float = tunable(0.06, 0.03, 0.4, "per scale: the decay of evidence along a streamline")
    footprint: float = tunable(0.35, 0.25, 0.5, "scales: SD of the area that a reading covers")
    mox_filter: float = tunable(0.5, 0.3, 1.2, "s: time constant of the MOX derivative filter")
    mox_gain: float = tunable(2.0, 1.0, 8.0, "correction for the peaks that this filter flattens")
    level_exponent: float = tunable(
        3.0, 2.0, 5.0, "a cell's value rises with its level to this power"
    )
    prior_level: float = tunable(
        1.5, 0.7, 4.0, "the level that is worth as much as unexplored floor"
    )
    inflow_discount: float = tunable(
        0.7, 0.3, 0.9, "fraction of the gas from upwind that is ignored"
    )
    goal_overhead: float = tunable(1.0, 0.3, 4.0, "scales: added to the cost of every goal")
    claim_radius: float = tunable(1.2, 0.6, 3.0, "scales: the area left to a peer around its goal")
    tilt: float = tunable(
        0.7, 0.3, 1.5, "per scale upwind: the gain in log level when ranking peaks"
    )
    max_tilt: float = tunable(0.5, 0.2, 0.9, "limit of that gain")
    max_downwind_tilt: float = tunable(0.9, 0.3, 2.0, "limit of the matching loss downwind")
    prominence: float = tunable(
        0.7, 0.55, 0.85, "fraction of a peak's level that bounds its region"
    )
    open_area: float = tunable(
        0.3, 0.1, 1.0, "scales squared of that region that may be unmeasured"
    )
    passage_area: float = tunable(0.75, 0.0, 2.0, "scales squared that one such cell counts for")
    peak_coverage: float = tunable(
        1.2, 0.7, 2.5, "scales of driving over a peak before declaring it"
    )
    reliable_level: float = tunable(8.0, 2.0, 15.0, "a weaker peak needs proportionally more")
    secondary_exponent: float = tunable(1.0, 0.0, 2.0, "so does a lower one, by this power")
    strong_level: float = tunable(14.0, 6.0, 25.0, "a weaker peak requires more explored floor")
    min_unexplored: float = tunable(
        0.1, 0.03, 0.3, "unexplored fraction that suffices for any peak"
    )
    secondary_level: float = tunable(
        0.25, 0.15, 0.6, "minimum ratio of a peak to the highest level"
    )
    secondary_prominence: float = tunable(
        0.6, 0.35, 0.85, "`prominence` of peaks under the highest"
    )
    source_term_weight: float = tunable(
        0.4, 0.0, 1.0, "weight of net emission in a peak's position"
    )


LEVEL = 0
"""Layer: the estimated level. Layers 1 to 7 belong to `cell_graph` and `wind_grid`."""
GAS_SUM, LEVEL_SUM, COVERAGE, MEASURED = range(8, 12)
"""Layers: weighted sums of concentration and level; nearby driving; that mapped to [0, 1)."""
OUTFLOW, INFLOW, UNEXPLORED, UPPER_LEVEL = range(12, 16)
"""Layers: the level measured downwind; upwind; the fraction never measured; an upper estimate."""
EXPLAINED, TILT, QUEUE = range(16, 19)
"""Layers: the level that known sources explain; and scratch space for flood fills."""
LAYER_COUNT = 19

COVERAGE_UNIT = 0.4
"""The coverage that reduces a cell's uncertainty by a factor e."""
MIN_MEASURED = 0.5
"""The value of `MEASURED` above which a cell's level counts as a measurement."""
MAX_EXPLAINED_FRACTION = 0.8
"""A cell whose level is explained by more than this fraction holds a known source's gas."""
NEAR_RADIUS = 1.0
"""Within this distance of a peak every cell is checked, whatever gas flows into it."""

INDOOR_STATE = record(
    is_indoor=np.bool_,
    scale=float,  # m
    filters=(float, (2, 5)),  # two low-pass stages of x, y, wind x, wind y and the gas signal
    goal_cell=int,  # -1 for none
    goal_deadline=float,  # s
    focus_x=float,  # the strongest peak that is not declared yet
    focus_y=float,
    focus_repeats=float,  # the multiple of the usual coverage that it needs
    focus_time=float,  # s: from then on it counts as stationary
)
