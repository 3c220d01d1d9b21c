"""Paired tests between outcomes on the same seeds and scenarios."""

import dataclasses
from collections.abc import Sequence

from numpy.typing import ArrayLike

from plumeswarm.experiments import statistics
from plumeswarm.experiments.outcomes import Outcome


@dataclasses.dataclass(frozen=True)
class PairedTest:
    """The tests of one strategy against another. Both p values have Holm's correction."""

    first: Outcome
    second: Outcome
    success_p: float
    time_p: float
    first_is_faster: bool
    """Whether the signed ranks of the times favour `first`."""

    @property
    def time_difference(self) -> float:
        """The mean time of `first` minus that of `second`, in s."""
        return self.first.mean_time - self.second.mean_time

    @property
    def winner(self) -> Outcome | None:
        """The significantly more successful outcome, else the significantly faster, else None.

        To be faster, an outcome must have both the lower ranks and the lower mean time.
        """
        if self.success_p < statistics.SIGNIFICANCE_LEVEL:
            return max(self.first, self.second, key=lambda outcome: outcome.success_rate)
        ranks_agree_with_mean = self.first_is_faster == (self.time_difference < 0)
        if self.time_p < statistics.SIGNIFICANCE_LEVEL and ranks_agree_with_mean:
            return self.first if self.first_is_faster else self.second
        return None


def _test_pair(first: Outcome, second: Outcome) -> tuple[float, float, bool]:
    """Return the uncorrected p values of success and time, and whether `first` ranks faster."""
    times: Sequence[ArrayLike]
    if first.scenarios:  # the independent units are scenarios, not episodes
        rates = ([part.success_rate for part in outcome.parts] for outcome in (first, second))
        success_p = statistics.compute_wilcoxon_p(*rates)
        times = [[part.mean_time for part in outcome.parts] for outcome in (first, second)]
    else:
        success_p = statistics.compute_mcnemar_p(first.successes, second.successes)
        times = [first.times, second.times]
    return success_p, statistics.compute_wilcoxon_p(*times), statistics.has_lower_ranks(*times)


def run_paired_tests(pairs: Sequence[tuple[Outcome, Outcome]]) -> list[PairedTest]:
    """Return the tests of success and time for each pair, corrected as one family."""
    results = [_test_pair(*pair) for pair in pairs]
    corrected = statistics.apply_holm_correction([p for result in results for p in result[:2]])
    return [
        PairedTest(*pair, corrected[2 * index], corrected[2 * index + 1], result[2])
        for index, (pair, result) in enumerate(zip(pairs, results, strict=True))
    ]
