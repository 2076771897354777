import numpy as np
import pytest
from scipy import stats

from experiments.reproduce.claims import (
    Claim,
    Estimate,
    estimate_difference_of_means,
    estimate_paired_difference,
    format_claims_markdown,
)


@pytest.mark.parametrize(
    ("low", "high", "expected_outcome"),
    [
        (-0.9, 0.2, "holds"),
        (-1.1, 0.2, "unclear"),
        (-3, -1.1, "does not hold"),
        (-1, -1, "unclear"),
    ],
)
def test_outcome_is_unclear_unless_interval_excludes_threshold(low, high, expected_outcome):
    assert (
        Claim("", "", Estimate((low + high) / 2, low, high), threshold=-1).outcome
        == expected_outcome
    )


def test_bootstrap_interval_matches_normal_approximation():
    differences = np.random.default_rng(0).normal(0.3, 2, 1600)
    mean, margin = differences.mean(), 1.96 * stats.sem(differences)
    assert estimate_paired_difference(differences) == pytest.approx(
        (mean, mean - margin, mean + margin), abs=0.01
    )


def test_difference_of_means_uses_welch_interval():
    a, b = np.array([12, 15, 11, 19]), np.array([8, 9, 12, 7, 9, 10])
    interval = stats.ttest_ind(a, b, equal_var=False).confidence_interval()
    assert estimate_difference_of_means(a, b) == pytest.approx((a.mean() - b.mean(), *interval))
    assert estimate_difference_of_means(np.array([3, 3]), np.array([1, 1])) == (2, 2, 2)


def test_markdown_table_omits_repeated_statements():
    claims = [Claim("A", "x", Estimate(2, 1, 3)), Claim("A", "y", Estimate(-0.001, -1, 1))]
    lines = format_claims_markdown(claims).splitlines()
    _, _, first_row, second_row = (
        [cell.strip() for cell in line.split("|")[1:-1]] for line in lines
    )
    assert first_row == ["A", "x", "2.00", "1.00 to 3.00", "0", "holds"]
    assert second_row == ["", "y", "0.00", "-1.00 to 1.00", "0", "unclear"]
