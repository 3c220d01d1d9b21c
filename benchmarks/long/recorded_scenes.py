"""The recorded-scene tables of docs/bayes-swarm.md, in Markdown.

    python benchmarks/long/recorded_scenes.py SCENES tune [STRATEGY...]
    python benchmarks/long/recorded_scenes.py SCENES report [--seeds N] [STRATEGY...]

SCENES is a directory of scenario files for the PMFS benchmark's scenes: A1.yaml to E4.yaml with
one source each, and files such as A123.yaml with several. `tune` gives each baseline one equal
budget on scenes A and B, and stores its values in recorded_scenes.yaml, which `report` reads.
"""

import argparse
from pathlib import Path

import numpy as np

from plumeswarm import Episode, load_scenario, load_strategy
from plumeswarm.experiments.executor import open_pool
from plumeswarm.experiments.tuning import Tuner, get_tunable_ranges
from plumeswarm.utils.yaml_loader import dump_yaml, read_yaml

VALUES_FILE = Path(__file__).with_suffix(".yaml")
BASELINES = ["pmfs", "grgsl", "surge-cast", "infotaxis"]
TRIALS, TUNING_SEEDS, FIRST_SEED = 40, 3, 5000
TUNING_TEAM_SIZES = {"A1": 1, "A2": 1, "A3": 4, "A4": 1, "B1": 1, "B2": 4, "B3": 1, "B4": 1}
MOX = {"sensors.gas": {"model": "tgs2600", "threshold": 1.0, "noise": 0.03}}
CONDITIONS = {
    "1 robot": ("[A-E]?.yaml", {}),
    "4 robots": ("[A-E]?.yaml", {"robots.count": 4}),
    "4 robots, MOX": ("[A-E]?.yaml", {"robots.count": 4} | MOX),
    "several sources": ("[A-E][1-4][1-4]*.yaml", {}),
}


def tune_baseline(scene_directory, name):
    """Search the tunable ranges of the strategy `name`, and store the best values."""
    scenarios = [
        load_scenario(scene_directory / f"{scene}.yaml", {"robots.count": count})
        for scene, count in TUNING_TEAM_SIZES.items()
    ]
    strategy = load_strategy(name)
    with open_pool(1) as pool:
        tuner = Tuner(pool, scenarios, [strategy], TUNING_SEEDS)
        tuner.run_search(get_tunable_ranges(strategy), TRIALS, 0, lambda: None)
        before, after = tuner.validate_best()
    print(f"{name}: {before.cost:.0f} s -> {after.cost:.0f} s on held-out seeds", flush=True)
    values = read_yaml(VALUES_FILE) if VALUES_FILE.exists() else {}
    values[name] = dict(after.values) if after.cost < before.cost else {}
    VALUES_FILE.write_text(dump_yaml(values).replace(" \n", "\n"))


def run_scene(path, overrides, strategy, seed_count):
    """Return success, time with failures at the limit, false declarations and error, per seed."""
    scenario = load_scenario(path, overrides)
    if len(scenario.sources) > 1 and hasattr(strategy.params, "restart"):
        strategy = strategy.configured({"restart": 1})
    scores = Episode(scenario, strategy).run_seeds(range(FIRST_SEED, FIRST_SEED + seed_count))
    times = np.where(scores["success"], scores["time"], scenario.task.time_limit)
    return np.c_[
        scores["success"], times, scores["false_declarations"], scores["localisation_error"]
    ]


def format_results(results):
    """Return one table cell for the rows of `run_scene`."""
    success, time, false_count, _ = np.concatenate(results).mean(axis=0)
    return f"{success:.0%}, {time:.0f} s, {false_count:.2f}"


def report_strategy(scene_directory, name, seed_count):
    """Print a row per condition: all scenes; C, D and E; the median error; times by scene."""
    strategy = load_strategy(name).configured(read_yaml(VALUES_FILE).get(name, {}))
    for label, (pattern, overrides) in CONDITIONS.items():
        results = {
            path.stem: run_scene(path, overrides, strategy, seed_count)
            for path in sorted(scene_directory.glob(pattern))
        }
        held_out = [rows for scene, rows in results.items() if scene[0] not in "AB"]
        error = np.nanmedian(np.concatenate(list(results.values()))[:, 3])
        by_scene = "; ".join(f"{scene} {format_results([rows])}" for scene, rows in results.items())
        cells = format_results(list(results.values())), format_results(held_out), f"{error:.2f} m"
        print(f"| {label} | `{name}` |", " | ".join(cells), f"| <!-- {by_scene} -->", flush=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("scene_directory", type=Path)
    parser.add_argument("action", choices=["tune", "report"])
    parser.add_argument("strategies", nargs="*")
    parser.add_argument("--seeds", type=int, default=20, help="seeds per scene, for report")
    arguments = parser.parse_intermixed_args()
    if arguments.action == "tune":
        for name in arguments.strategies or BASELINES:
            tune_baseline(arguments.scene_directory, name)
    else:
        for name in arguments.strategies or ["bayes-swarm", *BASELINES]:
            report_strategy(arguments.scene_directory, name, arguments.seeds)


if __name__ == "__main__":
    main()
