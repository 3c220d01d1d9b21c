"""Accuracy, speed and robustness of the flow solver: `wind.py CASE [ARGUMENT]...`.

    cavity TABLE            Ghia's lid-driven cavity, from their table of profiles
    room PROFILES.csv       Nielsen's ventilated room, from the measured profiles
    public DIRECTORY        the CFD fields of the PMFS scenes
    openfoam DRIVER.py DIRECTORY
                            five buildings against simpleFoam at 0.1 m, kept in DIRECTORY
    same-mesh DRIVER.py DIRECTORY
                            CPU time and error of both solvers at 0.2 m
    large                   a floor of 1,000 m^2
    buildings COUNT         mass balance and CPU time of many buildings
    maps MAP.yaml...        the same for maps, with wind from four sides

DRIVER.py defines `solve_flow(case, solid, inlet, outlet, cell_size, inlet_speed, max_iterations)`,
which runs simpleFoam on padded voxel masks and returns the velocity and the CPU time.
"""

import csv
import gzip
import json
import os
import re
import resource
import runpy
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import trimesh

from plumeswarm import load_scenario
from plumeswarm.jit.cache import get_cache_directory
from plumeswarm.world.wind.boundary_conditions import VentSelection
from plumeswarm.world.wind.grid_builder import plan_wind
from plumeswarm.world.wind.interface import make_wind, sample_mean_wind

sys.path.append(str(Path(__file__).parents[1] / "tests"))
import flow_cases

REFERENCE_SEEDS = range(1001, 1006)
INLET_SPEED = 0.5


def load_building(seed, overrides=None):
    return load_scenario({"building": {"seed": seed}, "wind": {"speed": INLET_SPEED}}, overrides)


def time_wind(scenario):
    """Return the wind of `scenario`, and the CPU time (s) that it took."""
    start = time.process_time()
    return make_wind(scenario), time.process_time() - start


def format_errors(errors):
    return f"{np.median(errors):4.1f} degrees, {(errors > 90).mean():5.1%} reversed"


def run_cavity(table):
    for cell_count in 64, 128:
        error = flow_cases.measure_cavity_error(table, cell_count, 12 * cell_count)
        print(f"{cell_count} cells a side: largest error {error:.1%} of the lid speed")


def run_room(profiles):
    for resolution, is_planar in (None, False), (0.056, True), (0.028, True), (0.024, True):
        rmse, found, total = flow_cases.measure_nielsen_room(profiles, resolution, is_planar)
        print(
            f"{3 - is_planar}D, resolution {resolution}: RMSE {rmse:.3f}, "
            f"{found} of {total} reverse-flow points"
        )


def decompress_file(path):
    if path.suffix != ".gz":
        return path
    target = get_cache_directory() / path.stem
    target.write_bytes(gzip.decompress(path.read_bytes()))
    return target


def find_public_vents(paths, wind_path, inlet_speed):
    """Return the doors and windows among the STL `paths` that the CFD's air passes through."""
    field, vents = np.load(wind_path), {"inlets": [], "outlets": []}
    points, velocities = field["xyz_mm"] / 1000, field["uvw"].astype(float)
    for path in paths:
        for part in trimesh.load(path).split(only_watertight=False):
            (low, high), centre = part.bounds, part.bounds.mean(axis=0)
            axis = (high - low)[:2].argmin()
            margin = 0.15 * (np.arange(3) == axis)
            is_near = ((points > low - margin) & (points < high + margin)).all(axis=1)
            inward = np.sign(points[:, axis].mean() - centre[axis])
            inflow = inward * velocities[is_near, axis].sum() / max(1, is_near.sum())
            if abs(inflow) > 0.3 * inlet_speed:
                x, y, width, *z = map(float, (*centre[:2], (high - low)[1 - axis], low[2], high[2]))
                vents["inlets" if inflow > 0 else "outlets"].append(
                    {"x": x, "y": y, "width": width, "z": z}
                )
    return vents


def load_public_scene(directory, row, use_meshes):
    """Return a PMFS scene from its 2D map, or from its meshes with the heights of its vents."""
    scene_directory, height, speed = (
        directory / row["scene"][0],
        float(row["sensor_z"]),
        float(row["inlet_speed"]),
    )
    vents = {key: json.loads(row[key]) for key in ("inlets", "outlets")}
    arena = {"map": str(scene_directory / "map.yaml")}
    if use_meshes:
        paths = [
            decompress_file(path)
            for path in sorted((scene_directory / "stl").iterdir())
            if not re.search("_doors|_inner", path.name)
        ]
        start = [float(row["start_x"]), float(row["start_y"]), height]
        arena = {"meshes": [*map(str, paths)], "free_point": start, "floor": height - 0.2}
        wind_name = row["wind_slice"].rpartition("_z")[0].replace("wind_", "wind3d_")
        vent_paths = [path for path in paths if re.search("(?i)outlet|door|window", path.name)]
        vents = find_public_vents(vent_paths, directory / f"{wind_name}.npz", speed)
    return load_scenario(
        {"arena": arena, "wind": vents | {"speed": speed}, "sensors": {"height": height}}
    )


def run_public(directory):
    directory = Path(directory)
    with (directory / "scenes.csv").open() as file:
        rows = {row["wind_slice"].rpartition("_z")[0]: row for row in csv.DictReader(file)}
    for use_meshes in False, True:
        figures = []
        for name, row in rows.items():
            scenario = load_public_scene(directory, row, use_meshes)
            table = np.genfromtxt(directory / row["wind_slice"], delimiter=",", names=True)
            points = np.c_[table["x"], table["y"], np.full(table.size, scenario.sensors.height)]
            solved = sample_mean_wind(make_wind(scenario), points)
            in_air = solved.any(axis=1)
            solved, reference = solved[in_air], np.c_[table["u"], table["v"]][in_air]
            errors = [
                flow_cases.compute_angle_errors(solved, reference, fraction * scenario.wind.speed)
                for fraction in (0.1, 0)
            ]
            figures.append([(np.median(part), (part > 90).mean()) for part in errors])
            print(f"{name:24} {format_errors(errors[0])}; whole floor {format_errors(errors[1])}")
        print(f"meshes {use_meshes}: medians {np.median(figures, axis=0).round(3).tolist()}")


def run_simple_foam(driver, scenario, max_iterations):
    """Return simpleFoam's padded velocity on the voxels of `scenario`, and its CPU time (s)."""
    problem = plan_wind(scenario).frames
    domain = VentSelection(problem.boundary, problem.wind, 0).make_domain()
    inlet, outlet = np.zeros((2, *np.add(domain.free.shape, 2)), bool)
    for mask, faces in (inlet, domain.inlets), (outlet, domain.outlets):
        mask[tuple(faces.voxels + 1 + faces.normals[::-1])] = True
    arguments = ~np.pad(domain.free, 1), inlet, outlet, domain.voxel_size, INLET_SPEED
    with tempfile.TemporaryDirectory() as case:
        return runpy.run_path(driver)["solve_flow"](Path(case), *arguments, max_iterations)


def load_reference(driver, directory, seed):
    """Return the voxel centres at sensor height, and simpleFoam's velocity and CPU time (s)."""
    path, scenario = Path(directory) / f"{seed}.npz", load_building(seed)
    if not path.exists():
        velocity, cpu_time = run_simple_foam(driver, scenario, 500)
        np.savez_compressed(path, velocity=velocity, cpu=cpu_time)
    stored, grid = np.load(path), scenario.build_voxel_grid()
    (x, y, z), layer = (
        grid.cell_centres,
        grid.get_cell_index(0, 0, scenario.sensors.height + 1e-6)[0],
    )
    points = np.stack(np.broadcast_arrays(x, y[:, None], z[layer]), axis=-1)
    return points, stored["velocity"][layer + 1, 1:-1, 1:-1], float(stored["cpu"])


def run_openfoam(driver, directory):
    for seed in REFERENCE_SEEDS:
        points, reference, reference_time = load_reference(driver, directory, seed)
        scenario = load_building(seed)
        wind, cpu_time = time_wind(scenario)
        errors = flow_cases.compute_angle_errors(
            sample_mean_wind(wind, points), reference, INLET_SPEED / 10
        )
        print(
            f"building {seed}, {np.prod(scenario.arena.size):.0f} m^2: {format_errors(errors)}; "
            f"{cpu_time:.2f} s, simpleFoam {reference_time:.0f} s, "
            f"ratio {reference_time / cpu_time:.0f}"
        )


def run_same_mesh(driver, directory):
    for seed in REFERENCE_SEEDS:
        points, reference, _ = load_reference(driver, directory, seed)
        scenario = load_building(seed, {"arena.resolution": 0.2, "wind.resolution": 0.2})
        wind, cpu_time = time_wind(scenario)
        voxels = (points[..., ::-1] / 0.2).astype(int) + 1
        results = {"ours": (sample_mean_wind(wind, (voxels[..., ::-1] - 0.5) * 0.2), cpu_time)}
        for iteration_count in 100, 300:
            velocity, foam_time = run_simple_foam(driver, scenario, iteration_count)
            results[f"simpleFoam, {iteration_count} iterations"] = (
                velocity[tuple(np.moveaxis(voxels, -1, 0))],
                foam_time,
            )
        in_air = results["ours"][0].any(axis=-1)
        for name, (velocity, seconds) in results.items():
            errors = flow_cases.compute_angle_errors(
                velocity[in_air], reference[in_air], INLET_SPEED / 10
            )
            print(
                f"building {seed}, {name}: {format_errors(errors)}; "
                f"{seconds:.2f} s, ratio {seconds / cpu_time:.1f}"
            )


def run_large():
    wind, cpu_time = time_wind(load_building(1001, {"building.size": [40, 25]}))
    peak_gb = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 2**20
    ratio = flow_cases.measure_mass_balance(wind)[0]
    print(f"1,000 m^2: {cpu_time:.1f} s, {peak_gb:.2f} GB, outflow / inflow {ratio:.5f}")


def report_mass_balance(scenarios):
    results = []
    for scenario in scenarios:
        wind, cpu_time = time_wind(scenario)
        ratio, divergence = flow_cases.measure_mass_balance(wind)
        results.append((cpu_time, abs(ratio - 1), divergence))
    times, imbalances, divergences = np.transpose(results)
    print(
        f"{len(results)} solved; CPU time median {np.median(times):.2f} s, "
        f"largest {times.max():.2f} s; largest imbalance {imbalances.max():.4%}; "
        f"largest voxel divergence {divergences.max():.1e}"
    )


def run_buildings(count):
    report_mass_balance(load_building(seed) for seed in range(2000, 2000 + int(count)))


def run_maps(*paths):
    report_mass_balance(
        load_scenario({"arena": {"map": path}, "wind": {"towards_deg": towards}})
        for path in paths
        for towards in (0, 90, 180, 270)
    )


if __name__ == "__main__":
    run_case = globals().get(f"run_{''.join(sys.argv[1:2]).replace('-', '_')}") or sys.exit(__doc__)
    with tempfile.TemporaryDirectory() as cache_directory:
        os.environ["PLUMESWARM_CACHE"] = cache_directory
        first_time = time_wind(
            load_scenario({"arena": {"size": [5, 5], "circles": [{"x": 2, "y": 2, "radius": 0.5}]}})
        )[1]
        print(f"first solution, with compilation: {first_time:.1f} s")
        run_case(*sys.argv[2:])
