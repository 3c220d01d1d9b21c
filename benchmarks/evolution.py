"""One 100 x 100 run of each method on `field`, on one thread; and the shipped strategy."""

import resource
import subprocess
import sys
import tempfile
import time

from plumeswarm import Episode, load_scenario
from plumeswarm.evolution.config import METHODS, RunConfig
from plumeswarm.evolution.evaluator import Evaluator
from plumeswarm.evolution.run import EvolutionRun

field = load_scenario("field")


def complete_run(config):
    run, evaluator = EvolutionRun.from_config(config), Evaluator(field)
    while not run.done:
        run, _ = run.run_generation(evaluator)
    return run


complete_run(RunConfig(METHODS["race"], 0, 10, 2))
seconds = {}
for method in METHODS.values():
    run = complete_run(RunConfig(method, 1000, 100, 100))
    seconds[method.name] = run.cpu_seconds
    print(f"{method.name}: {run.cpu_seconds:.2f} s of CPU for {run.episodes:,} episodes")
whole = 30 * (sum(seconds.values()) + seconds["race"])  # race runs for 50 + 150 = 200 generations
print(f"reproduce macedo, projected from these: {whole / 60:.1f} CPU-minutes")

for fitness in "F2", "F2", "race":  # the first may compile
    with tempfile.TemporaryDirectory() as directory:
        before, start_time = resource.getrusage(resource.RUSAGE_CHILDREN), time.perf_counter()
        command = ["plumeswarm", "evolve", "field", "--fitness", fitness, "--out", directory]
        subprocess.run([sys.executable, "-m", *command], check=True, capture_output=True)
        cpu = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]) - sum(before[:2])
        wall = time.perf_counter() - start_time
    print(f"the whole command with {fitness}: {wall:.2f} s, {cpu:.2f} s of CPU")

wide = load_scenario("field", {"sources": [{"x": [4, 14], "y": [8, 32]}]})
for name, scenario in ("field", field), ("the source anywhere", wide):
    scores = Episode(scenario, "evolved").run_seeds(range(1000, 2000))
    print(f"evolved, {name}: {scores['success'].mean():.1%} in {scores['time'].mean():.0f} s")
