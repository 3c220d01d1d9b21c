"""3D gas: agreement with GADEN, step time and scaling. Usage: `gas.py SCENES RECORDINGS`.

SCENES holds A1.yaml to E4.yaml from `plumeswarm convert gaden`, and RECORDINGS holds GADEN's gas
in the same scenes as field files, A1.npz to E4.npz.
"""

import sys
import time
from pathlib import Path

import numpy as np

from plumeswarm import Plume, load_scenario

SCENES, RECORDINGS = map(Path, sys.argv[1:3])
SEED = 1000


def get_air_points(name):
    """Return the (x, y) of a recording's air cells, and its time mean (ppm) in each."""
    recording = np.load(RECORDINGS / f"{name}.npz")
    mean = recording["ppm"].mean(axis=0, dtype=float)
    points = np.stack(np.meshgrid(recording["x"], recording["y"]), axis=-1)
    return points[np.isfinite(mean)], mean[np.isfinite(mean)]


def measure_agreement(name):
    """Return the fraction of cells over 0.1 ppm whose 300 s means are within a factor of two."""
    (points, expected), plume = get_air_points(name), Plume(SCENES / f"{name}.yaml", SEED)
    mean, stride = 0.0, round(2 / plume.scenario.task.dt)
    for _ in range(150):
        mean += plume.gas(points) / 150
        plume.series(points[:0], stride)
    low, high = np.minimum(mean, expected), np.maximum(mean, expected)
    return (high <= 2 * low)[high > 0.1].mean()


def time_step(scenario, points, step_count):
    """Return the CPU time (us) of a step with samples at `points`, and the filament count."""
    plume = Plume(scenario, SEED)
    plume.series(points, 2)
    start = time.process_time()
    plume.series(points, step_count)
    return (time.process_time() - start) / step_count * 1e6, len(plume.filaments)


def make_a3_job(factor, sample_count):
    """Return scene A3 with `factor` times the filaments and the samples."""
    overrides = {"task.dt": 0.1, "plume.warm_up": 250, "plume.release_rate": 10 * factor}
    points = np.random.default_rng(SEED).choice(get_air_points("A3")[0], sample_count * factor)
    return load_scenario(SCENES / "A3.yaml", overrides), points


def make_wide_job(factor, sample_count):
    """Return A3's release from each of `factor` sources, in open air that many times as wide."""
    plume = {"filament_radius": 0.1, "growth": 0.0015, "spread": 0.16, "warm_up": 60}
    scenario = {
        "arena": {"size": [10, 10 * factor], "height": 3},
        "wind": {"speed": 0.25, "meander_deg": 0},
        "plume": plume,
        "sources": [{"x": 1, "y": 5 + 10 * k, "z": 0.5} for k in range(factor)],
        "task": {"dt": 0.1},
    }
    shape = sample_count * factor, 2
    return load_scenario(scenario), np.random.default_rng(SEED).uniform(0, (10, 10 * factor), shape)


for make_job in make_a3_job, make_wide_job:
    for sample_count in 4, 20:
        (small, count), (large, _) = (
            time_step(*make_job(factor, sample_count), 10_000 // factor) for factor in (1, 10)
        )
        print(
            f"{make_job.__name__}: {count} filaments, {sample_count} samples: {small:.1f} us a "
            f"step; ten times both: {large:.0f} us, {large / small:.1f}x"
        )
agreements = {
    path.stem: measure_agreement(path.stem) for path in sorted(SCENES.glob("[A-E]?.yaml"))
}
print(*(f"{name} {value:.0%}" for name, value in agreements.items()), sep=", ")
print(f"median agreement with GADEN: {np.median(list(agreements.values())):.0%}")
