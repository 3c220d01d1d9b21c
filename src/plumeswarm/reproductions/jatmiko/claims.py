"""The paper's claims, each as a test whose result is: holds, does not hold or inconclusive."""

import dataclasses
import itertools
from collections.abc import Mapping, Sequence

from plumeswarm.experiments.outcomes import Outcome
from plumeswarm.experiments.paired_tests import PairedTest, run_paired_tests
from plumeswarm.experiments.tables import compute_success_interval
from plumeswarm.reproductions.jatmiko import experiments as e

HOLDS, FAILS, INCONCLUSIVE = "holds", "does not hold", "not shown"

Key = tuple[str, str]
"""An experiment's name and a strategy's label."""


@dataclasses.dataclass(frozen=True)
class SuccessClaim:
    """The claim that some success rates all lie between `low` and `high`."""

    text: str
    subjects: Sequence[Key]
    low: float = 0.5
    high: float = 1.0

    def get_result(self, intervals: Sequence[tuple[float, float]]) -> str:
        """Return the result, given the 95% interval of each subject's success rate."""
        if any(high < self.low or low > self.high for low, high in intervals):
            return FAILS
        is_inside = all(self.low <= low and high <= self.high for low, high in intervals)
        return HOLDS if is_inside else INCONCLUSIVE


@dataclasses.dataclass(frozen=True)
class SuperiorityClaim:
    """The claim that the first of each pair is significantly better."""

    text: str
    pairs: Sequence[tuple[Key, Key]]

    def get_result(self, tests: Sequence[PairedTest]) -> str:
        """Return the result, given the paired test of each pair."""
        if any(pair.winner is pair.second for pair in tests):
            return FAILS
        return HOLDS if all(pair.winner is pair.first for pair in tests) else INCONCLUSIVE


def _make_superiority_claim(
    text: str, experiment: str, better: str, *worse: str
) -> SuperiorityClaim:
    return SuperiorityClaim(text, [((experiment, better), (experiment, other)) for other in worse])


TABLE_1 = (e.OPPOSING_STATIC, e.OPPOSING_BLOWER, e.PARALLEL_STATIC)
_ABLATION_CLAIMS = {
    "+ declare and close": "VII.a: declare and close helps",
    "+ charged robots": "VII.b: charged robots help",
    "+ spread phase": "VII.b: the spread phase helps",
    "+ parallel niches": "VII.c: parallel niches beat one swarm",
    "+ main robot and draft": "VII.d: main robots and draft help",
}


def _make_hall_claims(
    ladder: str, table: str, suffix: str
) -> list[SuccessClaim | SuperiorityClaim]:
    """Return the claims about the experiments `ladder` and `table`; `suffix` ends each text."""
    others = [name for name in e.COMBINATIONS if name != "jatmiko-4"]
    comparisons = {
        "VIII: scenario 4 is the best of the eight": ["jatmiko-4", *others],
        "VIII: the base beats scenarios 3 and 7": ["jatmiko-base", "jatmiko-3", "jatmiko-7"],
        "Not claimed: scenario 4 beats a random walk": ["jatmiko-4", "random-walk"],
        "Not claimed: scenario 4 beats a blind sweep": ["jatmiko-4", "lawnmower"],
    }
    return [
        *(
            _make_superiority_claim(_ABLATION_CLAIMS[label] + suffix, ladder, label, previous)
            for previous, label in itertools.pairwise(e.ABLATION_STEPS)
            if label in _ABLATION_CLAIMS
        ),
        SuccessClaim(f"VIII: scenario 4 finds all four sources{suffix}", [(table, "jatmiko-4")]),
        *(
            _make_superiority_claim(text + suffix, table, *labels)
            for text, labels in comparisons.items()
        ),
    ]


CLAIMS: list[SuccessClaim | SuperiorityClaim] = [
    SuccessClaim(
        "III: one zig-zagging robot finds a source in steady wind", [(e.STEADY_ONE, "zigzag")]
    ),
    SuccessClaim(
        "III: in unstable wind it almost never does", [(e.UNSTABLE_ONE, "zigzag")], 0.0, 0.1
    ),
    SuperiorityClaim(
        "Abstract: in that wind, three PSO robots do better",
        [((e.UNSTABLE, "pso"), (e.UNSTABLE_ONE, "zigzag"))],
    ),
    SuccessClaim(
        "V: PSO mostly succeeds in Table 1's set-ups", [(name, "pso") for name in TABLE_1]
    ),
    _make_superiority_claim("VI.a: wind rule I helps", e.SINGLE, "pso + wind rule I", "pso"),
    _make_superiority_claim("VI.a: wind rule II helps", e.SINGLE, "pso + wind rule II", "pso"),
    _make_superiority_claim("VI.b: detect and respond helps", e.SINGLE, "dr-pso", "pso"),
    _make_superiority_claim(
        "VII.g: per-niche charges help", e.OPEN, "ranged + per-niche charges", "ranged-niche-pso"
    ),
    _make_superiority_claim(
        "VII.g: ranged niches help with sources open",
        e.OPEN,
        "ranged-niche-pso",
        "ranged, switched off",
    ),
    _make_superiority_claim(
        "VII.h: adaptive niches beat fixed ones", e.OPEN, "adaptive-niche-pso", "niche-pso"
    ),
    *_make_hall_claims(e.ABLATION, e.TABLE_2, ""),
    *_make_hall_claims(e.ABLATION_WITH_ADDITIONS, e.TABLE_2_WITH_ADDITIONS, ", with our additions"),
]


def _format_outcome(outcome: Outcome) -> str:
    return f"{outcome.success_rate:.0%} in {outcome.mean_time:.0f} s"


def _format_evidence(tests: Sequence[PairedTest]) -> str:
    """Return the figures of the pair that supports the claim least."""
    pair = max(tests, key=lambda c: (c.winner is c.second, c.winner is None, c.time_difference))
    suffix = f" ({pair.second.strategy})" if len(tests) > 1 else ""
    p = min(pair.success_p, pair.time_p)
    return (
        f"{_format_outcome(pair.first)} against {_format_outcome(pair.second)}{suffix}, p = {p:.2g}"
    )


def evaluate_claims(outcomes: Mapping[Key, Outcome]) -> list[dict[str, str]]:
    """Return each claim's result and evidence. All paired tests are corrected as one family."""
    pairs = [
        pair for claim in CLAIMS if isinstance(claim, SuperiorityClaim) for pair in claim.pairs
    ]
    tests_by_pair = dict(
        zip(pairs, run_paired_tests([(outcomes[a], outcomes[b]) for a, b in pairs]), strict=True)
    )
    results = []
    for claim in CLAIMS:
        if isinstance(claim, SuperiorityClaim):
            tests = [tests_by_pair[pair] for pair in claim.pairs]
            result, evidence = claim.get_result(tests), _format_evidence(tests)
        else:
            subjects = [outcomes[key] for key in claim.subjects]
            result = claim.get_result([compute_success_interval(subject) for subject in subjects])
            evidence = "; ".join(map(_format_outcome, subjects))
        results.append({"claim": claim.text, "here": result, "evidence": evidence})
    return results
