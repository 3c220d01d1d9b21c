"""The equations of Jatmiko et al. (2016), by the paper's numbers, with misprints corrected."""

import math

from plumeswarm.core.geometry import normalize_vector, vector_length
from plumeswarm.jit.decorators import inline_kernel


@inline_kernel
def compute_velocity(
    chi: float, v: float, cognitive: float, own: float, social: float, best: float
) -> float:
    """Return Eq. 1 on one axis. The weights are c * rand(); `own` and `best` are p - x."""
    return chi * (v + cognitive * own + social * best)


@inline_kernel
def compute_wind_cosine(vx: float, vy: float, wind_x: float, wind_y: float) -> float:
    """Return cos(theta) between a velocity and the wind (Eq. 5); 0 if either is zero."""
    norm_product = vector_length(vx, vy) * vector_length(wind_x, wind_y)
    return (vx * wind_x + vy * wind_y) / norm_product if norm_product > 1e-12 else 0.0


@inline_kernel
def compute_forbidden_gain(cosine: float, forbidden: float) -> float:
    """Return 0 within the half-angle `forbidden` (rad) of downwind, else 1 (Eq. 6)."""
    return 0.0 if cosine > math.cos(forbidden) else 1.0


@inline_kernel
def compute_braking_gain(cosine: float) -> float:
    """Return chi_theta (Eq. 8): 0 directly downwind, 1 directly upwind."""
    return 0.5 * (1.0 - cosine)


@inline_kernel
def compute_wind_weight(dx: float, dy: float, wind_x: float, wind_y: float) -> float:
    """Return our form of Gong's factor on c1 or c2: 1.5 for a best upwind, 0.5 downwind."""
    return 1.0 - 0.5 * compute_wind_cosine(dx, dy, wind_x, wind_y)


@inline_kernel
def compute_charge_force(dx: float, dy: float, charge: float, core: float, reach: float) -> float:
    """Return the magnitude of the repulsion between charged robots (dx, dy) apart (Eq. 11)."""
    distance = vector_length(dx, dy)
    return charge**2 / max(distance, core) ** 2 if distance <= reach else 0.0


@inline_kernel
def compute_main_force(dx: float, dy: float, charge: float, core: float) -> float:
    """Return the magnitude of the repulsion between main robots (dx, dy) apart (Eq. 15)."""
    return charge**2 / core**2 if vector_length(dx, dy) < 2 * core else 0.0


@inline_kernel
def compute_safe_radius(attract: float, area: float, charged_robots: int) -> float:
    """Return the safe area's radius (Eq. 19 to 21); `area` is the width per charged robot."""
    return max(attract, area * max(2, charged_robots))


@inline_kernel
def compute_midpoint(low: float, high: float) -> float:
    """Return the midpoint of `low` and `high` (Eq. 22 on one axis)."""
    return low + 0.5 * (high - low)


@inline_kernel
def compute_niche_force(dx: float, dy: float, charge: float, radius: float, weaker: bool) -> float:
    """Return the magnitude of the force on the weaker of two overlapping niches (Eq. 23)."""
    distance = vector_length(dx, dy)
    return charge**2 / max(distance, 1e-3) ** 2 if weaker and distance <= 2 * radius else 0.0


@inline_kernel
def compute_niche_charge(charge: float, niche: int, team_size: int) -> float:
    """Return the charge of a member of `niche` (section VII.g): from `charge` to twice that."""
    return charge * (1.0 + niche % team_size / team_size)


@inline_kernel
def restrict_velocity(
    vx: float, vy: float, dx: float, dy: float, radius: float
) -> tuple[float, float]:
    """Return (vx, vy), or the offset (dx, dy) to the centre if it leaves the niche (Eq. 26)."""
    return (dx, dy) if vector_length(dx - vx, dy - vy) > radius else (vx, vy)


@inline_kernel
def compute_taboo_velocity(
    dx: float, dy: float, radius: float, min_length: float
) -> tuple[float, float]:
    """Return X - S, at least `min_length` long, within `radius` of a source; else 0 (Eq. 27)."""
    distance = vector_length(dx, dy)
    if distance > radius:
        return 0.0, 0.0
    ux, uy = normalize_vector(dx, dy) if distance > 1e-9 else (1.0, 0.0)
    return ux * max(distance, min_length), uy * max(distance, min_length)


@inline_kernel
def compute_crowding(distance: float, radius: float, power: float) -> float:
    """Return one robot's term of the aggregation degree m (Eq. 28 and 29)."""
    return max(0.0, 1.0 - (distance / radius) ** power)


@inline_kernel
def compute_shed_count(size: int, fraction: float, age: float, aggregation: float) -> int:
    """Return how many robots rejoin the main swarm (Eq. 30). `age` is in iterations."""
    return int(size * fraction / (1.0 + math.exp(-age * aggregation / size)))


@inline_kernel
def should_merge(
    distance: float, radius: float, ax: float, ay: float, bx: float, by: float
) -> bool:
    """Return whether niches with bests `distance` apart and velocities a and b merge (Eq. 31)."""
    return distance < 2 * radius and ax * bx + ay * by > 0
