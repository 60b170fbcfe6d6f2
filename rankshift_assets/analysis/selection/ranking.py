"""Scores and ranks, and how far two rankings agree."""

import numpy as np
import pandas as pd

from rankshift_assets.analysis.masking import is_small
from rankshift_assets.analysis.metrics.bootstrap import (
    DIGITS,
    REFERENCE_RESAMPLES,
    Bootstrap,
    BootstrapDraws,
    Estimates,
    Interval,
)
from rankshift_assets.analysis.metrics.scores import MetricSettings, score
from rankshift_assets.designs.sizes import SplitSize
from rankshift_assets.engine.results import Real, Result
from rankshift_assets.metrics import STUDY_METRICS, metric_named, sign
from rankshift_assets.schemas import MAIN_DESIGNS, RANDOM, SMALLEST_COUNT, TEMPORAL, target_among, target_in
from rankshift_assets.sources.censoring import rarer_class


class Score(Result):
    algorithm: str
    design: str
    metric: str
    mean: Real
    sd: Real
    rank: Real


class BoundedScore(Score):
    low: Real
    high: Real


class Spread(Result):
    low: float
    median: float
    high: float


class Agreement(Result):
    tau_b: Real
    discordant_pairs: int
    pairs: int
    under_resampling: Spread | None


class Move(Result):
    algorithm: str
    random: float
    temporal: float


class TopMargin(Result):
    first: str
    second: str
    margin: float
    largest_seed_sd: Real


class ReferenceScore(Result):
    score: str
    design: str
    cases: int | None
    """None is a withheld count."""
    of: int
    auprc: Real
    auroc: Real
    auprc_at_reference: Real
    intervals: dict[str, Interval]
    """Of AUPRC and AUROC, where they can be scored."""


class Ranking(Result):
    metric: str
    scores: list[BoundedScore]
    validation_scores: list[Score]
    agreement: dict[str, Agreement]
    places_moved: list[Move]
    top_margin: dict[str, TopMargin]
    held_out: list[SplitSize]
    reference_scores: list[ReferenceScore]

    @property
    def target(self) -> str:
        return target_among(self.top_margin)

    @property
    def compared(self) -> tuple[str, str]:
        return RANDOM, self.target

    @property
    def study_metrics(self) -> list[str]:
        """The names of the study metrics that were scored, with the study's primary metric first."""
        scored = {row.metric for row in self.scores}
        return [self.metric, *(name for name in STUDY_METRICS if name in scored and name != self.metric)]

    def ranked(self, design: str) -> list[BoundedScore]:
        """Return a design's scores in the primary metric, best first."""
        rows = [row for row in self.scores if (row.design, row.metric) == (design, self.metric)]
        return sorted(rows, key=lambda row: (row.rank, row.algorithm.casefold()))


def _can_rank(metric: str) -> bool:
    return metric_named(metric).better is not None


def score_table(by_seed: pd.DataFrame, split: str) -> pd.DataFrame:
    """Return each algorithm's mean and SD over seeds, and its rank. Tied scores share their mean rank."""
    rows = by_seed[(by_seed["split"] == split) & by_seed["metric"].map(_can_rank).astype(bool)]
    table = rows.groupby(["algorithm", "design", "metric"])["value"].agg(mean="mean", sd="std").round(DIGITS)
    table = table.reset_index()
    merit = table["mean"] * table["metric"].map(sign).astype(float)
    table["rank"] = merit.groupby([table["design"], table["metric"]]).rank(ascending=False)
    return table


def with_intervals(table: pd.DataFrame, resampled: BootstrapDraws) -> pd.DataFrame:
    bounds = [
        {"algorithm": algorithm, "design": design, "metric": metric} | dict(estimates.interval_of(algorithm))
        for design, metrics in resampled.items()
        for metric, estimates in metrics.items()
        for algorithm in estimates.algorithms
    ]
    return table.merge(pd.DataFrame(bounds).drop(columns="estimate"), how="left")


def leaders(table: pd.DataFrame, design: str, metric: str) -> list[str]:
    """Return the algorithms that share first place, in alphabetical order. The pick is the first of them."""
    rows = table[(table["design"] == design) & (table["metric"] == metric)]
    return sorted(rows["algorithm"][rows["rank"] == rows["rank"].min()], key=str.casefold)


def gaps(values: np.ndarray) -> np.ndarray:
    """Return the difference of every pair of algorithms, which lie along the last axis."""
    first, second = np.triu_indices(values.shape[-1], 1)
    return (values[..., first] - values[..., second]).round(DIGITS)


def tau_b(one: np.ndarray, other: np.ndarray) -> np.ndarray:
    """Return Kendall's tau-b along the last axis, or NaN where one side is all ties.

    With a and b the signs of each pair's gap on the two sides, it is sum(a * b) / sqrt(sum(a^2) * sum(b^2)).
    """
    a = np.sign(gaps(one))
    b = np.sign(gaps(other))
    with np.errstate(invalid="ignore"):
        return (a * b).sum(-1) / np.sqrt((a * a).sum(-1) * (b * b).sum(-1))


def spread_of_tau(taus: np.ndarray) -> Spread | None:
    if np.isnan(taus).all():
        return None
    low, median, high = np.nanpercentile(taus, [2.5, 50, 97.5])
    return Spread(low=low, median=median, high=high)


def agreement(random: Estimates, temporal: Estimates) -> Agreement:
    """Return tau-b and its spread under resampling, which is no confidence interval: resampling breaks near-ties."""
    return Agreement(
        tau_b=float(tau_b(random.value, temporal.value)),
        discordant_pairs=(gaps(random.value) * gaps(temporal.value) < 0).sum(),
        pairs=len(gaps(random.value)),
        under_resampling=spread_of_tau(tau_b(random.draws, temporal.draws)),
    )


def places_moved(table: pd.DataFrame, metric: str) -> list[Move]:
    """Return the algorithms whose rank differs between the designs, the largest move first."""
    ranks = table[table["metric"] == metric].pivot(index="algorithm", columns="design", values="rank")
    ranks = ranks[[RANDOM, target_in(table)]].set_axis(list(MAIN_DESIGNS), axis=1)
    move = (ranks[TEMPORAL] - ranks[RANDOM]).abs()
    order = move[move > 0].sort_values(ascending=False, kind="stable").index
    return Move.rows_of(ranks.loc[order, list(MAIN_DESIGNS)].reset_index())


def top_margin(table: pd.DataFrame, design: str, metric: str) -> TopMargin:
    rows = table[(table["design"] == design) & (table["metric"] == metric)].sort_values(["rank", "algorithm"])
    return TopMargin(
        first=rows["algorithm"].iloc[0],
        second=rows["algorithm"].iloc[1],
        margin=abs(rows["mean"].iloc[0] - rows["mean"].iloc[1]),
        largest_seed_sd=rows["sd"].max(),
    )


def of_new_patients(predictions: pd.DataFrame) -> pd.DataFrame:
    """Return the predictions without the returning test cases, so that a model's memory is not taken for time."""
    return predictions[~(predictions["returning"] & (predictions["split"] == "test"))]


def held_out_sizes(predictions: pd.DataFrame) -> list[SplitSize]:
    splits = predictions.drop_duplicates(["design", "case_id"]).groupby(["design", "split"])
    return [SplitSize.of(cases, design, split) for (design, split), cases in splits]


def score_references(scores: pd.DataFrame, test: pd.DataFrame, measures: MetricSettings) -> list[ReferenceScore]:
    """Judge each reference score on the test cases that have it. A higher score is taken to mean a higher risk."""
    rows = []
    for design in (RANDOM, target_in(test)):
        tested = test[test["design"] == design].drop_duplicates("case_id")
        for name, column in scores.set_index("case_id").items():
            known = tested.assign(risk=tested["case_id"].map(column), algorithm=name, seed=0).dropna(subset="risk")
            found = score(known, measures) if rarer_class(known) >= SMALLEST_COUNT else {}
            judged = {metric: found.get(metric, np.nan) for metric in ("auprc", "auroc", "auprc_at_reference")}
            cases = None if is_small(len(known)) else len(known)
            resampled = Bootstrap(known, measures).run(REFERENCE_RESAMPLES)[design] if found else {}
            intervals = {key: each.interval_of(name) for key, each in resampled.items() if key in ("auprc", "auroc")}
            rows.append(
                ReferenceScore(score=name, design=design, cases=cases, of=len(tested), **judged, intervals=intervals)
            )
    return rows


def rank(
    by_seed: pd.DataFrame,
    resampled: BootstrapDraws,
    metric: str,
    sizes: list[SplitSize],
    references: list[ReferenceScore],
) -> Ranking:
    table = with_intervals(score_table(by_seed, "test"), resampled)
    return Ranking(
        metric=metric,
        scores=BoundedScore.rows_of(table),
        validation_scores=Score.rows_of(score_table(by_seed, "validation")),
        agreement={
            name: agreement(estimates, resampled[target_among(resampled)][name])
            for name, estimates in resampled[RANDOM].items()
            if _can_rank(name)
        },
        places_moved=places_moved(table, metric),
        top_margin={design: top_margin(table, design, metric) for design in (RANDOM, target_in(table))},
        held_out=sizes,
        reference_scores=references,
    )
