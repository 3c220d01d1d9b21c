"""`reproduce jatmiko`: runs the experiments, and summarises them beside the paper's results."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from plumeswarm.experiments.conditions import FIRST_SEED, make_seed_range
from plumeswarm.experiments.outcomes import Outcome
from plumeswarm.experiments.plots import plot_bars
from plumeswarm.experiments.runner import run_conditions
from plumeswarm.experiments.tables import LEGEND, make_outcome_table
from plumeswarm.reproductions.jatmiko import experiments as e
from plumeswarm.reproductions.jatmiko import mechanisms
from plumeswarm.reproductions.jatmiko.claims import TABLE_1, Key, evaluate_claims
from plumeswarm.visualization.summary import SUMMARY_FILE, Block, Figure, Summary, Table, Text

PLOT_FILE = "jatmiko.png"
ACTIVATION_SEEDS = 20
ACTIVATION_SUBJECTS = {
    "jatmiko-7": (e.TABLE_2, "jatmiko-7"),
    "with our additions": (e.TABLE_2_WITH_ADDITIONS, "jatmiko-7"),
    "ranged": (e.OPEN, "ranged + per-niche charges"),
    "adaptive": (e.OPEN, "adaptive-niche-pso"),
}
"""Between them, these conditions have every mechanism switched on."""
CRITERIA = (
    "'Mostly' and 'finds' mean more than half of the seeds, and 'almost never' under a tenth, by "
    "the 95% interval. 'Helps' and 'beats' mean more successes or else less time, at p < 0.05 with "
    "Holm's correction over every claim. 'Does not hold' means that the opposite was shown. The "
    "paper gives few of its constants, so these are verdicts on our reading of it, in our world."
)
SECTIONS = [
    (
        "One robot (section III)",
        "In lab. Steady, shifting and unstable wind meander by 0, 15 and 45 degrees (SD). The "
        "paper reports success in steady wind, and almost none in unstable wind.",
        (e.STEADY_ONE, e.SHIFTING_ONE, e.UNSTABLE_ONE, e.UNSTABLE),
    ),
    (
        "Table 1 (section V)",
        "Three robots in lab, for 360 s. The paper ran each set-up twice, on real robots. "
        "Opposing, static: 219 s and 315 s. Opposing, dynamic: 241 s and a failure. Parallel, "
        "static: 234 s and a failure. That is 4 of 6, and 288 s with the failures counted.",
        (*TABLE_1, e.OPPOSING_DYNAMIC),
    ),
    (
        "Wind rules, and detect and respond (section VI)",
        "Three robots in lab. The rows 'pso + ...' keep the constants of pso.",
        (e.SINGLE,),
    ),
    (
        "The ladder (section VII)",
        "14 robots and four sources in hall. Each row adds to the one above, with Table 2's "
        "constants throughout. '+ charge limit' is niche-pso.",
        (e.ABLATION,),
    ),
    (
        "The ladder, with our additions",
        "The same, with the best stored upwind, lag-corrected fitness and known plumes ignored.",
        (e.ABLATION_WITH_ADDITIONS,),
    ),
    (
        "Sources left open (sections VII.g and VII.h)",
        "In hall, where a found source now goes on releasing.",
        (e.OPEN,),
    ),
    (
        "Table 2 (section VIII)",
        "In hall; all eight share one set of constants. The paper's headline is 651.9 s for four "
        "sources. It gives no robot speed or plume, so that figure is context and not a target.",
        (e.TABLE_2,),
    ),
    ("Table 2, with our additions", "The same additions as above.", (e.TABLE_2_WITH_ADDITIONS,)),
]


def _select_outcomes(outcomes: Mapping[Key, Outcome], *names: str) -> list[Outcome]:
    return [outcome for (experiment, _), outcome in outcomes.items() if experiment in names]


def _make_mechanism_blocks(outcomes: Mapping[Key, Outcome], seeds: range) -> list[Block]:
    """Return the activation counts on `seeds`, and each Table 2's most similar presets."""
    setups = {label: outcomes[key].condition.setup for label, key in ACTIVATION_SUBJECTS.items()}
    means = {
        label: mechanisms.count_activations(setup.scenario, setup.strategy, seeds).mean(axis=0)
        for label, setup in setups.items()
    }
    text = f"The team's mean count per episode, on the first {len(seeds)} seeds."
    blocks: list[Block] = [
        Text(heading="How often each mechanism acts", text=text),
        mechanisms.make_activation_table(means),
    ]
    for table in e.TABLE_2, e.TABLE_2_WITH_ADDITIONS:
        presets = [outcomes[table, name] for name in e.COMBINATIONS]
        if presets[0].columns:  # digests are not loaded for a very large experiment
            fraction, first, second = mechanisms.find_most_similar_pair(presets)
            text = f"{table}: {first} and {second} share a path most often, on {fraction:.1%}"
            blocks.append(Text(text=f"{text} of seeds."))
    return blocks


def _make_summary(outcomes: Mapping[Key, Outcome], seeds: range) -> Summary:
    claims = evaluate_claims(outcomes)
    blocks: list[Block] = [
        Text(heading="The paper's claims", text=CRITERIA),
        Table(columns=list(claims[0]), rows=[list(claim.values()) for claim in claims]),
        Figure(file=PLOT_FILE, caption="Four sources in hall, with 95% intervals"),
        Text(text=LEGEND),
    ]
    for heading, text, names in SECTIONS:
        table = make_outcome_table(
            "", _select_outcomes(outcomes, *names), ["experiment"] * (len(names) > 1)
        )
        blocks += [Text(heading=heading, text=text), table]
    blocks += _make_mechanism_blocks(outcomes, seeds[:ACTIVATION_SEEDS])
    results = [
        {"experiment": experiment} | {k: v for k, v in outcome.as_dict().items() if k != "sweep"}
        for (experiment, _), outcome in outcomes.items()
    ]
    title = f"Jatmiko et al. (2016), on seeds {seeds[0]} to {seeds[-1]}"
    return Summary(title=title, blocks=blocks, data={"claims": claims, "results": results})


def run_reproduction(
    out: Path, seeds: int, jobs: int | None = None, cluster: Any = None
) -> Summary:
    """Run every experiment into the directory `out`, or resume there; return the summary."""
    seed_range = make_seed_range(seeds, FIRST_SEED)
    conditions = [
        condition
        for experiment in e.make_experiments()
        for condition in experiment.make_conditions(seed_range)
    ]
    with run_conditions(conditions, jobs, cluster, out) as outcome_list:
        outcomes = {(o.condition.sweep_values["experiment"], o.strategy): o for o in outcome_list}
        summary = _make_summary(outcomes, seed_range)
        if not (out / SUMMARY_FILE).exists():
            titles = {
                e.ABLATION: "Each mechanism in turn",
                e.OPEN: "Sources left open",
                e.TABLE_2: "Table 2 (the paper: 4 is best; 3 and 7 are worse than the base)",
                e.ABLATION_WITH_ADDITIONS: "Each mechanism in turn, with our additions",
                e.TABLE_2_WITH_ADDITIONS: "Table 2, with our additions",
            }
            plot_bars(
                out / PLOT_FILE,
                {title: _select_outcomes(outcomes, name) for name, title in titles.items()},
            )
            summary.save_json(out)
    return summary
