"""Measure buildings: `maps.py [MAP.yaml]...`. `office`, open and closed, is always included."""

import sys
import tempfile
import time
from pathlib import Path

import numpy as np
from scipy import ndimage

from plumeswarm import Episode, Plume, load_scenario

sys.path.append(str(Path(__file__).parents[1] / "tests"))
import floors

SEEDS = range(1000, 1020)
RANDOM_MAP_SEEDS = range(1000, 1100)
CLOSED_WINDOWS = floors.make_rectangles((0, 0.2, 0, 10), (15.8, 16, 0, 10))


def make_scenario(arena, towards_deg=0):
    """Return `arena` with a wind, five robots and a source anywhere."""
    x_min, y_min, x_max, y_max = load_scenario({"arena": arena}).arena.extent
    source = {"x": [x_min, x_max], "y": [y_min, y_max]}
    wind = {"speed": 0.5, "towards_deg": towards_deg}
    return load_scenario(
        {"arena": arena, "wind": wind, "sources": [source], "robots": {"count": 5}}
    )


def measure_real_time_factor(episode, seed):
    """Return simulated seconds per CPU second. The warm-up counts only as CPU time."""
    start = time.process_time()
    episode.reset(seed)
    episode.run()
    return episode.time / (time.process_time() - start)


def find_central_point(arena):
    """Return the point with 0.3 m of clearance that is nearest to the centre of `arena`."""
    grid = load_scenario({"arena": arena}).arena.occupancy_grid
    rows, columns = np.nonzero(ndimage.distance_transform_edt(grid.free) * grid.resolution > 0.3)
    x, y = grid.cell_centres
    nearest = np.hypot(x[columns] - x.mean(), y[rows] - y.mean()).argmin()
    return {"x": float(x[columns[nearest]]), "y": float(y[rows[nearest]])}


def measure_arena(name, arena):
    start = time.process_time()
    # No declaration is correct at this radius, so episodes run to the time limit.
    episode = Episode(
        load_scenario(make_scenario(arena), {"task": {"rule": "declare", "radius": 1e-6}})
    )
    print(f"{name}: ready in {time.process_time() - start:.2f} s")
    factors = [measure_real_time_factor(episode, seed) for seed in SEEDS[:10]]
    print(f"  {np.median(factors):.0f}x real time at the median, {min(factors):.0f}x at worst")
    for towards_deg in 0, 90, 180, 270:
        scenario = make_scenario(arena, towards_deg)
        lengths = np.array([floors.measure_plume_length(Plume(scenario, seed)) for seed in SEEDS])
        central = Plume(load_scenario(scenario, {"sources": [find_central_point(arena)]}), SEEDS[0])
        print(
            f"  towards {towards_deg}: {floors.measure_plume_length(central):.1f} m of plume from "
            f"the centre; {(lengths >= 3).sum()} of {len(SEEDS)} random sources give 3 m"
        )
    scenario = load_scenario({"arena": arena, "task": {"time_limit": 300}})
    success = floors.measure_waypoint_success(scenario, range(1000, 1500))
    print(f"  {success:.1%} of 500 waypoints reached")


def main():
    Episode(load_scenario("field", {"arena.circles": [{"x": 1, "y": 1, "radius": 1}]})).step()
    measure_arena("office", {"map": "office"})
    measure_arena("closed office", {"map": "office", "rectangles": CLOSED_WINDOWS})
    for path in sys.argv[1:]:
        measure_arena(path, {"map": path})
    with tempfile.TemporaryDirectory() as directory:
        counts = [floors.count_wall_violations(Path(directory), seed) for seed in RANDOM_MAP_SEEDS]
    violations, total = np.sum(counts, axis=0)
    print(f"{len(counts):,} random maps: {violations} of {total:,} positions in a wall")


if __name__ == "__main__":
    main()
