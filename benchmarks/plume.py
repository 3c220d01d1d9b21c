"""A 2D plume step beside pompy's, on one thread. Usage: `plume.py PYTHON_WITH_POMPY`."""

import json
import os
import subprocess
import sys
import timeit
from pathlib import Path

from plumeswarm import Plume, load_scenario

WORKLOADS = {
    "W1": {"rate": 1, "points": [[26, 20]], "steps": 3000},
    "W2": {"rate": 69, "points": [[12 + 1.4 * k, 20] for k in range(20)], "steps": 100},
}


def compare_step_times(rate, points, steps):
    """Return a line with both simulators' time per step, for `rate` filaments a second."""
    scenario = load_scenario("field", {"plume.release_rate": rate, "sources": [{"x": 11, "y": 20}]})
    plume = Plume(scenario, seed=1000)
    plume.series(points, 1)
    step_s = timeit.timeit(lambda: plume.series(points, 3000), number=5) / 15_000
    job = json.dumps({"rate": rate, "points": points, "steps": steps})
    command = [sys.argv[1], Path(__file__).with_name("pompy_side.py"), job]
    environment = os.environ | {"OMP_NUM_THREADS": "1"}
    pompy_step_s, puff_count = json.loads(subprocess.check_output(command, env=environment))
    return (
        f"{step_s * 1e6:.2f} us a step ({len(plume.filaments)} filaments); "
        f"pompy {pompy_step_s * 1e6:.0f} us ({puff_count}); {pompy_step_s / step_s:.0f}x"
    )


for name, workload in WORKLOADS.items():
    print(f"{name}: {compare_step_times(**workload)}")
