"""Checks of one model's fitness for use on the latest patients, whatever its rank among the others.

A fault must be both large and clear of chance, so that a sound model is seldom accused.
"""

import math
from typing import Literal

import pandas as pd

from rankshift_assets.analysis.clinical.calibration import RISKS_OFF, SLOPE_OFF, deviates_from_one
from rankshift_assets.analysis.clinical.measures import ClinicalMeasures
from rankshift_assets.analysis.clinical.subgroups import LEAST_AUROC
from rankshift_assets.analysis.metrics.bootstrap import REFERENCE_RESAMPLES, Bootstrap, Interval, paired_difference
from rankshift_assets.analysis.metrics.scores import MetricSettings
from rankshift_assets.analysis.shift.performance_change import PerformanceChange
from rankshift_assets.designs.sizes import FEWEST_OF_A_CLASS
from rankshift_assets.engine.results import Result
from rankshift_assets.sources.censoring import effective_size, prevalence, rarer_class

LARGE_FALL = 0.02
LEAST_BENEFIT = 0.01
"""The least added net benefit that counts, as a share of a perfect model's net benefit."""
PREVALENCE_RATIO = 1.2
PREVALENCE_Z = 2.58

Fault = Literal["no_better_than_chance", "miscalibrated", "no_net_benefit", "worse_than_reference", "performance_fell"]


def beats_chance(auroc: Interval) -> bool:
    return not (auroc.estimate < LEAST_AUROC or auroc.low <= 0.5)


class ReferenceComparison(Result):
    """The AUROCs of the model and of a reference score, on the cases that have that score."""

    score: str
    cases: int
    model: float
    reference: float
    lead: Interval


class PerformanceChecks(Result):
    """The figures that decide the faults of one algorithm, as fitted under the temporal design, on the test era."""

    algorithm: str
    prevalence: float
    auroc: Interval
    observed_over_expected: Interval
    slope: Interval
    added_benefit: dict[str, float]
    """By threshold: its net benefit, less that of the better of treating all and treating none."""
    references: list[ReferenceComparison]
    own_change: PerformanceChange | None
    """None for an existing model, which no random split has tested."""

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
    def fell(self) -> bool:
        """Whether its AUROC fell clearly and far, beyond what a smaller training split explains."""
        moved = self.own_change
        if not moved or moved.direction != "fell":
            return False
        from_size = min(moved.from_size.estimate, 0) if moved.from_size else 0
        return moved.change.estimate - from_size <= -LARGE_FALL and moved.change.high < from_size

    @property
    def present_faults(self) -> set[Fault]:
        """Return the faults other than a fall, since a model that did better once may still be fit for use."""
        return set(self.faults) - {"performance_fell"}

    @property
    def faults(self) -> list[Fault]:
        found: dict[Fault, bool] = {
            "no_better_than_chance": not beats_chance(self.auroc),
            "miscalibrated": self.risks_are_off or self.slope_is_off,
            "no_net_benefit": max(self.added_benefit.values()) <= LEAST_BENEFIT * self.prevalence,
            "worse_than_reference": bool(self.beaten_by),
            "performance_fell": self.fell,
        }
        return [fault for fault, holds in found.items() if holds]


def added_benefit(clinical: ClinicalMeasures, net_benefit: dict[float, float]) -> dict[str, float]:
    """Return each threshold's net benefit, less that of the better of treating all and treating none."""

    def of_treating_all(threshold: float) -> float:
        return clinical.prevalence - (1 - clinical.prevalence) * threshold / (1 - threshold)

    return {f"{cut:g}": benefit - max(of_treating_all(cut), 0) for cut, benefit in net_benefit.items()}


def against_references(rows: pd.DataFrame, scores: pd.DataFrame, measures: MetricSettings) -> list[ReferenceComparison]:
    """Compare one algorithm's AUROC on one test split with each reference score's, paired by patient."""
    found = []
    for name, column in scores.set_index("case_id").items():
        known = rows.assign(algorithm="model", score=rows["case_id"].map(column)).dropna(subset="score")
        cases = known.drop_duplicates("case_id")
        if rarer_class(cases) >= FEWEST_OF_A_CLASS:
            both = pd.concat([known, known.assign(algorithm="reference", risk=known["score"])])
            (metrics,) = Bootstrap(both, measures).run(REFERENCE_RESAMPLES).values()
            auroc = metrics["auroc"]
            ahead = paired_difference(auroc, "model", auroc, "reference")
            (model, reference) = auroc.value
            found.append(
                ReferenceComparison(score=name, cases=len(cases), model=model, reference=reference, lead=ahead)
            )
    return found


class PrevalenceChange(Result):
    before: float
    after: float
    moved: bool


def prevalence_change(earlier: pd.DataFrame, later: pd.DataFrame) -> PrevalenceChange | None:
    """Compare the weighted prevalence of the training cases with that of the latest ones, by a z-test."""
    if not rarer_class(earlier):
        return None
    before, after, both = map(prevalence, (earlier, later, pd.concat([earlier, later])))
    se = math.sqrt(both * (1 - both) * sum(1 / effective_size(cases["weight"]) for cases in (earlier, later)))
    large = any(max(a, b) >= PREVALENCE_RATIO * min(a, b) for a, b in ((before, after), (1 - before, 1 - after)))
    return PrevalenceChange(before=before, after=after, moved=large and abs(after - before) > PREVALENCE_Z * se)
