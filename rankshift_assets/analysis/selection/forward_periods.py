"""The forward periods, each scored apart. Risks are never pooled, since the periods' models and prevalences differ."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from rankshift_assets.analysis.metrics.bootstrap import DIGITS, Bootstrap, BootstrapDraws, Estimates, seed_noise
from rankshift_assets.analysis.metrics.scores import MetricSettings, scorer_of
from rankshift_assets.analysis.selection.ranking import held_out_sizes
from rankshift_assets.designs.sizes import SplitSize
from rankshift_assets.schemas import FORWARD_LATEST, TEMPORAL, DesignKind, designs_in, names_of_kind
from rankshift_assets.sources.censoring import rarer_class

FEWEST_LEFT = 5
"""Of each class. A period that would keep fewer without the patients who helped to pick is judged whole."""


@dataclass(frozen=True)
class PeriodScores:
    """The bootstrap of each period. `sizes` has the periods in order."""

    periods: BootstrapDraws
    sizes: list[SplitSize]


@dataclass(frozen=True)
class ScoresWithout:
    """One period's scores without each of several sets of patients, and the mean share of cases left out."""

    scores: dict[str, np.ndarray]
    """By metric, as (sets, algorithms): the mean over the seeds."""
    left_out: float


def forward_designs(table: pd.DataFrame) -> list[str]:
    """The designs of a table of splits or predictions that test on a later period, the test era last.

    So that no time counts twice, rolling splits serve only in place of forward periods, and not inside the test era.
    """
    designs = designs_in(table)
    tested = table[table["split"] == "test"]
    in_test_era = tested["case_id"].isin(tested["case_id"][tested["design"] == TEMPORAL])
    overlap = in_test_era.groupby(tested["design"]).mean()
    rolling = [name for name in names_of_kind(designs, DesignKind.ROLLING) if overlap[name] <= 0.5]
    return [*(names_of_kind(designs, DesignKind.FORWARD) or rolling), TEMPORAL]


def judging_designs(table: pd.DataFrame) -> list[str]:
    """The designs on which the answer rests: the forward ones, with the test era's own in place of the temporal."""
    *earlier, latest = forward_designs(table)
    return [*earlier, FORWARD_LATEST if (table["design"] == FORWARD_LATEST).any() else latest]


def forward_test_rows(predictions: pd.DataFrame) -> pd.DataFrame:
    is_forward = predictions["design"].isin(judging_designs(predictions))
    return predictions[is_forward & (predictions["split"] == "test")]


def scores_without(
    predictions: pd.DataFrame, patients: list[pd.Series], settings: MetricSettings
) -> dict[str, ScoresWithout]:
    """Each forward period's scores without each set of `patients`.

    An algorithm that suited the picking patients by luck is picked for it, and they would flatter it again.
    """
    found = {}
    for design, rows in forward_test_rows(predictions).groupby("design"):
        fits = [fit for _, fit in rows.sort_values("case_id").groupby(["algorithm", "seed"])]
        kept = np.column_stack([~fits[0]["patient_id"].isin(each) for each in patients])
        kept |= [rarer_class(fits[0][column]) < FEWEST_LEFT for column in kept.T]
        scored = [scorer_of(fit, settings)(kept.astype(float)) for fit in fits]
        shape = rows["algorithm"].nunique(), -1, len(patients)
        scores = {metric: np.reshape([each[metric] for each in scored], shape).mean(1).T for metric in scored[0]}
        found[design] = ScoresWithout(scores, left_out=1 - kept.mean())
    return found


def weighted_mean(parts: list[Estimates], weights: Sequence[float]) -> Estimates:
    """The weighted mean of estimates. A seed may be lucky in every part, so its noise is that of each seed's mean."""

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
    rows = forward_test_rows(predictions)
    size_of = {size.design: size for size in held_out_sizes(rows)}
    sizes = [size_of[design] for design in judging_designs(predictions)]
    return PeriodScores(Bootstrap(rows, measures).run(resamples), sizes)
