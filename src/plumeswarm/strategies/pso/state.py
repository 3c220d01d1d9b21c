"""The parameters, memory and payload of the PSO core."""

from enum import IntEnum

import numpy as np
from pydantic import Field

from plumeswarm.control.strategy import Parameters, switch, tunable
from plumeswarm.jit.decorators import Record, inline_kernel, record


class Pso(Parameters):
    """Constants and switches of the PSO variants. Lengths are in task radii."""

    chi: float = tunable(0.5, 0.3, 0.95, "the constriction factor")
    c1: float = tunable(2.0, 0.0, 3.0, "pull to the robot's own best")
    c2: float = tunable(2.0, 0.5, 3.0, "pull to the niche's best")
    stride: float = tunable(0.5, 0.2, 8.0, "task radii: the most that one iteration moves")
    search_leg: float = tunable(60.0, 10.0, 200.0, "s: straight runs while there is no best")

    wind_forbidden: bool = switch(False, "wind utilisation I: in odour, never move downwind")
    forbidden_deg: float = tunable(45.0, 10.0, 90.0, "half-angle of the forbidden area")
    wind_braking: bool = switch(False, "wind utilisation II: in odour, slow down unless upwind")
    wind_weights: bool = switch(False, "Gong: trust a best more when it lies upwind")

    detect_respond: bool = switch(False, "forget a best that has stopped changing")
    stale_iterations: int = tunable(20, 2, 40, "m_max: iterations with an unchanged best")
    spread_phase: bool = switch(False, "spread only after several such resets, not after each")
    critical_limit: int = tunable(1, 0, 4, "n_max: resets before the niche spreads")
    spread_iterations: int = tunable(10, 3, 80, "how long a spread lasts")
    forget_found: bool = switch(False, "declare and close: start afresh when the source is found")

    charged: bool = switch(False, "every second robot repels its like")
    charge: float = tunable(2.0, 0.3, 6.0, "Q, the same for all, with lengths in task radii")
    core_radius: float = tunable(2.0, 0.5, 8.0, "task radii: r_core; r_reg is twice this")

    niche_size: int = Field(0, ge=0, description="most robots in a niche at the start; 0 for all")
    main_robot: bool = switch(False, "each niche has a main robot, which repels the others")
    draft: bool = switch(False, "a robot that comes near another niche's main robot joins it")
    attract_radius: float = tunable(1.5, 0.5, 6.0, "task radii: r_attract")
    main_follows_best: bool = switch(False, "modified main robot movement")
    main_spread: bool = switch(False, "of two niches on one source, the weaker's main leaves")
    members_follow: bool = switch(False, "modified main spread: its members leave with it")
    charge_limit: bool = switch(False, "charged robots stay in a safe area round their main robot")
    charged_area: float = tunable(2.0, 0.1, 2.0, "d of Eq. 20 and 21, as a multiple of r_reg")

    ranged: bool = switch(False, "ranged multi-niche: niches repel, and hold their members")
    niche_charges: bool = switch(False, "robots of different niches repel each other")
    adaptive: bool = switch(False, "Zhang: niches form round hits, shed robots and merge")
    niche_radius: float = tunable(4.0, 1.5, 10.0, "task radii: r_A, r_restrict and Zhang's R")
    taboo: bool = switch(False, "keep away from the sources that are known")
    taboo_radius: float = tunable(3.0, 1.0, 8.0, "task radii: r_src")
    crowding_power: float = tunable(1.0, 0.5, 3.0, "Zhang's beta")
    crowding_limit: float = tunable(2.0, 1.0, 5.0, "Zhang's m_0")
    shed_share: float = tunable(0.3, 0.1, 0.7, "Zhang's lambda")

    upwind_gain: float = Field(0.0, ge=0, description="strides upwind in odour; not in the paper")
    upwind_best: bool = switch(False, "ours: store a best upwind of its reading")
    lead: float = tunable(4.0, 1.0, 8.0, "task radii: the distance from a reading to its best")
    fresh_fitness: bool = switch(False, "ours: the fitness is the lag-corrected reading")
    ignore_known: bool = switch(False, "ours: ignore gas in the plume of a known source")
    ignore: float = tunable(6.0, 1.0, 20.0, "task radii of a known source's plume to ignore")
    crosswind_search: bool = switch(False, "ours: search across the wind while there is no best")
    search_spread_deg: float = tunable(30.0, 2.0, 90.0, "search legs are this near crosswind")
    first_slant_deg: float = tunable(0.0, 0.0, 60.0, "the first crossing leans this far upwind")
    lane_delay: float = tunable(1.0, 0.5, 3.0, "arena widths of driving before lanes apply")
    lane_slant_deg: float = tunable(50.0, 0.0, 80.0, "the most that a leg leans towards its lane")
    lane_drift: float = tunable(0.1, 0.0, 0.5, "arena lengths that a lane moves per width driven")
    cast: bool = switch(False, "ours: sweep across the wind about the best when odour is lost")
    cast_slope: float = tunable(0.25, 0.05, 0.8, "a sweep's half-width per distance without odour")
    confirm_delay: float = Field(
        0.0, ge=0, description="ours: task radii driven without odour before orbiting a candidate"
    )
    private_best: bool = switch(False, "a control: no robot adopts another's best or phase")


class Mechanism(IntEnum):
    """Indices into `memory.activations`, which counts how often each mechanism has acted."""

    ITERATION = 0  # of Eq. 1
    WIND_FORBIDDEN = 1  # a move was cancelled
    WIND_BRAKING = 2  # a move was shortened by `SIGNIFICANT_FRACTION` or more
    CHARGE = 3  # the repulsion was `SIGNIFICANT_FRACTION` of a stride or more
    MAIN_REPULSION = 4  # likewise
    MAIN_MOVEMENT = 5  # Eq. 18 replaced Eq. 16
    CHARGE_LIMIT = 6  # a charged robot was recalled
    NICHE_REPULSION = 7  # Eq. 24 or per-niche charges, `SIGNIFICANT_FRACTION` of a stride or more
    RESTRICTION = 8  # Eq. 26 replaced a move
    CRITICAL_PHASE = 9
    SPREAD_PHASE = 10
    FOUND_RESET = 11
    DRAFT = 12
    MAIN_SPREAD = 13
    SHEDDING = 14
    MERGING = 15


SIGNIFICANT_FRACTION = 0.1


NO_NICHE = -1
"""The niche of robots in Zhang's main swarm."""

MEMORY = record(
    vx=float,  # V: displacement per iteration, m
    vy=float,
    target_x=float,
    target_y=float,
    next_iteration=float,  # s
    own=float,  # p_i: the robot's own best reading, and where
    own_x=float,
    own_y=float,
    seen_best=float,  # the niche's best at the last iteration
    stale=int,
    sources_seen=int,
    founded=int,  # adaptive niches that this robot has started
    rejoin_time=float,  # s: a robot that was shed stays out of niches until then
    activations=(int, len(Mechanism)),
    hit_time=float,  # s: the last reading that was offered as a best
    cast_side=float,  # 1 for the left of upwind, -1 for the right, 0 outside a cast
)

PAYLOAD = record(
    epoch=np.int32,  # counts the niche's resets; a best from an older epoch is void
    criticals=np.int32,  # n
    spread_until=np.float32,  # s
    leaving_until=np.float32,  # s: a main spread is under way, towards (goal_x, goal_y)
    goal_x=np.float32,
    goal_y=np.float32,
    own=np.float32,
    vx=np.float32,
    vy=np.float32,
    born=np.float32,  # s: t_0
)


@inline_kernel
def compute_iteration_time(robot: Record, params: Record) -> float:
    """Return the duration (s) of one PSO iteration: the time needed to drive `params.stride`."""
    return max(robot.dt, params.stride * robot.task_radius / robot.max_speed)


@inline_kernel
def reset_bests(memory: Record, beacon: Record) -> None:
    """Clear the personal best and the niche best."""
    memory.own = memory.seen_best = beacon.best = 0.0
    memory.stale = 0


@inline_kernel
def count_activation(memory: Record, mechanism: Mechanism, has_acted: bool) -> None:
    """Increment the counter of `mechanism` if `has_acted`."""
    memory.activations[mechanism.value] += has_acted
