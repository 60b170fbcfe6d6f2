"""The scores in the forward periods, in each of which models are tested on cases later than their training cases.

Each period is scored apart. Risks are never pooled, since the periods' models and prevalences differ.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from rankshift_assets.analysis.metrics.bootstrap import (
    DIGITS,
    Bootstrap,
    BootstrapDraws,
    Estimates,
    seed_noise,
    side_by_side,
)
from rankshift_assets.analysis.metrics.scores import AlgorithmScorer, MetricSettings
from rankshift_assets.analysis.selection.ranking import held_out_sizes
from rankshift_assets.designs.sizes import SplitSize
from rankshift_assets.schemas import FORWARD_LATEST, TEMPORAL, DesignKind, designs_in, names_of_kind
from rankshift_assets.sources.censoring import rarer_class

FEWEST_LEFT = 5
"""The fewest cases of each class that a period must keep when the patients who helped to pick an algorithm are left
out. A period that would keep fewer is scored on all its patients."""


@dataclass(frozen=True)
class PeriodScores:
    """The bootstrapped scores of each forward period, and the periods' sizes in the order of time."""

    periods: BootstrapDraws
    sizes: list[SplitSize]


@dataclass(frozen=True)
class ScoresWithout:
    """One forward period's scores when each of several sets of patients is left out in turn."""

    scores: dict[str, np.ndarray]
    """The scores by metric, as (sets of patients left out, algorithms)."""
    left_out: float
    """The share of the period's cases that a set of patients takes away, on average over the sets."""


def forward_designs(table: pd.DataFrame) -> list[str]:
    """Return the designs that test on a later period, in the order of time, from a table of splits or predictions.

    The temporal design is the last. So that no period counts twice, rolling splits serve only where there are no
    forward designs, and only if most of their test cases lie outside the test era.
    """
    designs = designs_in(table)
    tested = table[table["split"] == "test"]
    in_test_era = tested["case_id"].isin(tested["case_id"][tested["design"] == TEMPORAL])
    share_in_test_era = in_test_era.groupby(tested["design"]).mean()
    rolling = [name for name in names_of_kind(designs, DesignKind.ROLLING) if share_in_test_era[name] <= 0.5]
    earlier = names_of_kind(designs, DesignKind.FORWARD) or rolling
    return [*earlier, TEMPORAL]


def judging_designs(table: pd.DataFrame) -> list[str]:
    """Return the designs on whose test periods the verdict rests, in the order of time.

    The last one tests on the test era. It is the forward design that trained on all earlier cases if the table has that
    design, and otherwise the temporal design.
    """
    *earlier, latest = forward_designs(table)
    if (table["design"] == FORWARD_LATEST).any():
        latest = FORWARD_LATEST
    return [*earlier, latest]


def forward_test_rows(predictions: pd.DataFrame) -> pd.DataFrame:
    """Return the test predictions of the forward periods on which the verdict rests."""
    is_forward = predictions["design"].isin(judging_designs(predictions))
    return predictions[is_forward & (predictions["split"] == "test")]


def scores_without(
    predictions: pd.DataFrame, patients: list[pd.Series], settings: MetricSettings
) -> dict[str, ScoresWithout]:
    """Return each forward period's scores without each set of `patients`, by the name of the period's design.

    An algorithm may be picked because it suited some patients by luck, and the same patients would flatter it again.
    """
    by_period = {}
    for design, rows in forward_test_rows(predictions).groupby("design"):
        in_order = rows.sort_values(["seed", "case_id"])
        cases = in_order.drop_duplicates("case_id")
        is_kept = np.column_stack([~cases["patient_id"].isin(left_out) for left_out in patients])
        leaves_too_few = [rarer_class(cases[kept]) < FEWEST_LEFT for kept in is_kept.T]
        is_kept[:, leaves_too_few] = True
        weights = is_kept.astype(float)
        by_algorithm = []
        for _, risks in in_order.groupby("algorithm")["risk"]:
            scorer = AlgorithmScorer(cases, risks.to_numpy(float).reshape(-1, len(cases)), settings)
            by_algorithm.append(scorer(weights))
        by_period[design] = ScoresWithout(side_by_side(by_algorithm), left_out=1 - is_kept.mean())
    return by_period


def weighted_mean(parts: list[Estimates], weights: Sequence[float]) -> Estimates:
    """Return the weighted mean of the same algorithms' scores on several test sets.

    One seed may be lucky on every test set. So the noise between seeds is estimated again from each seed's own weighted
    mean, where the test sets have the same seeds.
    """

    def mean(arrays: list[np.ndarray]) -> np.ndarray:
        return np.average(arrays, 0, weights)

    noise = mean([part.seed_error for part in parts])
    by_seed = np.empty((0, 0))
    without_noise = mean([part.draws for part in parts]) - noise
    if len(parts) > 1 and len({part.by_seed.shape for part in parts}) == 1:
        by_seed = mean([part.by_seed for part in parts])
        noise = seed_noise(by_seed, len(noise), np.random.default_rng(0))
    value = mean([part.value for part in parts]).round(DIGITS)
    return Estimates(parts[0].algorithms, value, without_noise + noise, noise, by_seed, parts[0].limits)


def score_periods(predictions: pd.DataFrame, measures: MetricSettings, resamples: int) -> PeriodScores:
    """Return the bootstrapped scores and the sizes of the forward periods on which the verdict rests."""
    rows = forward_test_rows(predictions)
    size_of = {size.design: size for size in held_out_sizes(rows)}
    sizes = [size_of[design] for design in judging_designs(predictions)]
    return PeriodScores(Bootstrap(rows, measures).run(resamples), sizes)
