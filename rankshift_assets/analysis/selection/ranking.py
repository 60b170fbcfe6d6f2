"""The algorithms' scores and ranks under each design, and how far two designs' rankings agree."""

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
from rankshift_assets.schemas import (
    MAIN_DESIGNS,
    RANDOM,
    SMALLEST_COUNT,
    TEMPORAL,
    DesignKind,
    designs_in,
    names_of_kind,
    target_among,
    target_in,
)
from rankshift_assets.sources.censoring import rarer_class


class Score(Result):
    """One algorithm's score in one metric under one design, with the SD of its seeds' scores and its rank."""

    algorithm: str
    design: str
    metric: str
    mean: Real
    """The mean of the seeds' scores or, under `mean_risk` scoring, the score of the seeds' mean risk."""
    sd: Real
    rank: Real


class BoundedScore(Score):
    """An algorithm's score with the ends of its 95% interval, which are NaN if the design was not bootstrapped."""

    low: Real
    high: Real


class Spread(Result):
    """The 2.5th percentile, the median and the 97.5th percentile of a statistic."""

    low: float
    median: float
    high: float


class Agreement(Result):
    """How far two designs agree on the order of the algorithms, by Kendall's tau-b and by pairs of algorithms."""

    tau_b: Real
    discordant_pairs: int
    pairs: int
    under_resampling: Spread | None


class Move(Result):
    """An algorithm's rank under the random design, and under the design that tests on later patients or other sites."""

    algorithm: str
    random: float
    temporal: float


class TopMargin(Result):
    """The lead of the best algorithm over the second, beside the largest SD between any algorithm's seeds."""

    first: str
    second: str
    margin: float
    largest_seed_sd: Real


class ReferenceScore(Result):
    """How well an existing clinical score ranks one design's test cases."""

    score: str
    design: str
    cases: int | None
    """The number of test cases that have the clinical score, or None if the count is too small to publish."""
    of: int
    """The number of the design's test cases, with or without the clinical score."""
    auprc: Real
    auroc: Real
    auprc_at_reference: Real
    intervals: dict[str, Interval]
    """The 95% interval of each metric of ranking, by name. There are none if too few cases have the clinical score."""


class Ranking(Result):
    """The algorithms' scores and ranks under every design, with the agreement between the two compared designs."""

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
        """The name of the design that is compared with the random split: the split by time, or else by site."""
        return target_among(self.top_margin)

    @property
    def compared(self) -> tuple[str, str]:
        """The names of the two designs whose rankings are compared, the random design first."""
        return RANDOM, self.target

    @property
    def study_metrics(self) -> list[str]:
        """The names of the study metrics that were scored, with the study's primary metric first."""
        scored = {row.metric for row in self.scores}
        return [self.metric, *(name for name in STUDY_METRICS if name in scored and name != self.metric)]

    def ranked(self, design: str) -> list[BoundedScore]:
        """Return a design's test scores in the study's primary metric, the best first."""
        rows = [row for row in self.scores if (row.design, row.metric) == (design, self.metric)]
        return sorted(rows, key=lambda row: (row.rank, row.algorithm.casefold()))


def _can_rank(metric: str) -> bool:
    return metric_named(metric).better is not None


def score_table(by_seed: pd.DataFrame, split: str, of_mean_risk: pd.DataFrame | None = None) -> pd.DataFrame:
    """Return each algorithm's mean and SD over seeds, and its rank, in every design and metric of one split.

    Tied scores share their mean rank. `of_mean_risk` has the columns of `by_seed`, and holds scores of the seeds' mean
    risk. Where it is given, those scores take the place of the means, and the variance divides by the number of seeds,
    as it does in the published study that scores in this way.
    """
    rows = by_seed[(by_seed["split"] == split) & by_seed["metric"].map(_can_rank).astype(bool)]
    keys = ["algorithm", "design", "metric"]
    seeds = rows.groupby(keys)["value"]
    table = seeds.agg(mean="mean", sd="std")
    if of_mean_risk is not None:
        table.update(of_mean_risk[of_mean_risk["split"] == split].set_index(keys)["value"].rename("mean"))
        table["sd"] *= np.sqrt(1 - 1 / seeds.count())
    table = table.round(DIGITS).reset_index()
    merit = table["mean"] * table["metric"].map(sign).astype(float)
    table["rank"] = merit.groupby([table["design"], table["metric"]]).rank(ascending=False)
    return table


def with_intervals(table: pd.DataFrame, resampled: BootstrapDraws) -> pd.DataFrame:
    """Return a table of scores with the columns `low` and `high`, which are NaN for a design not in `resampled`."""
    rows = []
    for design, by_metric in resampled.items():
        for metric, estimates in by_metric.items():
            for algorithm in estimates.algorithms:
                bounds = estimates.interval_of(algorithm)
                rows.append((algorithm, design, metric, bounds.low, bounds.high))
    return table.merge(pd.DataFrame(rows, columns=["algorithm", "design", "metric", "low", "high"]), how="left")


def leaders(table: pd.DataFrame, design: str, metric: str) -> list[str]:
    """Return the algorithms that share first place in a table of scores, in alphabetical order.

    A design picks the first algorithm of this list.
    """
    rows = table[(table["design"] == design) & (table["metric"] == metric)]
    return sorted(rows["algorithm"][rows["rank"] == rows["rank"].min()], key=str.casefold)


def gaps(values: np.ndarray) -> np.ndarray:
    """Return the difference in score of every pair of algorithms. The algorithms lie along the last axis."""
    first, second = np.triu_indices(values.shape[-1], 1)
    return (values[..., first] - values[..., second]).round(DIGITS)


def tau_b(one: np.ndarray, other: np.ndarray) -> np.ndarray:
    """Return Kendall's tau-b between two sets of scores along the last axis, or NaN where one set is all ties.

    With a and b the signs of each pair's difference in the two sets, tau-b is sum(a * b) / sqrt(sum(a^2) * sum(b^2)).
    """
    a = np.sign(gaps(one))
    b = np.sign(gaps(other))
    with np.errstate(invalid="ignore"):
        return (a * b).sum(-1) / np.sqrt((a * a).sum(-1) * (b * b).sum(-1))


def spread_of_tau(taus: np.ndarray) -> Spread | None:
    """Return the median and the middle 95% of many values of Kendall's tau, or None if all are undefined."""
    if np.isnan(taus).all():
        return None
    low, median, high = np.nanpercentile(taus, [2.5, 50, 97.5])
    return Spread(low=low, median=median, high=high)


def agreement(random: Estimates, temporal: Estimates) -> Agreement:
    """Return the agreement between two designs' rankings, with the spread of tau-b over the bootstrap resamples.

    The spread is no confidence interval, because resampling reorders algorithms that are nearly tied.
    """
    return Agreement(
        tau_b=float(tau_b(random.value, temporal.value)),
        discordant_pairs=int(np.count_nonzero(gaps(random.value) * gaps(temporal.value) < 0)),
        pairs=len(gaps(random.value)),
        under_resampling=spread_of_tau(tau_b(random.draws, temporal.draws)),
    )


def places_moved(table: pd.DataFrame, metric: str) -> list[Move]:
    """Return the algorithms whose rank differs between the two compared designs, the largest move first."""
    ranks = table[table["metric"] == metric].pivot(index="algorithm", columns="design", values="rank")
    ranks = ranks[[RANDOM, target_in(table)]].set_axis(list(MAIN_DESIGNS), axis=1)
    places = (ranks[TEMPORAL] - ranks[RANDOM]).abs()
    order = places[places > 0].sort_values(ascending=False, kind="stable").index
    return Move.rows_of(ranks.loc[order, list(MAIN_DESIGNS)].reset_index())


def top_margin(table: pd.DataFrame, design: str, metric: str) -> TopMargin:
    """Return the lead of a design's best algorithm over its second best, from a table of scores."""
    rows = table[(table["design"] == design) & (table["metric"] == metric)].sort_values(["rank", "algorithm"])
    return TopMargin(
        first=rows["algorithm"].iloc[0],
        second=rows["algorithm"].iloc[1],
        margin=abs(rows["mean"].iloc[0] - rows["mean"].iloc[1]),
        largest_seed_sd=rows["sd"].max(),
    )


def of_new_patients(predictions: pd.DataFrame) -> pd.DataFrame:
    """Return the predictions without the test cases of patients who were already seen in an earlier era.

    A model may remember such patients, and that advantage must not be mistaken for an effect of time.
    """
    return predictions[~(predictions["returning"] & (predictions["split"] == "test"))]


def comparable_random_splits(predictions: pd.DataFrame, measures: MetricSettings) -> list[str]:
    """Return the names of the random splits whose scores can be pooled with those of the main random design.

    The mean risk of several seeds tends to score better than one seed does. So under `mean_risk` scoring, a split that
    was fitted with fewer seeds is left out.
    """
    splits = names_of_kind(designs_in(predictions), DesignKind.RANDOM)
    if measures.seed_scoring == "mean_score":
        return splits
    seeds = predictions.groupby("design")["seed"].nunique()
    return [name for name in splits if seeds[name] == seeds[RANDOM]]


def held_out_sizes(predictions: pd.DataFrame) -> list[SplitSize]:
    """Return the numbers of cases and positives in each validation and test split of the predictions."""
    splits = predictions.drop_duplicates(["design", "case_id"]).groupby(["design", "split"])
    return [SplitSize.of(cases, design, split) for (design, split), cases in splits]


def _reference_score(name: str, design: str, risks: pd.DataFrame, measures: MetricSettings) -> ReferenceScore:
    """Score one clinical score, which is the column `risk` of a design's test cases and may have missing values."""
    known = risks.assign(algorithm=name, seed=0).dropna(subset="risk")
    scores = {}
    intervals = {}
    if rarer_class(known) >= SMALLEST_COUNT:
        scores = score(known, measures)
        resampled = Bootstrap(known, measures).run(REFERENCE_RESAMPLES)[design]
        # A clinical score need not be a probability, so only the metrics of ranking apply to it.
        for metric in STUDY_METRICS.values():
            if metric.measures_ranking:
                intervals[metric.name] = resampled[metric.name].interval_of(name)
    return ReferenceScore(
        score=name,
        design=design,
        cases=None if is_small(len(known)) else len(known),
        of=len(risks),
        auprc=scores.get("auprc", np.nan),
        auroc=scores.get("auroc", np.nan),
        auprc_at_reference=scores.get("auprc_at_reference", np.nan),
        intervals=intervals,
    )


def score_references(scores: pd.DataFrame, test: pd.DataFrame, measures: MetricSettings) -> list[ReferenceScore]:
    """Return how well each existing clinical score ranks the test cases that have it. Higher is taken as riskier."""
    rows = []
    for design in (RANDOM, target_in(test)):
        cases = test[test["design"] == design].drop_duplicates("case_id")
        for name, column in scores.set_index("case_id").items():
            rows.append(_reference_score(name, design, cases.assign(risk=cases["case_id"].map(column)), measures))
    return rows


def rank(
    by_seed: pd.DataFrame,
    resampled: BootstrapDraws,
    metric: str,
    sizes: list[SplitSize],
    references: list[ReferenceScore],
    of_mean_risk: pd.DataFrame | None = None,
) -> Ranking:
    """Return the ranking of the algorithms, from each seed's scores and the bootstrap of the test splits.

    A study that scores the seeds' mean risk gives those scores as `of_mean_risk`, with the columns of `by_seed`.
    """
    table = with_intervals(score_table(by_seed, "test", of_mean_risk), resampled)
    target = resampled[target_among(resampled)]
    return Ranking(
        metric=metric,
        scores=BoundedScore.rows_of(table),
        validation_scores=Score.rows_of(score_table(by_seed, "validation", of_mean_risk)),
        agreement={name: agreement(resampled[RANDOM][name], target[name]) for name in target if _can_rank(name)},
        places_moved=places_moved(table, metric),
        top_margin={design: top_margin(table, design, metric) for design in (RANDOM, target_in(table))},
        held_out=sizes,
        reference_scores=references,
    )
