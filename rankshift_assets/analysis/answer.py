"""The answer: which algorithm to take, what the random split cost, whether the model is fit, and what is unsettled."""

from dataclasses import dataclass, replace

import pandas as pd

from rankshift_assets.analysis import own_change
from rankshift_assets.analysis.clinical import ClinicalMeasures
from rankshift_assets.analysis.drift import drift_between_eras
from rankshift_assets.analysis.fitness import (
    Fitness,
    Prevalence,
    added_benefit,
    against_references,
    prevalence_change,
)
from rankshift_assets.analysis.metrics import CAUGHT, Measures, by_chance, sign
from rankshift_assets.analysis.own_change import Change, Changed
from rankshift_assets.analysis.pooling import Evidence, gather, rows_to_judge
from rankshift_assets.analysis.regret import Decision, Regret, Standing, decide
from rankshift_assets.analysis.resampling import Estimates, Interval, Resampled
from rankshift_assets.analysis.settling import Unsettled, unsettled
from rankshift_assets.analysis.verdict import Judgement, Verdict
from rankshift_assets.engine.results import Result
from rankshift_assets.schemas import RANDOM, TEMPORAL
from rankshift_assets.training.tuning import Tuned

LARGE_MARGIN = 0.25
"""Of the best score's lead over chance."""


class Period(Result):
    design: str
    cases: int
    positives: int
    first: str
    """The algorithm with the best score in it."""
    result: Decision
    regret: Regret


class Pooled(Result):
    result: Decision
    regret: Regret
    periods: int
    cases: int
    positives: int
    by_period: list[Period]


class Judged(Result):
    """One algorithm on all the evidence."""

    algorithm: str
    score: Interval
    regret: Regret
    behind_in_test_era: bool


class Missed(Result):
    """The positives in 1,000 cases that the pick misses and the best algorithm catches, if both flag equally many."""

    alert_rate: float
    estimate: float
    at_most: float
    positives: float
    """In 1,000 cases."""


class Flag(Result):
    """A warning without its words. `algorithm` is None where it concerns the study as a whole."""

    kind: str
    algorithm: str | None = None


class Findings(Result):
    recommended: str
    as_good: list[str]
    simplest: str | None
    pooled: Pooled | None
    algorithms: list[Judged]
    """The best first."""
    missed: Missed
    lead_over_chance: float
    margin_is_large: bool
    fitness: list[Fitness]
    """Of the recommended algorithm, and of the random design's pick unless that was shown to be worse."""
    prevalence: Prevalence | None
    vanished: list[str]
    average_change: dict[str, Change]
    unsettled: Unsettled | None
    has_returning_patients: bool

    def flags(self, verdict: Verdict) -> list[Flag]:
        """The warnings that these findings earn."""
        of_the_study = {
            "prevalence_moved": self.prevalence and self.prevalence.moved,
            "predictor_vanished": self.vanished,
            "periods_disagree": self.pooled and verdict.result == "worse" and self.pooled.result != "worse",
            "margin_is_large": self.margin_is_large,
        }
        faults = [Flag(kind=fault, algorithm=each.algorithm) for each in self.fitness for fault in each.faults]
        return [*faults, *(Flag(kind=kind) for kind, holds in of_the_study.items() if holds)]


class VerdictFindings(Judgement):
    findings: Findings


@dataclass(frozen=True)
class Material:
    """What the answer is made from. Predictions that were made elsewhere have no `tuning`, nor what follows it."""

    predictions: pd.DataFrame
    resampled: Resampled
    verdict: Verdict
    clinical: list[ClinicalMeasures]
    measures: Measures
    resamples: int
    tuning: list[Tuned]
    cohort: pd.DataFrame | None = None
    features: pd.DataFrame | None = None
    reference_scores: pd.DataFrame | None = None

    def test_rows(self, design: str) -> pd.DataFrame:
        return self.predictions[(self.predictions["design"] == design) & (self.predictions["split"] == "test")]


def _evidence(given: Material, alert_rate: float) -> Evidence:
    """With one period alone it is the study's own split, with all its patients and the verdict's own resamples."""
    measures = Measures(given.measures.reference_prevalence, alert_rate=alert_rate)
    rows = rows_to_judge(given.predictions, given.verdict.picked_on)
    if rows["design"].nunique() > 1:
        return gather(rows, measures, given.resamples)
    alone = gather(given.test_rows(TEMPORAL), measures, given.resamples)
    return replace(alone, pooled=alone.pooled | given.resampled[TEMPORAL])


def _pooled(evidence: Evidence, verdict: Verdict) -> Pooled | None:
    if len(evidence.sizes) == 1:
        return None
    pick, metric, by_period = verdict.validation_picks[RANDOM], verdict.metric, []
    for size in evidence.sizes:
        merit = evidence.periods[size.design][metric].times(sign(metric))
        regret, first = Standing.of(pick, merit).regret(), merit.best_first()[0]
        counts = size.model_dump(include={"design", "cases", "positives"})
        by_period.append(Period(**counts, first=first, result=decide(regret, verdict.margin), regret=regret))
    regret = Standing.of(pick, evidence.pooled[metric].times(sign(metric))).regret()
    return Pooled(
        result=decide(regret, verdict.margin),
        regret=regret,
        periods=len(by_period),
        cases=sum(period.cases for period in by_period),
        positives=sum(period.positives for period in by_period),
        by_period=by_period,
    )


def _judged(scores: Estimates, latest: Estimates, verdict: Verdict) -> list[Judged]:
    merit, latest_merit = scores.times(sign(verdict.metric)), latest.times(sign(verdict.metric))
    return [
        Judged(
            algorithm=name,
            score=scores.interval_of(name),
            regret=Standing.of(name, merit).regret(),
            behind_in_test_era=Standing.of(name, latest_merit).regret().lower > 0,
        )
        for name in merit.best_first()
    ]


def _candidates(judged: list[Judged]) -> list[str]:
    """The best first. One that is clearly behind on the latest patients is not advised, however it did before."""
    holding = [each for each in judged if not each.behind_in_test_era]
    return [each.algorithm for each in [each for each in holding if each.regret.lower == 0] or holding]


def _fitness(given: Material, changed: Changed, algorithm: str) -> Fitness:
    latest, scores = given.resampled[TEMPORAL], given.reference_scores
    clinical = next(row for row in given.clinical if (row.design, row.algorithm) == (TEMPORAL, algorithm))
    benefits = {
        cut: latest[f"net_benefit_{cut:g}"].interval_of(algorithm).estimate for cut in given.measures.thresholds
    }
    rows, plain = given.test_rows(TEMPORAL), Measures(given.measures.reference_prevalence)
    return Fitness(
        algorithm=algorithm,
        prevalence=clinical.prevalence,
        auroc=latest["auroc"].interval_of(algorithm),
        observed_over_expected=clinical.observed_over_expected,
        slope=clinical.slope,
        added_benefit=added_benefit(clinical, benefits),
        references=[] if scores is None else against_references(rows[rows["algorithm"] == algorithm], scores, plain),
        own_change=changed.of("auroc", [algorithm]),
    )


def _by_simplicity(candidates: list[str], tuning: list[Tuned]) -> list[str]:
    """Logistic regression, then the others by their time to tune, where that is known."""
    seconds = {row.algorithm: row.cpu_seconds for row in tuning if row.design == TEMPORAL}
    seconds["logistic_regression"] = -1
    return sorted((name for name in candidates if name in seconds), key=seconds.__getitem__)


def _prevalence(given: Material) -> Prevalence | None:
    later = given.test_rows(TEMPORAL).drop_duplicates("case_id")
    if given.cohort is not None:
        return prevalence_change(given.cohort[given.cohort["era"] == "train"], later)
    held_out = given.predictions[given.predictions["design"] == RANDOM].drop_duplicates("case_id")
    return prevalence_change(held_out[~held_out["case_id"].isin(later["case_id"])], later)


def _vanished(given: Material) -> list[str]:
    if given.features is None or given.cohort is None:
        return []
    return [name for name, drift in drift_between_eras(given.features, given.cohort["era"]).items() if drift.vanished]


def find_answer(given: Material) -> Findings:
    verdict, pick, metric = given.verdict, given.verdict.validation_picks[RANDOM], given.verdict.metric
    alert_rate = min(float(f"{given.measures.reference_prevalence:.2g}"), 0.99)
    evidence = _evidence(given, alert_rate)
    pooled = _pooled(evidence, verdict)
    judged = _judged(evidence.pooled[metric], given.resampled[TEMPORAL][metric], verdict)
    result, candidates = (pooled or verdict).result, _candidates(judged)

    changed = Changed(given.predictions, Measures(given.measures.reference_prevalence), given.resamples)
    best = _fitness(given, changed, candidates[0])
    pick_may_be_used = pick != best.algorithm and "worse" not in (result, verdict.result)
    no_less_fit = (
        name
        for name in _by_simplicity(candidates, given.tuning)
        if name == best.algorithm or _fitness(given, changed, name).present_faults <= best.present_faults
    )

    positives = sum(size.positives for size in evidence.sizes)
    prevalence = sum(size.positives * size.prevalence for size in evidence.sizes) / positives
    lead = sign(metric) * (judged[0].score.estimate - by_chance(metric, prevalence))
    missed = Standing.of(pick, evidence.pooled[CAUGHT].times(1000)).regret()
    merit, seeds = evidence.pooled[metric].times(sign(metric)), given.test_rows(TEMPORAL)["seed"].nunique()
    return Findings(
        recommended=best.algorithm,
        as_good=candidates[1:],
        simplest=next(no_less_fit, None),
        pooled=pooled,
        algorithms=judged,
        missed=Missed(
            alert_rate=alert_rate, estimate=missed.estimate, at_most=missed.upper, positives=1000 * prevalence
        ),
        lead_over_chance=lead,
        margin_is_large=verdict.margin > LARGE_MARGIN * lead,
        fitness=[best, _fitness(given, changed, pick)] if pick_may_be_used else [best],
        prevalence=_prevalence(given),
        vanished=_vanished(given),
        average_change={name: changed.of(name, merit.algorithms) for name in own_change.METRICS},
        has_returning_patients=given.test_rows(TEMPORAL)["returning"].any(),
        unsettled=unsettled(pick, merit, verdict.margin, seeds, positives) if result == "inconclusive" else None,
    )
