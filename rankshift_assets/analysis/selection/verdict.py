"""The verdict: does picking an algorithm on a random split cost more than the margin on later patients?"""

from dataclasses import replace
from typing import Literal

import numpy as np
import pandas as pd

from rankshift_assets.analysis.metrics.bootstrap import BootstrapDraws
from rankshift_assets.analysis.selection.expected_regret import (
    ExcessRegret,
    SelectionEvidence,
    excess_regret,
    regret_bounds,
)
from rankshift_assets.analysis.selection.extra_designs import ExtraDesigns, extra_designs
from rankshift_assets.analysis.selection.forward_periods import forward_test_rows
from rankshift_assets.analysis.selection.permutation_test import PlaceboTest, bootstrap_screen, gap_metric
from rankshift_assets.analysis.selection.ranking import Ranking, leaders
from rankshift_assets.analysis.selection.regret import Decision, RankInterval, Regret, decide, rank_intervals
from rankshift_assets.engine.results import Json, Result, frame_of
from rankshift_assets.metrics import default_margin, metric_named, sign
from rankshift_assets.schemas import RANDOM, TEMPORAL, designs_in, target_among, target_in


class PeriodVerdict(Result):
    design: str
    cases: int
    positives: int
    weight: float
    """Its share in the verdict."""
    first: str
    """The algorithm with the best score in it, at the export's size."""
    result: Decision
    regret: Regret


class MetricVerdict(Result):
    """The random design's expected regret on the patients who come next, against the margin."""

    result: Decision
    metric: str
    margin: float
    regret: Regret
    validation_picks: dict[str, str]
    """By design, the pick of the protocol's own split."""
    pick_probability: dict[str, dict[str, float]] | None
    """By design and algorithm."""


class Verdict(MetricVerdict):
    method: Literal["forecast_regret", "expected_regret", "held_out_sites", "single_pick"]
    random_splits: int
    periods: int
    cases: int
    positives: int
    by_period: list[PeriodVerdict]
    trend_allowance: float | None
    """How much of the regret's upper bound allows for the gaps' trend going on."""
    temporal_regret: Regret | None
    excess_regret: ExcessRegret | None
    """Both are on the test era, and None where the temporal design has no validation rows."""
    picked_on: str
    tied_picks: dict[str, list[str]]
    test_winners: dict[str, str]
    tied_winners: dict[str, list[str]]
    best_set: dict[str, list[str]]
    standings: list[RankInterval]
    gap_metric: str
    bootstrap_p: float
    placebo_p: float | None
    placebo: PlaceboTest | None

    @property
    def target(self) -> str:
        return target_among(self.test_winners)


class Verdicts(Result):
    verdict: Verdict
    secondary_verdicts: list[MetricVerdict]
    extra_designs: ExtraDesigns


def _leaders(scores: pd.DataFrame, metric: str) -> tuple[dict[str, str], dict[str, list[str]]]:
    """By design: the first algorithm, and all that share the first place where several do."""
    tied = {design: names for design in (RANDOM, target_in(scores)) if (names := leaders(scores, design, metric))}
    first = {design: names[0] for design, names in tied.items()}
    return first, {design: names for design, names in tied.items() if len(names) > 1}


def _metric_verdict(evidence: SelectionEvidence, picking: pd.DataFrame, metric: str, margin: float) -> MetricVerdict:
    gaps = evidence.gaps(RANDOM, metric)
    return MetricVerdict(
        result=decide(regret := regret_bounds(gaps), margin),
        metric=metric,
        margin=margin,
        regret=regret,
        validation_picks=_leaders(picking, metric)[0],
        pick_probability={
            design: dict(zip(gaps.algorithms, evidence.chances(design, metric).by_split.mean(0), strict=True))
            for design in evidence.splits
        },
    )


def _by_period(evidence: SelectionEvidence, metric: str, margin: float) -> list[PeriodVerdict]:
    periods = []
    forecast = evidence.forecast
    for size in forecast.sizes:
        regret = regret_bounds(evidence.gaps(RANDOM, metric, period=size.design))
        first = forecast.in_period(size.design, metric).times(sign(metric)).best_first()[0]
        counts = size.model_dump(include={"design", "cases", "positives"})
        weight = forecast.weights[size.design]
        periods.append(
            PeriodVerdict(**counts, weight=weight, first=first, result=decide(regret, margin), regret=regret)
        )
    return periods


def of_the_two_splits(ranking: Ranking, resampled: BootstrapDraws) -> Json:
    """The fields of a verdict that describe the two compared test splits."""
    metric = ranking.metric
    on_gaps = gap_metric(ranking.metric)
    ranks = {
        design: rank_intervals(resampled[design][metric].times(sign(metric)), design) for design in ranking.compared
    }
    winners, tied_winners = _leaders(frame_of(ranking.scores), metric)
    return {
        "picked_on": "validation" if ranking.validation_scores else "test",
        "tied_picks": _leaders(frame_of(ranking.validation_scores or ranking.scores), metric)[1],
        "test_winners": winners,
        "tied_winners": tied_winners,
        "best_set": {design: [row.algorithm for row in rows if row.in_best_set] for design, rows in ranks.items()},
        "standings": [row for rows in ranks.values() for row in rows],
        "gap_metric": on_gaps,
        "bootstrap_p": bootstrap_screen(resampled[RANDOM][on_gaps], resampled[ranking.target][on_gaps]),
    }


def all_verdicts(
    predictions: pd.DataFrame,
    ranking: Ranking,
    evidence: SelectionEvidence,
    *,
    new_patients: BootstrapDraws,
    margin: float | None,
    placebo: PlaceboTest | None,
) -> Verdicts:
    """The verdict by the study's metric, and by the others. The ranks and the effect of time keep to `new_patients`.

    The algorithms are judged as fitted under the forward designs: the random design's models saw later patients.
    """
    metric = ranking.metric
    margin = margin or default_margin(ranking.metric)
    test = frame_of(ranking.scores)
    picking = frame_of(ranking.validation_scores or ranking.scores)
    judged = forward_test_rows(predictions).drop_duplicates("case_id")
    latest = {design: evidence.gaps(design, metric, period=evidence.forecast.latest) for design in evidence.splits}
    primary = _metric_verdict(evidence, picking, metric, margin)
    if_steady = regret_bounds(replace(evidence.gaps(RANDOM, metric), trend=np.zeros(())))
    verdict = Verdict(
        **dict(primary),
        trend_allowance=primary.regret.upper - if_steady.upper,
        method="forecast_regret",
        random_splits=evidence.splits[RANDOM],
        periods=len(evidence.forecast.sizes),
        cases=len(judged),
        positives=judged["outcome"].sum(),
        by_period=_by_period(evidence, metric, margin),
        temporal_regret=regret_bounds(latest[TEMPORAL]) if TEMPORAL in latest else None,
        excess_regret=excess_regret(latest[RANDOM], latest[TEMPORAL]) if TEMPORAL in latest else None,
        **of_the_two_splits(ranking, new_patients),
        placebo_p=placebo.p if placebo else None,
        placebo=placebo,
    )
    others = {name: metric_named(name).margin for name in new_patients[RANDOM] if name != metric}
    return Verdicts(
        verdict=verdict,
        secondary_verdicts=[
            _metric_verdict(evidence, picking, name, default) for name, default in others.items() if default
        ],
        extra_designs=extra_designs(picking, test, new_patients, metric, designs_in(predictions)),
    )
