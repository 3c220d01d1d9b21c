"""Two rooms joined by a door, with analytic gas fields that are played back as recordings."""

import numpy as np

from plumeswarm import load_scenario

DOOR = 4.0
"""The y (m) of the door's centre. The arena is 10 x 8 m, and the wall is at x = 5 m."""
GRID_X, GRID_Y = np.meshgrid(np.linspace(0, 10, 101), np.linspace(0, 8, 81))


def compute_pool(x, y, peak):
    """Return the ppm of gas that diffuses from (x, y) in still air."""
    return peak * np.exp(-np.hypot(GRID_X - x, GRID_Y - y) / 0.9)


def compute_plume(x, y, peak):
    """Return the ppm of a slowly widening plume that runs east from (x, y)."""
    width = 0.3 + 0.03 * np.maximum(GRID_X - x, 0)
    squared = (GRID_Y - y) ** 2 + np.minimum(GRID_X - x, 0) ** 2
    return peak * 0.3 / width * np.exp(-0.5 * squared / width**2)


def make_recorded_room(directory, fields, wind_speed, overrides=None):
    """Return a scenario with a source for each item of `fields`, {(x, y): ppm}, in a west wind."""
    sources, noise = [], np.random.default_rng(0).lognormal(0, 0.2, (7, *GRID_X.shape))
    for index, ((x, y), ppm) in enumerate(fields.items()):
        path = directory / f"field{index}.npz"
        np.savez(path, ppm=ppm * noise, t=np.arange(7) * 0.5, x=GRID_X[0], y=GRID_Y[:, 0])
        sources.append({"x": x, "y": y, "field": str(path)})
    wind_file = directory / "wind.csv"
    rows = [f"{x},{y},{wind_speed},0" for x in range(41) for y in range(33)]
    wind_file.write_text("\n".join(["x,y,u,v", *rows]))
    walls = [{"x": [4.9, 5.1], "y": y} for y in ([0, DOOR - 0.7], [DOOR + 0.7, 8])]
    scenario = {
        "arena": {"size": [10, 8], "rectangles": walls},
        "wind": {"file": str(wind_file)},
        "sources": sources,
        "robots": {"count": 3, "max_speed": 0.3, "start": [{"x": [8, 9.5], "y": [5, 7.5]}]},
        "sensors": {"gas": {"threshold": 0.1}, "wind": {"speed_noise": 0.02}},
        "task": {"rule": "declare", "radius": 1.0, "time_limit": 500},
    }
    return load_scenario(scenario, overrides)
