"""Write config/tuned.yaml: one equal tuning budget for every published method and baseline.

`python tools/tune_defaults.py [NAME...]` tunes the named strategies again, or all of them.
"""

import sys

from plumeswarm.experiments.executor import Pool, open_pool
from plumeswarm.experiments.tuning import Tuner, Values, get_tunable_ranges
from plumeswarm.scenario import load_scenario
from plumeswarm.strategies import pso
from plumeswarm.strategies.registry import (
    TUNED_VALUES_FILE,
    list_built_in_strategies,
    load_untuned_strategy,
)
from plumeswarm.utils.yaml_loader import dump_yaml, read_yaml

SCENARIOS = ["field", "hall", "lab", "yard"]
TRIALS, SEEDS = 40, 36
UNTUNED = {"bayes-swarm", "evolved", "pmfs", "grgsl", *pso.NAMES["presets"]} - {"pso"}
"""Our own strategies, and those that keep their authors' constants."""
HEADER = "# Written by tools/tune_defaults.py; docs/compare.md has the method.\n"


def tune_strategy(pool: Pool, name: str) -> Values:
    """Return the tuned values, or none if they do not beat the defaults on held-out seeds."""
    variants = [load_untuned_strategy(name)]
    tuner = Tuner(pool, [load_scenario(scenario) for scenario in SCENARIOS], variants, SEEDS)
    tuner.run_search(
        tuner.filter_effective_ranges(get_tunable_ranges(variants[0])), TRIALS, 0, lambda: None
    )
    before, after = tuner.validate_best()
    print(f"{name}: {before.cost:.0f} s -> {after.cost:.0f} s", flush=True)
    return after.values if after.cost < before.cost else {}


def save_values(values: dict[str, Values]) -> None:
    """Write the file."""
    budget = {"scenarios": SCENARIOS, "trials": TRIALS, "seeds": SEEDS}
    text = dump_yaml({"format": 1, "budget": budget, "strategies": values})
    TUNED_VALUES_FILE.write_text(HEADER + text.replace(" \n", "\n"), encoding="utf-8")


def main(names: list[str]) -> None:
    """Tune, and save after each strategy."""
    values = read_yaml(TUNED_VALUES_FILE)["strategies"]
    names = names or [name for name in list_built_in_strategies() if name not in UNTUNED]
    with open_pool() as pool:
        for name in names:
            values[name] = tune_strategy(pool, name)
            save_values(values)


if __name__ == "__main__":
    main(sys.argv[1:])
