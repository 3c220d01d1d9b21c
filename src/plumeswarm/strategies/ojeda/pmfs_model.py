"""PMFS's inference: a measured map of hit probability, compared with a simulated one per source."""

import math

from plumeswarm.control.robot_state import Maps
from plumeswarm.core.geometry import clamp
from plumeswarm.core.rng import draw_normal_pair, uniform
from plumeswarm.jit.decorators import Array, Record, inline_kernel, kernel
from plumeswarm.strategies.cell_graph import LINKS, get_neighbour, to_index
from plumeswarm.strategies.ojeda import common
from plumeswarm.strategies.ojeda.common import BEARING_X, BEARING_Y, DISTANCE, POSTERIOR, QUEUE
from plumeswarm.strategies.wind_grid import WIND_X, WIND_Y, add_wind_sample, relax_wind

LOG_ODDS, EXPOSURE, CONFIDENCE, MEASURED = range(common.FIRST_FREE_LAYER, 16)
"""Layers: hit log-odds minus the prior's; nearby observation weight; and both as probabilities."""
DENSITY, LOG_LIKELIHOOD, REGION_SIZE, HIT_SUM, HIT_VARIANCE = range(16, 21)
"""Layers: one simulation's filaments; each region's score and side; moments over simulations."""
LAYER_COUNT = 21

HIT_PROBABILITY, MISS_PROBABILITY = 0.6, 0.1
"""The inverse sensor model at the observation's position."""
KERNEL_STRETCH = 1.5
"""Cells added to the kernel's SD along the wind, per m/s."""
UPDATES_PER_OBSERVATION = 5
"""The authors update the map this many times at each position."""
WIND_SWEEPS = 8
COARSE_SIZE, REFINED_REGIONS = 4, 5
"""Side, in cells, of the first candidate regions; and how many are subdivided at each level."""
FILAMENT_COUNT, FILAMENT_STEPS = 6, 50
MAX_FILAMENT_STEP_S = 1.0


@inline_kernel
def _compute_log_odds(probability: float) -> float:
    return math.log(probability / (1.0 - probability))


@kernel
def update_hit_map(params: Record, maps: Maps, layers: Array, observation: Record) -> None:
    """Apply a binary Bayes filter with a kernel that is stretched along the wind."""
    ux, uy, stretch = observation.sniff_east, observation.sniff_north, observation.wind_speed
    along_sd = params.kernel_sd + KERNEL_STRETCH * stretch
    across_sd = params.kernel_sd**2 / along_sd
    prior = clamp(params.hit_prior, 0.01, 0.99)
    target = HIT_PROBABILITY if observation.sniff_gas > 0 else MISS_PROBABILITY
    x, y = 1.0 * observation.sniff_x, 1.0 * observation.sniff_y
    for index in range(common.propagate_from(maps, layers, x, y, 2.0)):
        cell = int(layers[QUEUE, index])
        distance = layers[DISTANCE, cell]
        if distance > 4 * max(along_sd, params.confidence_sd):
            continue
        cosine_squared = (layers[BEARING_X, cell] * ux + layers[BEARING_Y, cell] * uy) ** 2
        precision = cosine_squared / along_sd**2 + (1.0 - cosine_squared) / across_sd**2
        probability = prior + (target - prior) * math.exp(-0.5 * distance**2 * precision)
        change = _compute_log_odds(probability) - _compute_log_odds(prior)
        layers[LOG_ODDS, cell] += UPDATES_PER_OBSERVATION * change
        log_odds = clamp(layers[LOG_ODDS, cell] + _compute_log_odds(prior), -30.0, 30.0)
        layers[MEASURED, cell] = 1.0 / (1.0 + math.exp(-log_odds))
        weight = math.exp(-0.5 * (distance / params.confidence_sd) ** 2)
        density = weight / (math.sqrt(math.tau) * params.confidence_sd)
        layers[EXPOSURE, cell] += UPDATES_PER_OBSERVATION * density
        layers[CONFIDENCE, cell] = 1.0 - math.exp(-layers[EXPOSURE, cell])
        if distance < 1.5:
            row, column = divmod(cell, maps.grid.shape[2])
            add_wind_sample(maps, row, column, 1.0, -ux * stretch, -uy * stretch)


@inline_kernel
def _add_density(layers: Array, cell: int, amount: float, count: int) -> int:
    """Add `amount` to `DENSITY`, listing a new cell in `QUEUE`. Return the new list length."""
    if layers[DENSITY, cell] == 0:
        layers[QUEUE, count] = cell
        count += 1
    layers[DENSITY, cell] += amount
    return count


@inline_kernel
def _move_along_axis(
    maps: Maps, layers: Array, cell: int, offset: float, axis: int
) -> tuple[int, float]:
    """Return the cell and the offset within it after a move of `offset` cells; walls stop it."""
    while abs(offset) > 0.5:
        direction = 2 * axis + (offset < 0)
        if not int(layers[LINKS, cell]) >> direction & 1:
            return cell, clamp(offset, -0.5, 0.5)
        cell, offset = get_neighbour(maps, cell, direction), offset - math.copysign(1.0, offset)
    return cell, offset


@kernel
def simulate_filaments(
    robot: Record, params: Record, maps: Maps, layers: Array, row: int, column: int, size: int
) -> int:
    """Release filaments in a square region and fill `DENSITY`. Return the length of `QUEUE`."""
    count, released, (_, row_count, column_count) = 0, 0, maps.grid.shape
    for _ in range(8 * FILAMENT_COUNT):
        start_row = min(row + int(uniform(robot, 0.0, size)), row_count - 1)
        start_column = min(column + int(uniform(robot, 0.0, size)), column_count - 1)
        cell, dx, dy = to_index(start_row * column_count + start_column), 0.0, 0.0
        if not layers[LINKS, cell]:
            continue
        for _ in range(FILAMENT_STEPS):
            count = _add_density(layers, cell, 1.0, count)
            u, v = layers[WIND_X, cell] / maps.cell, layers[WIND_Y, cell] / maps.cell
            dt = 1.0 / max(abs(u), abs(v), 1.0 / MAX_FILAMENT_STEP_S)
            noise_x, noise_y = draw_normal_pair(robot)
            spread = params.spread * math.sqrt(dt) / maps.cell
            cell, dx = _move_along_axis(maps, layers, cell, dx + u * dt + spread * noise_x, 0)
            cell, dy = _move_along_axis(maps, layers, cell, dy + v * dt + spread * noise_y, 1)
        released += 1
        if released == FILAMENT_COUNT:
            break
    for index in range(count):  # blur by one cell
        cell = to_index(layers[QUEUE, index])
        for direction in range(4):
            if int(layers[LINKS, cell]) >> direction & 1:
                count = _add_density(layers, get_neighbour(maps, cell, direction), 0.4, count)
    return count


@kernel
def _evaluate_region(
    robot: Record,
    params: Record,
    memory: Record,
    maps: Maps,
    layers: Array,
    corner: tuple[int, int],
    size: int,
) -> None:
    """Score the region of `size` cells at `corner` by how well its plume matches the hit map."""
    row, column = corner
    if not maps.grid[LINKS, row : row + size, column : column + size].any():
        return
    count = simulate_filaments(robot, params, maps, layers, row, column, size)
    likelihood, power = 1.0, min(params.discrimination, 0.99)
    for index in range(count):  # relative to an empty plume, so that other cells cancel
        cell = to_index(layers[QUEUE, index])
        simulated = min(params.hit_gain * layers[DENSITY, cell], 1.0)
        weight, measured = power * layers[CONFIDENCE, cell], layers[MEASURED, cell]
        likelihood *= (1.0 - weight * abs(measured - simulated)) / (1.0 - weight * measured)
    score = math.log(clamp(likelihood, 1e-300, 1e300)) if count else -700.0
    maps.grid[LOG_LIKELIHOOD, row : row + size, column : column + size].fill(score)
    maps.grid[REGION_SIZE, row : row + size, column : column + size].fill(size)

    if size == COARSE_SIZE and score > memory.max_score:  # keep the weights within float32
        scale, memory.max_score = math.exp(memory.max_score - score), score
        memory.weight_sum *= scale
        for cell in range(layers.shape[1]):
            layers[HIT_SUM, cell] *= scale
            layers[HIT_VARIANCE, cell] *= scale
    weight = math.exp(score - memory.max_score) if size == COARSE_SIZE else 0.0
    memory.weight_sum += weight
    for index in range(count):
        cell = to_index(layers[QUEUE, index])
        simulated = min(params.hit_gain * layers[DENSITY, cell], 1.0)
        layers[HIT_SUM, cell] += weight * simulated
        layers[HIT_VARIANCE, cell] += weight * simulated**2
        layers[DENSITY, cell] = 0.0


@kernel
def _find_best_cell(layers: Array, size: int) -> int:
    """Return the best-scoring free cell in a region of at least `size` cells; -1 if none."""
    best_cell, best_score = -1, -math.inf
    for cell in range(layers.shape[1]):
        eligible = layers[LINKS, cell] and layers[REGION_SIZE, cell] >= size
        if eligible and layers[LOG_LIKELIHOOD, cell] > best_score:
            best_cell, best_score = cell, layers[LOG_LIKELIHOOD, cell]
    return best_cell


@kernel
def update_posterior(
    robot: Record, params: Record, memory: Record, maps: Maps, layers: Array
) -> None:
    """Recompute `POSTERIOR` coarse to fine, and `HIT_VARIANCE` over the coarse regions."""
    for sweep in range(WIND_SWEEPS):
        relax_wind(maps, layers, sweep % 2 == 1)
    layers[HIT_SUM].fill(0.0)
    layers[HIT_VARIANCE].fill(0.0)
    memory.max_score, memory.weight_sum = -700.0, 1e-30
    for row in range(0, maps.grid.shape[1], COARSE_SIZE):
        for column in range(0, maps.grid.shape[2], COARSE_SIZE):
            _evaluate_region(robot, params, memory, maps, layers, (row, column), COARSE_SIZE)
    for size in COARSE_SIZE, COARSE_SIZE // 2:
        for _ in range(REFINED_REGIONS):
            row, column = divmod(max(_find_best_cell(layers, size), 0), maps.grid.shape[2])
            if maps.grid[REGION_SIZE, row, column] == size:
                row, column, half = row - row % size, column - column % size, size // 2
                for child in range(4):
                    corner = row + half * (child // 2), column + half * (child % 2)
                    _evaluate_region(robot, params, memory, maps, layers, corner, half)
    max_score = layers[LOG_LIKELIHOOD, _find_best_cell(layers, 0)]
    total = 1e-30
    for cell in range(layers.shape[1]):
        if layers[LINKS, cell]:
            total += math.exp(layers[LOG_LIKELIHOOD, cell] - max_score)
    for cell in range(layers.shape[1]):
        weight = math.exp(min(layers[LOG_LIKELIHOOD, cell] - max_score, 0.0)) / total
        layers[POSTERIOR, cell] += (1.0 - params.smoothing) * (weight - layers[POSTERIOR, cell])
        mean = layers[HIT_SUM, cell] / memory.weight_sum
        layers[HIT_VARIANCE, cell] = max(
            layers[HIT_VARIANCE, cell] / memory.weight_sum - mean**2, 0
        )
    common.normalise_posterior(layers)
