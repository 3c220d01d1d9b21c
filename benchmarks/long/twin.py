"""`lab` on the twin beside the batch simulator: `twin.py [STRATEGY...]`. It takes some minutes."""

import json
import resource
import subprocess
import sys
import time

from plumeswarm import load_scenario, run

SEEDS = range(1000, 1006)
LAB = load_scenario("lab", {"robots.standoff": 0.1})  # as the twin's fleet sets it


def format_results(results):
    times = [result["time"] for result in results]
    success_count = sum(result["success"] for result in results)
    return f"{success_count} of {len(times)}, mean {sum(times) / len(times):.0f} s {times}"


def run_twin(strategy, seed):
    command = ["twin", "lab", "--strategy", strategy, "--seed", str(seed), "--json"]
    process = subprocess.run(
        [sys.executable, "-P", "-m", "plumeswarm", *command], capture_output=True, check=True
    )
    return json.loads(process.stdout)


for strategy in sys.argv[1:] or ["surge-cast", "pso"]:
    started, initial_cpu = (
        time.perf_counter(),
        sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]),
    )
    twin = [run_twin(strategy, seed) for seed in SEEDS]
    wall = time.perf_counter() - started
    cpu = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]) - initial_cpu
    simulated = sum(result["time"] for result in twin)
    print(f"{strategy}, twin: {format_results(twin)}")
    print(f"  {simulated / wall:.1f}x real time, {simulated / cpu:.1f}x by CPU; start-up included")
    print(
        f"{strategy}, batch: {format_results([run(LAB, strategy, s).as_dict() for s in SEEDS])}",
        flush=True,
    )
