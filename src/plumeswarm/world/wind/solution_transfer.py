"""Copying solved winds to other machines, so that a cluster solves each only once."""

import io

import numpy as np

from plumeswarm.scenario import Scenario
from plumeswarm.world.wind.grid_builder import plan_wind
from plumeswarm.world.wind.ventilation import VentilationProblem, load_solution, solve_wind


def export_solutions(scenario: Scenario) -> dict[str, bytes]:
    """Return the solved wind of `scenario` by its cache key; empty if its seeds share none."""
    if not scenario.has_gridded_wind or scenario.has_layout_per_seed:
        return {}
    problem, stream = plan_wind(scenario).frames, io.BytesIO()
    if not isinstance(problem, VentilationProblem):
        return {}
    np.save(stream, solve_wind(scenario, problem), allow_pickle=False)
    return {problem.key: stream.getvalue()}


def import_solutions(solutions: dict[str, bytes]) -> None:
    """Store the result of `export_solutions` in this machine's cache."""
    for key, content in solutions.items():
        load_solution(key, np.load(io.BytesIO(content), allow_pickle=False).view)
