"""Confidence intervals and paired significance tests."""

import math

import numpy as np
import scipy  # imports `stats` on first use
from numpy.typing import ArrayLike, NDArray

SIGNIFICANCE_LEVEL = 0.05


def compute_wilson_interval(successes: int, trials: int) -> tuple[float, float]:
    """Return Wilson's 95% interval for the success rate `successes` / `trials`."""
    low, high = scipy.stats.binomtest(int(successes), int(trials)).proportion_ci(method="wilson")
    return float(low), float(high)


def compute_mean_margin(values: ArrayLike) -> float:
    """Return the half-width of Student's 95% interval for the mean; NaN for a single value."""
    sample = np.asarray(values, float)
    if sample.size < 2:
        return math.nan
    standard_error = sample.std(ddof=1) / math.sqrt(sample.size)
    return float(scipy.stats.t.ppf(0.975, sample.size - 1) * standard_error)


def compute_grouped_margin(groups: ArrayLike) -> float:
    """Return the half-width of the 95% interval for the mean of `groups`, [group, value].

    Values within a group are correlated, so the sample is the groups' means. The result is at
    least the margin of independent values, which few similar groups could undercut by chance.
    """
    values = np.asarray(groups, float)
    return float(np.fmax(compute_mean_margin(values.mean(axis=1)), compute_mean_margin(values)))


def compute_grouped_rate_interval(groups: ArrayLike) -> tuple[float, float]:
    """Return the 95% interval for the success rate of `groups`, [group, trial].

    It is Wilson's, widened to contain Student's interval over the groups' rates.
    """
    successes = np.asarray(groups, bool)
    low, high = compute_wilson_interval(successes.sum(), successes.size)
    rate, margin = successes.mean(), compute_mean_margin(successes.mean(axis=1))
    return max(0.0, float(np.fmin(low, rate - margin))), min(
        1.0, float(np.fmax(high, rate + margin))
    )


def compute_mcnemar_p(first: ArrayLike, second: ArrayLike) -> float:
    """Return the two-sided p value of McNemar's exact test on paired successes."""
    a, b = np.asarray(first, bool), np.asarray(second, bool)
    discordant_count = int(np.sum(a != b))
    if not discordant_count:
        return 1.0
    return float(scipy.stats.binomtest(int(np.sum(a & ~b)), discordant_count).pvalue)


def _compute_nonzero_differences(first: ArrayLike, second: ArrayLike) -> NDArray[np.float64]:
    """Return the nonzero `first - second`, rounded so that floating-point error breaks no tie."""
    differences = np.round(np.subtract(first, second, dtype=float), 9)
    return differences[differences != 0]


def compute_wilcoxon_p(first: ArrayLike, second: ArrayLike) -> float:
    """Return the two-sided p value of Wilcoxon's signed-rank test on paired values."""
    differences = _compute_nonzero_differences(first, second)
    return float(scipy.stats.wilcoxon(differences).pvalue) if differences.size else 1.0


def has_lower_ranks(first: ArrayLike, second: ArrayLike) -> bool:
    """Return whether the signed ranks of `first - second` have a negative sum."""
    differences = _compute_nonzero_differences(first, second)
    return bool(np.sign(differences) @ scipy.stats.rankdata(np.abs(differences)) < 0)


def apply_holm_correction(p_values: ArrayLike) -> list[float]:
    """Return the family `p_values` with Holm's correction, in the same order."""
    p = np.asarray(p_values, float)
    order, corrected = np.argsort(p), np.empty_like(p)
    corrected[order] = np.maximum.accumulate(p[order] * np.arange(p.size, 0, -1))
    return [min(1.0, float(value)) for value in corrected]
