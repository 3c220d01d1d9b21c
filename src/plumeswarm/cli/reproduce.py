"""`plumeswarm reproduce`."""

from typing import Annotated

import typer

from plumeswarm.cli.evolve import (
    Generations,
    OutputDirectory,
    Population,
    Runs,
    Seeds,
    print_summary,
)
from plumeswarm.cli.options import AsJson, Cluster, Jobs


def reproduce_jatmiko(
    out: OutputDirectory,
    seeds: Annotated[int, typer.Option(metavar="N", help="Episodes for each row.")] = 200,
    jobs: Jobs = None,
    cluster: Cluster = None,
    as_json: AsJson = False,
) -> None:
    """Jatmiko et al. 2016: run the PSO experiments, and test the paper's claims."""
    from plumeswarm.reproductions.jatmiko.reproduction import run_reproduction

    summary = run_reproduction(out, seeds, jobs, cluster)
    print_summary(summary, as_json, f"episodes and the plot: {out}")


def reproduce_macedo(
    out: OutputDirectory,
    population: Population = 100,
    generations: Generations = 100,
    runs: Runs = 30,
    seeds: Seeds = 30,
    jobs: Jobs = None,
    cluster: Cluster = None,
    as_json: AsJson = False,
) -> None:
    """Macedo et al. 2021: evolve with each fitness function, and print Table 2."""
    from plumeswarm.reproductions.macedo.reproduction import run_reproduction

    sizes = {"population": population, "generations": generations, "runs": runs, "seeds": seeds}
    summary = run_reproduction(out, jobs=jobs, cluster=cluster, **sizes)
    print_summary(summary, as_json, f"strategies, plots and tables: {out}")


COMMANDS = {"reproduce jatmiko": reproduce_jatmiko, "reproduce macedo": reproduce_macedo}
