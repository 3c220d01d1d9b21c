"""The parameters, memory and beacon of `bayes-swarm`."""

import numpy as np

from plumeswarm.control.strategy import Grid, switch, tunable
from plumeswarm.jit.decorators import record
from plumeswarm.strategies.bayes.indoor.state import INDOOR_STATE, LAYER_COUNT, IndoorParameters
from plumeswarm.utils.limits import MAX_ROBOTS, MAX_SOURCES


class BayesSwarm(IndoorParameters):
    """Parameters of `bayes-swarm`: the open-air mode's, and the switches of both modes."""

    reach: float = tunable(0.85, 0.5, 3.0, "length of a plume, over sqrt(arena side x task radius)")
    clearing: float = tunable(2.7, 1.0, 6.0, "how much one clean pass takes off the map")
    along_wind: float = tunable(0.36, 0.1, 1.0, "value of a metre along the wind; across it is 1")
    lean: float = tunable(
        0.4, 0.0, 0.8, "how much of a metre driven upwind later tracking recovers"
    )
    horizon: float = tunable(0.23, 0.05, 1.5, "arena sides: added to the cost of every leg")
    far_first: float = tunable(2.2, 0.3, 15.0, "extra value of ground an arena side from the team")
    lane: float = tunable(1.0, 0.3, 2.5, "arena sides per robot: the width that a leg claims")
    hottest: float = tunable(3.0, 1.5, 20.0, "cap on a cell's value, as a multiple of the mean")
    surge: float = tunable(0.75, 0.2, 3.0, "task radii: how far to press on past the last hit")
    curiosity: float = tunable(50.0, 10.0, 150.0, "task radii of progress that a test is worth")
    patience: float = tunable(10.0, 4.0, 30.0, "task radii driven with no hit before a track ends")
    weakest: float = tunable(3.0, 1.0, 10.0, "thresholds: the least gas expected beside a source")
    likely: float = tunable(
        0.45, 0.2, 0.9, "the estimate's probability at which verification starts"
    )
    ring: float = tunable(0.72, 0.5, 1.1, "task radii: the radius of the verification ring")
    passes: float = tunable(2.4, 1.0, 5.0, "clean passes above and hits below, to declare")
    wary: float = tunable(1.6, 0.5, 4.0, "more passes for each factor e that the gas is weak by")
    early: float = tunable(3.0, 0.5, 6.0, "more passes before the team knows strong gas")
    flat: float = tunable(1.0, 0.2, 4.0, "more passes if the gas never rose during the track")
    trust: float = tunable(0.3, 0.05, 1.0, "fewer passes for each factor e of the estimate's odds")
    review: float = tunable(2.0, 0.5, 5.0, "arena sides driven with no news before a second look")
    share: bool = switch(True, "use peers' hits and misses")
    divide: bool = switch(True, "leave to peers the ground and the plumes that they have taken")
    plan: bool = switch(True, "explore by the map; otherwise by random legs across the wind")
    explain: bool = switch(True, "known sources explain their own gas")
    undo_lag: bool = switch(True, "undo a MOX sensor's lag before calling a hit")
    circle: bool = switch(True, "verify an estimate by orbiting it; otherwise declare it at 98%")


BELIEF, UNCLAIMED_VALUE, DETECTION_VALUE, PERMEABLE, MAX_GAS, UP_X, UP_Y = range(7)
"""Layers: source intensity; two planning values; gas permeability; maximum gas; wind."""
GRID = Grid(layers=LAYER_COUNT, cells=2304, belief=BELIEF)

RANGE_BINS, LATERAL_BINS = 24, 8
CANDIDATE_COUNT = RANGE_BINS * LATERAL_BINS
"""Source candidates per track: distances upwind of a hit, by lateral offsets."""

LOG_CAPACITY = 128

OBSERVATION = record(
    sniff=np.uint16,  # sequence number; repeated until the next, to tolerate packet loss
    sniff_x=np.float32,
    sniff_y=np.float32,
    up_x=np.float32,  # the upwind direction; indoors, the negated wind in m/s
    up_y=np.float32,
    sniffed=np.float32,  # ppm; zero for a miss
    sweep=np.float32,  # m moved across the wind since the last observation
    swing=np.float32,  # rad that the wind has turned since then
    explained=np.float32,  # how well a known source or a peer's plume accounts for the gas, 0 to 1
)
"""Several steps' readings, summarised as one hit or miss."""

PAYLOAD = record(
    OBSERVATION,
    goal_x=np.float32,  # the end of its leg
    goal_y=np.float32,
    found_x=np.float32,  # the last source that it located, and the peak ppm there
    found_y=np.float32,
    found_peak=np.float32,
)
"""In the header, `best`, `best_x` and `best_y` are a track's peak (or zero) and its last hit."""

SCALES = record(
    side=float,  # m: of a square with the arena's area
    reach=float,  # m: how far a plume is taken to carry
    crossing_s=float,  # to drive one side
    radius_s=float,  # to drive one task radius
    stride=int,  # steps per observation
    miss_batch_size=int,  # misses merged into one map update: about one cell of travel
    forgetting=float,  # of the prevailing wind, per observation
    width_ratio=np.float32,  # the cone's width in the open, over its width here
)

ACCUMULATOR = record(
    samples=int,
    hits=int,
    sum_x=float,
    sum_y=float,
    sum_gas=float,
    sum_ratio=float,  # a MOX's Rs/R0: over this observation, in the last one, and one step ago
    last_ratio=float,
    level=float,
    pending=np.bool_,  # a MOX hit that awaits confirmation by the next reading
    pending_x=float,
    pending_y=float,
    pending_level=float,
)

TEAM_STATE = record(
    last_sequence=(np.uint16, MAX_ROBOTS),  # the last observation processed from each peer
    up_x=float,  # the prevailing wind comes from this direction; not a unit vector
    up_y=float,
    sources_seen=int,
    emission_probability=(np.float32, MAX_SOURCES),  # whether each known source still emits, 0 to 1
    peaks=(np.float32, MAX_SOURCES),  # ppm measured at each known source; zero if unknown
    team_peak=float,
    replan_time=float,
    review_time=float,
    log_count=int,
    log=(np.float32, (LOG_CAPACITY, 7)),
)

SOURCE_TRACK = record(
    tracking=np.bool_,
    reviewing=np.bool_,  # it follows gas that a known source explains
    track_start_time=float,
    hit_time=float,
    deadline=float,
    cooldown_end_time=float,
    cast_side=float,  # 1 for the left of upwind, -1 for the right; 0 before the first cast
    cast_width=float,
    first_gas=float,
    recent_gas=float,
    peak_x=float,
    peak_y=float,
    course_x=float,
    course_y=float,
    best_x=float,  # the best estimate, and the probability that the source is near it
    best_y=float,
    best_probability=float,
    xs=(np.float32, CANDIDATE_COUNT),
    ys=(np.float32, CANDIDATE_COUNT),
    strengths=(np.float32, CANDIDATE_COUNT),  # thresholds of gas that each would give beside itself
    weights=(float, CANDIDATE_COUNT),
    planning_weights=(np.float32, CANDIDATE_COUNT),
)

VERIFICATION = record(
    verifying=np.bool_,
    next_verification_time=float,  # no test begins before this time
    ring_x=float,
    ring_y=float,
    ring_side=float,  # 1 anticlockwise, -1 clockwise
    ring_angle=float,  # from dead upwind; it only grows
    ring_progress_time=float,  # when it last did
    pass_end_angle=float,
    upwind_pass=np.bool_,  # which kind of pass this is
    passed=np.bool_,
    passes=float,
    upwind_gas=float,  # the most in the latest pass of each kind
    downwind_gas=float,
)

MEMORY = record(SCALES, ACCUMULATOR, TEAM_STATE, SOURCE_TRACK, VERIFICATION, INDOOR_STATE)
