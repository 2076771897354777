"""Estimates with 95% confidence intervals, and the outcomes of the claims that they test."""

import io
from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np
from jaxtyping import Float, Int
from rich import box
from rich.console import Console
from rich.table import Table
from scipy.stats import ttest_ind

from experiments.reports.blocks import Section, build_table

_N_RESAMPLES = 2000
IndexSampler = Callable[[int], Int[np.ndarray, "n"]]  # maps n to n indices in range(n)


class Estimate(NamedTuple):
    """A point estimate, `value`, with its 95% confidence interval from `low` to `high`."""

    value: float
    low: float
    high: float


class Claim(NamedTuple):
    """A claim that the true value of a metric exceeds a threshold.

    Attributes:
        statement: The claim in words.
        metric: A description of the estimated quantity.
        estimate: The metric's estimate.
        threshold: The value that the metric must exceed.
    """

    statement: str
    metric: str
    estimate: Estimate
    threshold: float = 0.0

    @property
    def outcome(self) -> str:
        """Either "holds" or "does not hold", or "unclear" if the interval contains `threshold`."""
        if self.estimate.low > self.threshold:
            return "holds"
        return "does not hold" if self.estimate.high < self.threshold else "unclear"


class StudyResult(NamedTuple):
    """A study's `section` of the report, and the `claims` that it tests."""

    section: Section
    claims: Sequence[Claim] = ()


def bootstrap_statistic(statistic_fn: Callable[[IndexSampler], float]) -> Estimate:
    """Estimate a statistic with a percentile bootstrap.

    Args:
        statistic_fn: Computes the statistic. It calls its argument once for each axis to resample.

    Returns:
        The statistic of the original data, and its interval over the resamples.
    """
    rng = np.random.default_rng(0)
    replicates = [statistic_fn(lambda n: rng.integers(n, size=n)) for _ in range(_N_RESAMPLES)]
    low, high = np.percentile(replicates, [2.5, 97.5]).tolist()
    return Estimate(float(statistic_fn(np.arange)), low, high)


def estimate_paired_difference(differences: Float[np.ndarray, "items"]) -> Estimate:
    """Bootstrap the mean of `differences`, which compare two methods on each item."""
    return bootstrap_statistic(
        lambda sample_indices: differences[sample_indices(len(differences))].mean()
    )


def estimate_difference_of_means(a: Float[np.ndarray, "m"], b: Float[np.ndarray, "n"]) -> Estimate:
    """Estimate the mean of `a` minus the mean of `b`, with Welch's interval.

    With only a few seeds in each sample, a bootstrap interval would be too narrow.
    """
    difference = float(a.mean() - b.mean())
    if not (a.var() or b.var()):  # SciPy would return NaN
        return Estimate(difference, difference, difference)
    low, high = ttest_ind(a, b, equal_var=False).confidence_interval()
    return Estimate(difference, float(low), float(high))


def build_claims_table(claims: Sequence[Claim]) -> Table:
    """Build a table with a row for each of `claims`, leaving a repeated statement blank."""
    rows = []
    for index, claim in enumerate(claims):
        is_repeated = index > 0 and claims[index - 1].statement == claim.statement
        value, low, high = (f"{number:z.2f}" for number in claim.estimate)
        result_cells = value, f"{low} to {high}", f"{claim.threshold:g}", claim.outcome
        rows.append(["" if is_repeated else claim.statement, claim.metric, *result_cells])
    header = ["Claim", "Metric", "Estimate", "95% interval", "Threshold", "Outcome"]
    return build_table("", header, rows, n_text_columns=2)


def format_claims_markdown(claims: Sequence[Claim]) -> str:
    """Format the table of `claims` as Markdown."""
    table, buffer = build_claims_table(claims), io.StringIO()
    table.box = box.MARKDOWN
    Console(file=buffer, width=1000, force_terminal=False).print(table)
    return buffer.getvalue().strip() + "\n"
