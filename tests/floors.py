"""Maps for tests, and measurements on them. benchmarks/maps.py shares these."""

import numpy as np
from PIL import Image
from scipy import ndimage

from plumeswarm import Episode, load_scenario
from plumeswarm.strategies import go_to, head, record, strategy


def write_map(directory, free, resolution=0.05, origin=(0, 0, 0)):
    """Write the boolean array `free`, lowest y first, as a map. Return its YAML file's path."""
    Image.fromarray(np.uint8(free[::-1]) * 254).save(directory / "map.pgm")
    path = directory / "map.yaml"
    path.write_text(f"image: map.pgm\nresolution: {resolution}\norigin: {list(origin)}\n")
    return str(path)


def make_rectangles(*bounds):
    """Return `arena.rectangles` from tuples of (x_min, x_max, y_min, y_max)."""
    return [{"x": [x_min, x_max], "y": [y_min, y_max]} for x_min, x_max, y_min, y_max in bounds]


def is_free_at(free, resolution, origin, points):
    """Return whether `points` (m) lie on free pixels, independently of the product's lookup."""
    column, row = ((np.asarray(points) - origin[:2]) / resolution).astype(int).T
    return free[row.clip(0, free.shape[0] - 1), column.clip(0, free.shape[1] - 1)]


def make_random_map(rng):
    """Return the pixels, resolution and origin of a map with blocks, noise and 1-pixel walls."""
    free = np.ones(rng.integers(40, 70, 2), bool)
    for _ in range(rng.integers(3, 9)):
        (row, column), (height, width) = rng.integers(free.shape), rng.integers(1, 14, 2)
        free[row : row + height, column : column + width] = False
        line = np.linspace(rng.integers(free.shape), rng.integers(free.shape), 200).round()
        free[tuple(line[: rng.integers(40, 200)].astype(int).T)] = False
    free &= rng.random(free.shape) > 0.003
    if rng.random() < 0.5:
        free = np.pad(free, 1)
    return free, rng.choice([0.04, 0.05, 0.1]), (*rng.uniform(-20, 20, 2).round(2).tolist(), 0)


def count_wall_violations(directory, seed):
    """Return how many filament and robot positions on a random map are in a wall, and the total."""
    rng = np.random.default_rng(seed)
    free, resolution, origin = make_random_map(rng)
    (x, y, _), (length, width) = origin, np.array(free.shape) * resolution
    scenario = {
        "arena": {"map": write_map(directory, free, resolution, origin)},
        "wind": {"speed": rng.uniform(0.1, 3), "towards_deg": rng.uniform(-180, 180)},
        "plume": {"spread": rng.uniform(0, 0.3), "lifetime": 10},
        "sources": [{"x": [x, float(x + width)], "y": [y, float(y + length)]}] * 2,
        "robots": {"count": 3, "radius": 0.08, "max_speed": 1, "drive": "omni"},
        "task": {"radius": 1e-6, "time_limit": 15},
    }
    episode = Episode(load_scenario(scenario), "random-walk", seed)
    outline = 0.07 * np.array([(0, 0), (1, 0), (0, 1), (-1, 0), (0, -1), (0.7, 0.7), (-0.7, 0.7)])
    positions = []

    def record_positions(episode):
        filaments = episode.world.atmosphere.get_display_points()
        positions.append(np.column_stack([filaments["x"], filaments["y"]]).astype(float))
        positions.append((episode.poses[:, None, :2] + outline).reshape(-1, 2))

    episode.run(record_positions)
    points = np.concatenate(positions)
    return int((~is_free_at(free, resolution, origin, points)).sum()), len(points)


def measure_plume_length(plume):
    """Return the distance (m) from the first source to the farthest point above the threshold."""
    x_min, y_min, x_max, y_max = plume.scenario.arena.extent
    points = np.mgrid[x_min + 0.03 : x_max : 0.15, y_min + 0.03 : y_max : 0.15].reshape(2, -1).T
    hits = points[plume.gas(points) >= plume.scenario.sensors.gas.threshold_ppm]
    source = plume.atmosphere.get_sources()[0]
    return np.hypot(*(hits - (source["x"], source["y"])).T).max(initial=0)


@strategy(memory=record(x=float, y=float, by_heading=float))
def go_to_goal(robot, params, memory):
    """Drive to the point in `memory`, as a waypoint or by heading straight for it."""
    if memory.by_heading:
        head(robot, memory.x - robot.x, memory.y - robot.y)
    else:
        go_to(robot, memory.x, memory.y)


def reaches_goals(episode, goals, by_heading=False, within=0.1):
    """Return whether every robot of a `go_to_goal` episode comes `within` m of its goal."""
    goals = np.reshape(goals, (-1, 2))
    memories = np.column_stack([goals, [by_heading] * len(goals)])
    episode.controllers.memories.view(float)[:] = memories
    min_distances = np.inf
    while not episode.done and np.max(min_distances) > within:
        episode.step(1 if by_heading else 6)
        min_distances = np.minimum(min_distances, np.hypot(*(episode.poses[:, :2] - goals).T))
    return np.max(min_distances) <= within


def measure_waypoint_success(scenario, seeds, within=0.1):
    """Return the fraction of `seeds` on which a robot comes `within` m of a reachable point."""
    grid, episode = scenario.arena.occupancy_grid, Episode(scenario, go_to_goal)
    distances = ndimage.distance_transform_edt(np.pad(grid.free, 1))[1:-1, 1:-1]
    labels = ndimage.label((distances - 0.5) * grid.resolution > scenario.robots.radius)[0]
    cells = np.argwhere(labels == np.bincount(labels[labels > 0]).argmax())
    (x, y), successes = grid.cell_centres, []
    for seed in seeds:
        episode.reset(seed)
        row, column = np.random.default_rng(seed).choice(cells)
        successes.append(reaches_goals(episode, (x[column], y[row]), within=within))
    return np.mean(successes)
