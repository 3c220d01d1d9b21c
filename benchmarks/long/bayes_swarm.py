"""The tables of docs/bayes-swarm.md, in Markdown. About 20 CPU-minutes.

    python benchmarks/long/bayes_swarm.py DIRECTORY [rivals] [main] [changes] [ablation]

Rivals' figures and tuned parameters are kept in DIRECTORY, and used again if they are there.
"""

import json
import subprocess
import sys
from pathlib import Path

import numpy as np

from plumeswarm import Episode, load_scenario, load_strategy
from plumeswarm.strategies.registry import list_built_in_strategies

OURS = "bayes-swarm"
SCENARIOS = ["yard", "hall", "lab", "field", "office"]
SCREENING, UNSEEN = range(30), range(5000, 5200)
TUNING = ["--trials", "30", "--seeds", "27", "--jobs", "1"]


def make_random_sources(count):
    return {"sources": [{"x": [3, 21], "y": [3, 27]}] * count}


def make_failures(time):
    return {"robots.failures": [{"robot": k, "at": time} for k in (0, 4)]}


CHANGES = {
    "1 source": make_random_sources(1),
    "2 sources": make_random_sources(2),
    "6 sources": make_random_sources(6),
    "no source": make_random_sources(0),
    "wind from the south": {"wind.towards_deg": 90},
    "wind from the east": {"wind.towards_deg": 180},
    "wind from the north": {"wind.towards_deg": 270},
    "half the wind speed": {"wind.speed": 0.4},
    "double the wind speed": {"wind.speed": 1.6},
    "30% beacon loss": {"radio.loss": 0.3},
    "two robots dead from 80 s": make_failures(80),
    "sources 10 times as strong": {"plume.filament_ppm": 20000},
    "sources 0.3 times as strong": {"plume.filament_ppm": 600},
    "task radius 0.5 m": {"task.radius": 0.5},
    "2 robots": {"robots.count": 2},
}
ABLATIONS = {
    "all parts": {},
    "no sharing of observations": {"share": False},
    "no division of ground and plumes": {"divide": False},
    "random legs for planned ones": {"plan": False},
    "no explaining by known sources": {"explain": False},
    "no undoing of the MOX lag": {"undo_lag": False},
    "no ring test": {"circle": False},
}


def measure_strategy(name, strategy, seeds, changes=None):
    """Success rate, mean time with failures at the limit, its standard error, and false calls."""
    scenario = load_scenario(name, changes or {})
    scores = Episode(scenario, strategy).run_seeds(seeds)
    times = np.where(scores["success"], scores["time"], scenario.task.time_limit)
    error = times.std(ddof=1) / np.sqrt(times.size)
    return [scores["success"].mean(), times.mean(), error, scores["false_declarations"].mean()]


def print_row(*format_figures):
    print("|", " | ".join(format_figures), "|", flush=True)


def format_figures(figures):
    success, time, error, false = figures
    return f"{success:.1%}", f"{time:.0f} ± {error:.0f}", f"{false:.2f}"


def load_or_compute(path, make):
    if not path.exists():
        path.write_text(json.dumps(make()))
    return json.loads(path.read_text())


def measure_tuned(output_directory, name, rival):
    file = output_directory / f"{name}-{rival}.yaml"
    if not file.exists():
        command = ["tune", name, "--strategy", rival, "--out", str(file), *TUNING]
        subprocess.run([sys.executable, "-P", "-m", "plumeswarm", *command], check=True, stdout=2)
    return load_or_compute(file.with_suffix(".json"), lambda: measure_strategy(name, file, UNSEEN))


def measure_rivals(output_directory, name):
    """The best three of the screening, tuned; and those that a target names, if they are not."""
    others = [other for other in list_built_in_strategies() if other not in (OURS, "tree")]
    screened = load_or_compute(
        output_directory / f"{name}.json",
        lambda: {o: measure_strategy(name, o, SCREENING)[1] for o in others},
    )
    ranked = sorted(screened, key=screened.get)
    chosen = [r for r in ranked if r != "evolved"][:3]
    if name == "hall":
        chosen += [r for r in ranked if "pso" in r or "jatmiko" in r or r == "zigzag"][:3]
    if name in ("lab", "field"):
        chosen.append("surge-cast")
    found = {
        f"`{r}`, tuned": measure_tuned(output_directory, name, r) for r in dict.fromkeys(chosen)
    }
    for rival in ranked[:3]:  # tuning on few seeds can do harm, and a tree has nothing to tune
        file = output_directory / f"{name}-{rival}-shipped.json"
        found[f"`{rival}`"] = load_or_compute(
            file, lambda r=rival: measure_strategy(name, r, UNSEEN)
        )
    best = {}
    for label in sorted(found, key=lambda label: found[label][1]):
        best.setdefault(label.split(",")[0], (label, found[label]))
    return best.values()


def main(output_directory, parts):
    output_directory.mkdir(parents=True, exist_ok=True)
    for name in SCENARIOS:
        if "main" in parts:
            print_row(
                f"`{name}`", f"**`{OURS}`**", *format_figures(measure_strategy(name, OURS, UNSEEN))
            )
        for label, figures in measure_rivals(output_directory, name) if "rivals" in parts else ():
            print_row("", label, *format_figures(figures))
    for label, changes in CHANGES.items() if "changes" in parts else ():
        print_row(label, *format_figures(measure_strategy("yard", OURS, UNSEEN[:100], changes)))
    for label, values in ABLATIONS.items() if "ablation" in parts else ():
        print_row(
            label,
            *format_figures(
                measure_strategy("yard", load_strategy(OURS).configured(values), UNSEEN[:100])
            ),
        )


if __name__ == "__main__":
    main(Path(sys.argv[1]), sys.argv[2:] or ["rivals", "main", "changes", "ablation"])
