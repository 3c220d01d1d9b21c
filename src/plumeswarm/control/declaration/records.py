"""State of perception and of the default declarer, stored in each robot's record."""

import numpy as np

from plumeswarm.jit.decorators import record

MAX_CANDIDATES = 8
"""Number of source candidates that a robot tracks at once."""
MAX_PASSES = 8
"""Number of downwind passes stored per candidate."""

CANDIDATE = record(
    gas=float,  # ppm at the head of a plume; 0 for an empty slot
    x=float,  # the head: the strong hit that is farthest upwind
    y=float,
    upwind_x=float,
    upwind_y=float,
    owner_id=int,  # the robot that may orbit it
    assigned_time=float,  # s: when it was assigned to that robot
    last_hit=float,  # s
    peaks=(float, MAX_PASSES),  # ppm: the maximum of each downwind pass, newest first
    background=float,  # ppm: the recent maximum just upwind
    bracketed=np.bool_,  # a clean upwind crossing was completed since the last pass
    has_edge=np.bool_,  # much weaker gas was measured near the head
    upwind_strips=int,  # bit mask of the clean strips of the current upwind crossing
    downwind_strips=int,  # the same for the downwind crossing
)

EVIDENCE = record(
    mox_variance=float,  # variance of the tracked resistance, relative to one reading's
    orbit=float,  # rad: bearing of the orbit setpoint from the candidate
    orbit_time=float,
    reference_gas=float,  # ppm: the team's strongest recent gas
    candidates=(CANDIDATE, MAX_CANDIDATES),
)
