"""The answer: which algorithm to take, what the random split cost, whether the model is fit, and what is unsettled."""

from dataclasses import dataclass, replace

import pandas as pd

from rankshift_assets.analysis.clinical.measures import ClinicalMeasures
from rankshift_assets.analysis.clinical.performance_checks import (
    PerformanceChecks,
    PrevalenceChange,
    added_benefit,
    against_references,
    prevalence_change,
)
from rankshift_assets.analysis.metrics.bootstrap import BootstrapDraws, Estimates, Interval
from rankshift_assets.analysis.metrics.scores import CAUGHT, MetricSettings, chance_level, sign
from rankshift_assets.analysis.selection.forward_periods import PooledScores, forward_test_rows, pool_periods
from rankshift_assets.analysis.selection.power_analysis import PowerAnalysis, power_analysis
from rankshift_assets.analysis.selection.regret import Decision, PairwiseGaps, Regret, decide
from rankshift_assets.analysis.selection.verdict import Verdict, Verdicts
from rankshift_assets.analysis.shift import performance_change
from rankshift_assets.analysis.shift.drift import drift_between_eras
from rankshift_assets.analysis.shift.performance_change import PerformanceChange, PerformanceComparison
from rankshift_assets.engine.results import Result
from rankshift_assets.schemas import RANDOM, TEMPORAL
from rankshift_assets.training.tuning import TuningResult

LARGE_MARGIN = 0.25
"""Of the best score's lead over chance."""


class PeriodVerdict(Result):
    design: str
    cases: int
    positives: int
    first: str
    """The algorithm with the best score in it."""
    result: Decision
    regret: Regret


class PooledVerdict(Result):
    result: Decision
    regret: Regret
    periods: int
    cases: int
    positives: int
    by_period: list[PeriodVerdict]


class AlgorithmResult(Result):
    """One algorithm on all the evidence."""

    algorithm: str
    score: Interval
    regret: Regret
    behind_in_test_era: bool


class MissedPositives(Result):
    """The positives in 1,000 cases that the pick misses and the best algorithm catches, if both flag equally many."""

    alert_rate: float
    estimate: float
    at_most: float
    positives: float
    """In 1,000 cases."""


class WarningFlag(Result):
    """A warning without its words. `algorithm` is None where it concerns the study as a whole."""

    kind: str
    algorithm: str | None = None


class Findings(Result):
    recommended: str
    as_good: list[str]
    simplest: str | None
    pooled: PooledVerdict | None
    algorithms: list[AlgorithmResult]
    """The best first."""
    missed: MissedPositives
    lead_over_chance: float
    margin_is_large: bool
    fitness: list[PerformanceChecks]
    """Of the recommended algorithm, and of the random design's pick unless that was shown to be worse."""
    prevalence: PrevalenceChange | None
    vanished: list[str]
    average_change: dict[str, PerformanceChange]
    unsettled: PowerAnalysis | None
    has_returning_patients: bool

    def flags(self, verdict: Verdict) -> list[WarningFlag]:
        """The warnings that these findings earn."""
        of_the_study = {
            "prevalence_moved": self.prevalence and self.prevalence.moved,
            "predictor_vanished": self.vanished,
            "periods_disagree": self.pooled and verdict.result == "worse" and self.pooled.result != "worse",
            "margin_is_large": self.margin_is_large,
        }
        faults = [WarningFlag(kind=fault, algorithm=each.algorithm) for each in self.fitness for fault in each.faults]
        return [*faults, *(WarningFlag(kind=kind) for kind, holds in of_the_study.items() if holds)]


class VerdictFindings(Verdicts):
    findings: Findings


@dataclass(frozen=True)
class AnalysisInputs:
    """What the answer is made from. Predictions that were made elsewhere have no `tuning`, nor what follows it."""

    predictions: pd.DataFrame
    resampled: BootstrapDraws
    verdict: Verdict
    clinical: list[ClinicalMeasures]
    measures: MetricSettings
    resamples: int
    tuning: list[TuningResult]
    cohort: pd.DataFrame | None = None
    features: pd.DataFrame | None = None
    reference_scores: pd.DataFrame | None = None

    def test_rows(self, design: str) -> pd.DataFrame:
        return self.predictions[(self.predictions["design"] == design) & (self.predictions["split"] == "test")]


def _evidence(given: AnalysisInputs, alert_rate: float) -> PooledScores:
    """With one period alone it is the study's own split, with all its patients and the verdict's own resamples."""
    measures = MetricSettings(given.measures.reference_prevalence, alert_rate=alert_rate)
    rows = forward_test_rows(given.predictions, given.verdict.picked_on)
    if rows["design"].nunique() > 1:
        return pool_periods(rows, measures, given.resamples)
    alone = pool_periods(given.test_rows(TEMPORAL), measures, given.resamples)
    return replace(alone, pooled=alone.pooled | given.resampled[TEMPORAL])


def _pooled(evidence: PooledScores, verdict: Verdict) -> PooledVerdict | None:
    if len(evidence.sizes) == 1:
        return None
    pick, metric, by_period = verdict.validation_picks[RANDOM], verdict.metric, []
    for size in evidence.sizes:
        merit = evidence.periods[size.design][metric].times(sign(metric))
        regret, first = PairwiseGaps.of(pick, merit).regret(), merit.best_first()[0]
        counts = size.model_dump(include={"design", "cases", "positives"})
        by_period.append(PeriodVerdict(**counts, first=first, result=decide(regret, verdict.margin), regret=regret))
    regret = PairwiseGaps.of(pick, evidence.pooled[metric].times(sign(metric))).regret()
    return PooledVerdict(
        result=decide(regret, verdict.margin),
        regret=regret,
        periods=len(by_period),
        cases=sum(period.cases for period in by_period),
        positives=sum(period.positives for period in by_period),
        by_period=by_period,
    )


def _judged(scores: Estimates, latest: Estimates, verdict: Verdict) -> list[AlgorithmResult]:
    merit, latest_merit = scores.times(sign(verdict.metric)), latest.times(sign(verdict.metric))
    return [
        AlgorithmResult(
            algorithm=name,
            score=scores.interval_of(name),
            regret=PairwiseGaps.of(name, merit).regret(),
            behind_in_test_era=PairwiseGaps.of(name, latest_merit).regret().lower > 0,
        )
        for name in merit.best_first()
    ]


def _candidates(judged: list[AlgorithmResult]) -> list[str]:
    """The best first. One that is clearly behind on the latest patients is not advised, however it did before."""
    holding = [each for each in judged if not each.behind_in_test_era]
    return [each.algorithm for each in [each for each in holding if each.regret.lower == 0] or holding]


def _fitness(given: AnalysisInputs, changed: PerformanceComparison, algorithm: str) -> PerformanceChecks:
    latest, scores = given.resampled[TEMPORAL], given.reference_scores
    clinical = next(row for row in given.clinical if (row.design, row.algorithm) == (TEMPORAL, algorithm))
    benefits = {
        cut: latest[f"net_benefit_{cut:g}"].interval_of(algorithm).estimate for cut in given.measures.thresholds
    }
    rows, plain = given.test_rows(TEMPORAL), MetricSettings(given.measures.reference_prevalence)
    return PerformanceChecks(
        algorithm=algorithm,
        prevalence=clinical.prevalence,
        auroc=latest["auroc"].interval_of(algorithm),
        observed_over_expected=clinical.observed_over_expected,
        slope=clinical.slope,
        added_benefit=added_benefit(clinical, benefits),
        references=[] if scores is None else against_references(rows[rows["algorithm"] == algorithm], scores, plain),
        own_change=changed.of("auroc", [algorithm]),
    )


def _by_simplicity(candidates: list[str], tuning: list[TuningResult]) -> list[str]:
    """Logistic regression, then the others by their time to tune, where that is known."""
    seconds = {row.algorithm: row.cpu_seconds for row in tuning if row.design == TEMPORAL}
    seconds["logistic_regression"] = -1
    return sorted((name for name in candidates if name in seconds), key=seconds.__getitem__)


def _prevalence(given: AnalysisInputs) -> PrevalenceChange | None:
    later = given.test_rows(TEMPORAL).drop_duplicates("case_id")
    if given.cohort is not None:
        return prevalence_change(given.cohort[given.cohort["era"] == "train"], later)
    held_out = given.predictions[given.predictions["design"] == RANDOM].drop_duplicates("case_id")
    return prevalence_change(held_out[~held_out["case_id"].isin(later["case_id"])], later)


def _vanished(given: AnalysisInputs) -> list[str]:
    if given.features is None or given.cohort is None:
        return []
    return [name for name, drift in drift_between_eras(given.features, given.cohort["era"]).items() if drift.vanished]


def recommend(given: AnalysisInputs) -> Findings:
    verdict, pick, metric = given.verdict, given.verdict.validation_picks[RANDOM], given.verdict.metric
    alert_rate = min(float(f"{given.measures.reference_prevalence:.2g}"), 0.99)
    evidence = _evidence(given, alert_rate)
    pooled = _pooled(evidence, verdict)
    judged = _judged(evidence.pooled[metric], given.resampled[TEMPORAL][metric], verdict)
    result, candidates = (pooled or verdict).result, _candidates(judged)

    changed = PerformanceComparison(
        given.predictions, MetricSettings(given.measures.reference_prevalence), given.resamples
    )
    best = _fitness(given, changed, candidates[0])
    pick_may_be_used = pick != best.algorithm and "worse" not in (result, verdict.result)
    no_less_fit = (
        name
        for name in _by_simplicity(candidates, given.tuning)
        if name == best.algorithm or _fitness(given, changed, name).present_faults <= best.present_faults
    )

    positives = sum(size.positives for size in evidence.sizes)
    prevalence = sum(size.positives * size.prevalence for size in evidence.sizes) / positives
    lead = sign(metric) * (judged[0].score.estimate - chance_level(metric, prevalence))
    missed = PairwiseGaps.of(pick, evidence.pooled[CAUGHT].times(1000)).regret()
    merit, seeds = evidence.pooled[metric].times(sign(metric)), given.test_rows(TEMPORAL)["seed"].nunique()
    return Findings(
        recommended=best.algorithm,
        as_good=candidates[1:],
        simplest=next(no_less_fit, None),
        pooled=pooled,
        algorithms=judged,
        missed=MissedPositives(
            alert_rate=alert_rate, estimate=missed.estimate, at_most=missed.upper, positives=1000 * prevalence
        ),
        lead_over_chance=lead,
        margin_is_large=verdict.margin > LARGE_MARGIN * lead,
        fitness=[best, _fitness(given, changed, pick)] if pick_may_be_used else [best],
        prevalence=_prevalence(given),
        vanished=_vanished(given),
        average_change={name: changed.of(name, merit.algorithms) for name in performance_change.METRICS},
        has_returning_patients=given.test_rows(TEMPORAL)["returning"].any(),
        unsettled=power_analysis(pick, merit, verdict.margin, seeds, positives) if result == "inconclusive" else None,
    )
