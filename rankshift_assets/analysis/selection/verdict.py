"""The verdict: does picking an algorithm on a random split cost more than the margin on later patients?"""

from dataclasses import replace

import numpy as np
import pandas as pd

from rankshift_assets.analysis.metrics.bootstrap import BootstrapDraws
from rankshift_assets.analysis.selection.expected_regret import (
    ExcessRegret,
    SelectionEvidence,
    excess_regret,
)
from rankshift_assets.analysis.selection.extra_designs import ExtraDesigns, extra_designs
from rankshift_assets.analysis.selection.forward_periods import forward_test_rows
from rankshift_assets.analysis.selection.permutation_test import PlaceboTest, bootstrap_screen, gap_metric
from rankshift_assets.analysis.selection.ranking import Ranking, leaders
from rankshift_assets.analysis.selection.regret import (
    Decision,
    RankInterval,
    Regret,
    decide,
    rank_intervals,
    regret_bounds,
)
from rankshift_assets.engine.results import Result, frame_of
from rankshift_assets.metrics import default_margin, metric_named, sign
from rankshift_assets.schemas import RANDOM, TEMPORAL, designs_in, target_among, target_in


class PeriodVerdict(Result):
    """The cost of picking an algorithm on a random split, in one forward period, compared with the margin."""

    design: str
    cases: int
    positives: int
    weight: float
    """The period's weight in the verdict over all periods. The periods' weights sum to 1."""
    first: str
    """The algorithm with the best score in the period, once scores are adjusted to an exported model's training
    size."""
    result: Decision
    regret: Regret


class MetricVerdict(Result):
    """The expected regret of picking an algorithm on a random split, in one metric, compared with the margin."""

    result: Decision
    metric: str
    margin: float
    regret: Regret
    validation_picks: dict[str, str]
    """The algorithm that each design picked on its own validation split, by the design's name."""
    pick_probability: dict[str, dict[str, float]] | None
    """The chance that each design picks each algorithm, keyed by design and then by algorithm, if it was estimated."""


class SplitComparison(Result):
    """What the test splits of the two compared designs show of the algorithms. Each dictionary is keyed by design."""

    picked_on: str
    """The split on which the designs pick an algorithm: `validation`, or `test` if there are no validation cases."""
    tied_picks: dict[str, list[str]]
    """The algorithms that tie for first place on the split that picks, for each design that has such a tie."""
    test_winners: dict[str, str]
    tied_winners: dict[str, list[str]]
    """The algorithms that tie for first place on the test split, for each design that has such a tie."""
    best_set: dict[str, list[str]]
    """The algorithms that no other algorithm clearly beats on each design's test split."""
    standings: list[RankInterval]
    gap_metric: str
    """The name of the metric in which the gaps between algorithms are compared across the two test splits. Prevalence
    must not move it, so it is AUROC in a study of AUROC, and otherwise AUPRC at a fixed reference prevalence."""
    bootstrap_p: float
    """The p-value of the bootstrap test of whether any gap between two algorithms differs between the test splits."""


class Verdict(SplitComparison, MetricVerdict):
    """The verdict in the study's primary metric, with the evidence behind it."""

    method: str
    """The method by which the verdict was reached: `forecast_regret`, or `held_out_sites` in a study without eras. A
    verdict that an earlier rankshift stored keeps the name of the method that made it."""
    random_splits: int
    periods: int
    cases: int
    positives: int
    by_period: list[PeriodVerdict]
    trend_allowance: float | None
    """The part of the regret's upper bound that allows for the gaps between algorithms following their trend over
    time."""
    temporal_regret: Regret | None
    """The temporal design's own expected regret in the test era, or None if that design has no validation cases."""
    excess_regret: ExcessRegret | None
    """The random design's regret in the test era less the temporal design's, or None if the latter is unknown."""
    placebo_p: float | None
    placebo: PlaceboTest | None

    @property
    def target(self) -> str:
        """The name of the design that is compared with the random split: the split by time, or else by site."""
        return target_among(self.test_winners)


class Verdicts(Result):
    """The verdict in the study's primary metric, the verdicts in the other metrics, and the optional designs' picks."""

    verdict: Verdict
    secondary_verdicts: list[MetricVerdict]
    extra_designs: ExtraDesigns


def _firsts(scores: pd.DataFrame, metric: str) -> dict[str, str]:
    """Return the name of the best algorithm in `metric`, keyed by design: the random split and its counterpart.

    The counterpart is the split by time or by site. A design that has no rows in `scores` is left out.
    """
    return {design: names[0] for design, names in _leaders(scores, metric).items() if names}


def _ties(scores: pd.DataFrame, metric: str) -> dict[str, list[str]]:
    """Return the algorithms that tie for first place, under each of the two compared designs that has such a tie."""
    return {design: names for design, names in _leaders(scores, metric).items() if len(names) > 1}


def _leaders(scores: pd.DataFrame, metric: str) -> dict[str, list[str]]:
    return {design: leaders(scores, design, metric) for design in (RANDOM, target_in(scores))}


def _metric_verdict(evidence: SelectionEvidence, picking: pd.DataFrame, metric: str, margin: float) -> MetricVerdict:
    gaps = evidence.gaps(RANDOM, metric)
    regret = regret_bounds(gaps)
    pick_probability = {}
    for design in evidence.splits:
        chances = evidence.chances(design, metric).by_split.mean(0)
        pick_probability[design] = dict(zip(gaps.algorithms, chances, strict=True))
    return MetricVerdict(
        result=decide(regret, margin),
        metric=metric,
        margin=margin,
        regret=regret,
        validation_picks=_firsts(picking, metric),
        pick_probability=pick_probability,
    )


def _by_period(evidence: SelectionEvidence, metric: str, margin: float) -> list[PeriodVerdict]:
    periods = []
    forecast = evidence.forecast
    for size in forecast.sizes:
        regret = regret_bounds(evidence.gaps(RANDOM, metric, period=size.design))
        merit = forecast.in_period(size.design, metric).times(sign(metric))
        periods.append(
            PeriodVerdict(
                design=size.design,
                cases=size.cases,
                positives=size.positives,
                weight=forecast.weights[size.design],
                first=merit.best_first()[0],
                result=decide(regret, margin),
                regret=regret,
            )
        )
    return periods


def compare_test_splits(ranking: Ranking, resampled: BootstrapDraws) -> SplitComparison:
    """Return the winners and the rank intervals on the two compared test splits, and whether their gaps differ."""
    metric = ranking.metric
    test = frame_of(ranking.scores)
    picking = frame_of(ranking.validation_scores or ranking.scores)
    standings = []
    best_set = {}
    for design in ranking.compared:
        ranks = rank_intervals(resampled[design][metric].times(sign(metric)), design)
        standings += ranks
        best_set[design] = [row.algorithm for row in ranks if row.in_best_set]
    metric_of_gaps = gap_metric(metric)
    return SplitComparison(
        picked_on="validation" if ranking.validation_scores else "test",
        tied_picks=_ties(picking, metric),
        test_winners=_firsts(test, metric),
        tied_winners=_ties(test, metric),
        best_set=best_set,
        standings=standings,
        gap_metric=metric_of_gaps,
        bootstrap_p=bootstrap_screen(resampled[RANDOM][metric_of_gaps], resampled[ranking.target][metric_of_gaps]),
    )


def all_verdicts(
    predictions: pd.DataFrame,
    ranking: Ranking,
    evidence: SelectionEvidence,
    *,
    new_patients: BootstrapDraws,
    margin: float | None,
    placebo: PlaceboTest | None,
) -> Verdicts:
    """Return the verdict in the study's primary metric and in every other metric that has a default margin.

    The algorithms are judged as they were fitted under the forward designs, because the random design's models saw
    later patients. The ranks and the tests of an effect of time use `new_patients`, the bootstrap that leaves out
    patients who were seen in an earlier era.
    """
    metric = ranking.metric
    margin = margin or default_margin(ranking.metric)
    test = frame_of(ranking.scores)
    picking = frame_of(ranking.validation_scores or ranking.scores)
    later_cases = forward_test_rows(predictions).drop_duplicates("case_id")
    temporal_regret = None
    excess = None
    if TEMPORAL in evidence.splits:
        random_gaps = evidence.gaps(RANDOM, metric, period=evidence.forecast.latest)
        temporal_gaps = evidence.gaps(TEMPORAL, metric, period=evidence.forecast.latest)
        temporal_regret = regret_bounds(temporal_gaps)
        excess = excess_regret(random_gaps, temporal_gaps)
    primary = _metric_verdict(evidence, picking, metric, margin)
    regret_without_trend = regret_bounds(replace(evidence.gaps(RANDOM, metric), trend=np.zeros(())))
    verdict = Verdict(
        **dict(primary),
        trend_allowance=primary.regret.upper - regret_without_trend.upper,
        method="forecast_regret",
        random_splits=evidence.splits[RANDOM],
        periods=len(evidence.forecast.sizes),
        cases=len(later_cases),
        positives=later_cases["outcome"].sum(),
        by_period=_by_period(evidence, metric, margin),
        temporal_regret=temporal_regret,
        excess_regret=excess,
        **dict(compare_test_splits(ranking, new_patients)),
        placebo_p=placebo.p if placebo else None,
        placebo=placebo,
    )
    secondary = []
    for name in new_patients[RANDOM]:
        usual_margin = metric_named(name).margin
        if name != metric and usual_margin is not None:
            secondary.append(_metric_verdict(evidence, picking, name, usual_margin))
    return Verdicts(
        verdict=verdict,
        secondary_verdicts=secondary,
        extra_designs=extra_designs(picking, test, new_patients, metric, designs_in(predictions)),
    )
