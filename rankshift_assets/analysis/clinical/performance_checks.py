"""Is a model fit for use on the latest patients? Being as good as the others does not make it good.

A fault must be both large and clear of chance, so that a sound model is seldom accused.
"""

import math
from typing import Literal

import pandas as pd

from rankshift_assets.analysis.clinical.measures import ClinicalMeasures
from rankshift_assets.analysis.metrics.bootstrap import Bootstrap, Interval, paired_difference
from rankshift_assets.analysis.metrics.scores import MetricSettings
from rankshift_assets.analysis.shift.performance_change import PerformanceChange
from rankshift_assets.designs.sizes import FEWEST_OF_A_CLASS
from rankshift_assets.engine.results import Result
from rankshift_assets.sources.censoring import effective_size, prevalence, rarer_class

LEAST_AUROC = 0.6
LARGE_FALL = 0.02
LEAST_BENEFIT = 0.01
"""Of that of a perfect model."""
# For a ratio that should be 1: how far off its estimate must be, and how far the nearer end of its interval.
RISKS_OFF, SLOPE_OFF = (1.25, 1.1), (1.43, 1.18)
PREVALENCE_RATIO, PREVALENCE_Z = 1.2, 2.58
REFERENCE_RESAMPLES = 500

Fault = Literal["no_better_than_chance", "miscalibrated", "no_net_benefit", "worse_than_reference", "performance_fell"]


class ReferenceComparison(Result):
    """AUROCs on the cases that have the score."""

    score: str
    cases: int
    model: float
    reference: float
    lead: Interval


class PerformanceChecks(Result):
    """Of one algorithm, as fitted under the temporal design, on the test era."""

    algorithm: str
    prevalence: float
    auroc: Interval
    observed_over_expected: Interval
    slope: Interval
    added_benefit: dict[str, float]
    """By threshold: its net benefit, less that of the better of treating all and treating none."""
    references: list[ReferenceComparison]
    own_change: PerformanceChange

    @property
    def risks_are_off(self) -> bool:
        return deviates_from_one(self.observed_over_expected, *RISKS_OFF)

    @property
    def slope_is_off(self) -> bool:
        return deviates_from_one(self.slope, *SLOPE_OFF)

    @property
    def beaten_by(self) -> list[ReferenceComparison]:
        return [each for each in self.references if each.lead.high < 0]

    @property
    def present_faults(self) -> set[Fault]:
        """Without a fall: a model that did better once may still be fit for use."""
        return set(self.faults) - {"performance_fell"}

    @property
    def faults(self) -> list[Fault]:
        found: dict[Fault, bool] = {
            "no_better_than_chance": self.auroc.estimate < LEAST_AUROC or self.auroc.low <= 0.5,
            "miscalibrated": self.risks_are_off or self.slope_is_off,
            "no_net_benefit": max(self.added_benefit.values()) <= LEAST_BENEFIT * self.prevalence,
            "worse_than_reference": bool(self.beaten_by),
            "performance_fell": self.own_change.direction == "fell" and self.own_change.change.estimate <= -LARGE_FALL,
        }
        return [fault for fault, holds in found.items() if holds]


def deviates_from_one(ratio: Interval, far: float, near: float) -> bool:
    return (ratio.estimate >= far and ratio.low > near) or (ratio.estimate <= 1 / far and ratio.high < 1 / near)


def added_benefit(clinical: ClinicalMeasures, net_benefit: dict[float, float]) -> dict[str, float]:
    def of_treating_all(threshold: float) -> float:
        return clinical.prevalence - (1 - clinical.prevalence) * threshold / (1 - threshold)

    return {f"{cut:g}": benefit - max(of_treating_all(cut), 0) for cut, benefit in net_benefit.items()}


def against_references(rows: pd.DataFrame, scores: pd.DataFrame, measures: MetricSettings) -> list[ReferenceComparison]:
    """`rows` are one algorithm's on one test split. The comparison is paired by patient."""
    found = []
    for name, column in scores.set_index("case_id").items():
        known = rows.assign(algorithm="model", score=rows["case_id"].map(column)).dropna(subset="score")
        cases = known.drop_duplicates("case_id")
        if rarer_class(cases) >= FEWEST_OF_A_CLASS:
            both = pd.concat([known, known.assign(algorithm="reference", risk=known["score"])])
            (metrics,) = Bootstrap(both, measures).run(REFERENCE_RESAMPLES).values()
            auroc = metrics["auroc"]
            ahead, (model, reference) = paired_difference(auroc, "model", auroc, "reference"), auroc.value
            found.append(
                ReferenceComparison(score=name, cases=len(cases), model=model, reference=reference, lead=ahead)
            )
    return found


class PrevalenceChange(Result):
    before: float
    after: float
    moved: bool


def prevalence_change(earlier: pd.DataFrame, later: pd.DataFrame) -> PrevalenceChange | None:
    """The weighted prevalence of the cases that the model learnt from, against that of the latest ones."""
    if not rarer_class(earlier):
        return None
    before, after, both = map(prevalence, (earlier, later, pd.concat([earlier, later])))
    se = math.sqrt(both * (1 - both) * sum(1 / effective_size(cases["weight"]) for cases in (earlier, later)))
    large = any(max(a, b) >= PREVALENCE_RATIO * min(a, b) for a, b in ((before, after), (1 - before, 1 - after)))
    return PrevalenceChange(before=before, after=after, moved=large and abs(after - before) > PREVALENCE_Z * se)
