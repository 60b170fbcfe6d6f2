"""Is the algorithm that the random design picks worse on later patients?"""

import pandas as pd

from rankshift_assets.analysis.metrics.bootstrap import BootstrapDraws, Interval, paired_difference
from rankshift_assets.analysis.metrics.scores import default_margin, sign
from rankshift_assets.analysis.selection.extra_designs import ExtraDesigns, extra_designs
from rankshift_assets.analysis.selection.permutation_test import PlaceboTest, bootstrap_screen, gap_metric
from rankshift_assets.analysis.selection.ranking import Ranking, leaders
from rankshift_assets.analysis.selection.regret import (
    Decision,
    PairwiseGaps,
    RankInterval,
    Regret,
    decide,
    rank_intervals,
)
from rankshift_assets.analysis.shift.relative_change import RelativeChanges
from rankshift_assets.engine.results import Result, frame_of
from rankshift_assets.schemas import MAIN_DESIGNS, RANDOM, TEMPORAL, DesignId


class MetricVerdict(Result):
    """The picks and winners are by design."""

    result: Decision
    metric: str
    margin: float
    within_margin: bool
    validation_picks: dict[str, str]
    tied_picks: dict[str, list[str]]
    test_winners: dict[str, str]
    tied_winners: dict[str, list[str]]
    cost: Interval
    regret: Regret


class Verdict(MetricVerdict):
    picked_on: str
    gap_metric: str
    bootstrap_p: float
    placebo_p: float | None
    placebo: PlaceboTest | None
    performance: dict[str, Interval]
    best_set: dict[str, list[str]]
    standings: list[RankInterval]


class Verdicts(Result):
    verdict: Verdict
    secondary_verdicts: list[MetricVerdict]
    extra_designs: ExtraDesigns


def metric_verdict(
    picking: pd.DataFrame, test: pd.DataFrame, resampled: BootstrapDraws, metric: str, margin: float
) -> MetricVerdict:
    """`picking` holds the scores that the picks are made on.

    Both picks are judged as fitted under the temporal design: the random design's models trained on later patients.
    """
    tied = {design: leaders(picking, design, metric) for design in MAIN_DESIGNS}
    picks = {design: names[0] for design, names in tied.items()}
    winners = {design: leaders(test, design, metric) for design in MAIN_DESIGNS}
    future = resampled[TEMPORAL][metric].times(sign(metric))
    regret = PairwiseGaps.of(picks[RANDOM], future).regret()
    return MetricVerdict(
        result=decide(regret, margin),
        metric=metric,
        margin=margin,
        within_margin=regret.upper < margin,
        validation_picks=picks,
        tied_picks={design: names for design, names in tied.items() if len(names) > 1},
        test_winners={design: names[0] for design, names in winners.items()},
        tied_winners={design: names for design, names in winners.items() if len(names) > 1},
        cost=paired_difference(future, picks[TEMPORAL], future, picks[RANDOM]),
        regret=regret,
    )


def all_verdicts(
    ranking: Ranking,
    changes: RelativeChanges,
    *,
    designs: list[DesignId],
    resampled: BootstrapDraws,
    new_patients: BootstrapDraws,
    margin: float | None,
    placebo: PlaceboTest | None,
) -> Verdicts:
    """The pick is judged on all later patients. The ranks and the effect of time keep to `new_patients`."""
    metric, on_gaps = ranking.metric, gap_metric(ranking.metric)
    test, picking = frame_of(ranking.scores), frame_of(ranking.validation_scores or ranking.scores)
    places = {
        design: rank_intervals(new_patients[design][metric].times(sign(metric)), design) for design in MAIN_DESIGNS
    }
    verdict = Verdict(
        **dict(metric_verdict(picking, test, resampled, metric, margin or default_margin(metric))),
        picked_on="validation" if ranking.validation_scores else "test",
        gap_metric=on_gaps,
        bootstrap_p=bootstrap_screen(new_patients[RANDOM][on_gaps], new_patients[TEMPORAL][on_gaps]),
        placebo_p=placebo.p if placebo else None,
        placebo=placebo,
        performance={name: changes.change_intervals[name] for name in ("auroc", "auprc_at_reference")},
        best_set={design: [row.algorithm for row in rows if row.in_best_set] for design, rows in places.items()},
        standings=[row for rows in places.values() for row in rows],
    )
    others = [name for name in resampled[RANDOM] if name in ("auprc", "auroc", "brier") or "net_benefit" in name]
    return Verdicts(
        verdict=verdict,
        secondary_verdicts=[
            metric_verdict(picking, test, resampled, name, default_margin(name)) for name in others if name != metric
        ],
        extra_designs=extra_designs(picking, test, resampled, metric, designs),
    )
