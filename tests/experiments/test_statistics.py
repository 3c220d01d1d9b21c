import csv
import math

import pytest

from plumeswarm.experiments import statistics
from plumeswarm.utils.csv_writer import write_csv

Z = 1.959964


@pytest.mark.parametrize(("successes", "trials"), [(0, 10), (4, 6), (81, 263), (200, 200)])
def test_wilson_is_the_closed_form(successes, trials):
    centre = (successes + Z**2 / 2) / (trials + Z**2)
    half = Z * math.sqrt(successes * (trials - successes) / trials + Z**2 / 4) / (trials + Z**2)
    expected = centre - half, centre + half
    assert statistics.compute_wilson_interval(successes, trials) == pytest.approx(
        expected, abs=1e-6
    )


def test_mean_margin_uses_students_t():
    assert statistics.compute_mean_margin([1, 2, 3]) == pytest.approx(
        4.3027 / math.sqrt(3), rel=1e-4
    )
    assert math.isnan(statistics.compute_mean_margin([1]))


def test_mcnemar_counts_only_the_seeds_that_differ():
    first, second = [1] * 5 + [0] + [1] * 50, [0] * 5 + [1] + [1] * 50
    assert statistics.compute_mcnemar_p(first, second) == pytest.approx(2 * (1 + 6) / 2**6)
    assert statistics.compute_mcnemar_p(first, first) == 1


def test_wilcoxon_is_paired():
    spread = [100 * k for k in range(8)]
    later = [time + 1 + k for k, time in enumerate(spread)]
    assert statistics.compute_wilcoxon_p(spread, later) == pytest.approx(2 / 2**8)
    assert statistics.has_lower_ranks(spread, later) and not statistics.has_lower_ranks(
        later, spread
    )
    assert statistics.compute_wilcoxon_p(spread, spread) == 1


def test_holm_by_hand():
    corrected = statistics.apply_holm_correction([0.04, 0.01, 0.03, 0.6, 0.7])
    assert corrected == pytest.approx([0.12, 0.05, 0.12, 1.0, 1.0])
    assert statistics.apply_holm_correction([]) == []


def test_a_spreadsheet_gets_text_as_text_and_numbers_as_numbers(tmp_path):
    write_csv(tmp_path / "a.csv", ["=key", "n"], [["=1+1", -2.5], [' @a,"b"\n', "plain"]])
    with (tmp_path / "a.csv").open(newline="") as file:
        assert list(csv.reader(file)) == [
            ["'=key", "n"],
            ["'=1+1", "-2.5"],
            ['\' @a,"b"\n', "plain"],
        ]
