"""`plumeswarm evolve`."""

import json
import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from plumeswarm.cli.options import AsJson, Cluster, Jobs, Overrides, ScenarioName, Seed

if TYPE_CHECKING:
    from plumeswarm.visualization.summary import Summary

OutputDirectory = Annotated[
    Path, typer.Option("--out", metavar="DIR", help="A new directory, or one to resume.")
]
Population = Annotated[int, typer.Option(metavar="N", help="Trees in a generation.")]
Generations = Annotated[int, typer.Option(metavar="N", help="Per run, including the initial one.")]
Runs = Annotated[int, typer.Option(metavar="N", help="Independent runs, on consecutive seeds.")]
Seeds = Annotated[int, typer.Option(metavar="N", help="Unseen seeds to score each result on.")]

FITNESS_HELP = (
    "race, Fb, F1 to F4, LPP1 to LPP4, P, F2-fresh, Fb-fresh, or five weights such as 1,1,0.5,0,0."
)


def print_summary(summary: "Summary", as_json: bool, location_message: str) -> None:
    """Print `summary` on stdout, as JSON or as text, and `location_message` on stderr."""
    print(json.dumps(summary.data) if as_json else summary.format_text())
    print(location_message, file=sys.stderr)


def evolve(
    scenario: ScenarioName,
    out: OutputDirectory,
    fitness: Annotated[str, typer.Option(metavar="NAME", help=FITNESS_HELP)] = "race",
    seed: Seed = 0,
    overrides: Overrides = None,
    population: Population = 100,
    generations: Generations = 100,
    runs: Runs = 1,
    seeds: Seeds = 100,
    jobs: Jobs = None,
    cluster: Cluster = None,
    as_json: AsJson = False,
) -> None:
    """Evolve a search strategy, and write it to DIR/best.yaml."""
    from plumeswarm.scenario.loader import load_scenario, parse_overrides

    loaded = load_scenario(scenario, parse_overrides(overrides or []))

    from plumeswarm.evolution.evolve import evolve_strategy

    sizes = {"population": population, "generations": generations, "runs": runs, "seeds": seeds}
    summary = evolve_strategy(loaded, out, fitness, seed=seed, jobs=jobs, cluster=cluster, **sizes)
    print_summary(
        summary, as_json, f"strategy: {out / 'best.yaml'}; plots and tables are beside it"
    )


COMMANDS = {"evolve": evolve}
