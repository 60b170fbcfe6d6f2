"""Checks of whether one model is fit for use on its test cases, whatever its rank among other models.

A fault must be both large and statistically clear, so that a sound model is seldom said to have one.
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
"""The smallest change in AUROC that the report treats as large. A fall of this size from the random split to later
patients draws a warning."""
LEAST_BENEFIT = 0.01
"""The least gain in net benefit over treating all or none that makes a model useful, as a share of the net benefit of
a perfect model."""
PREVALENCE_RATIO = 1.2
"""The smallest factor by which the share of either class must change for the prevalence to count as having moved."""
PREVALENCE_Z = 2.58
"""The number of standard errors by which the prevalence must change to count as having moved."""

Fault = Literal["no_better_than_chance", "miscalibrated", "no_net_benefit", "worse_than_reference", "performance_fell"]


def beats_chance(auroc: Interval) -> bool:
    """Return whether an AUROC is high enough to be of use, with an interval that lies above 0.5."""
    return not (auroc.estimate < LEAST_AUROC or auroc.low <= 0.5)


class ReferenceComparison(Result):
    """The AUROCs of a model and of an established clinical score, on the cases that have that score."""

    score: str
    cases: int
    model: float
    reference: float
    lead: Interval
    """The model's AUROC less the clinical score's AUROC."""


class PerformanceChecks(Result):
    """The figures that decide whether one model has a fault, measured on later patients or on other sites' patients."""

    algorithm: str
    prevalence: float
    auroc: Interval
    observed_over_expected: Interval
    slope: Interval
    added_benefit: dict[str, float]
    """The model's net benefit less that of treating all or treating none, whichever is higher, by risk threshold."""
    references: list[ReferenceComparison]
    own_change: PerformanceChange | None
    """The algorithm's AUROC on the held-out cases of random splits, its AUROC on later patients or at other sites, and
    the difference. It is None for a model that the study only validates and did not train."""

    @property
    def risks_are_off(self) -> bool:
        """Whether the risks are on average clearly too high or too low."""
        return deviates_from_one(self.observed_over_expected, *RISKS_OFF)

    @property
    def slope_is_off(self) -> bool:
        """Whether the calibration slope shows risks that are clearly too extreme or too moderate."""
        return deviates_from_one(self.slope, *SLOPE_OFF)

    @property
    def beaten_by(self) -> list[ReferenceComparison]:
        """The comparisons in which an established clinical score has a clearly higher AUROC than the model."""
        return [comparison for comparison in self.references if comparison.lead.high < 0]

    @property
    def fell(self) -> bool:
        """Whether the AUROC is clearly and far below the random split's, beyond what fewer training cases explain."""
        auroc = self.own_change
        if not auroc or auroc.direction != "fell":
            return False
        from_size = min(auroc.from_size.estimate, 0) if auroc.from_size else 0
        return auroc.change.estimate - from_size <= -LARGE_FALL and auroc.change.high < from_size

    @property
    def present_faults(self) -> set[Fault]:
        """The model's faults, such as `miscalibrated`, without `performance_fell`.

        A fall in AUROC is left out because a model that once did better may still be fit for use.
        """
        return set(self.faults) - {"performance_fell"}

    @property
    def faults(self) -> list[Fault]:
        is_at_fault: dict[Fault, bool] = {
            "no_better_than_chance": not beats_chance(self.auroc),
            "miscalibrated": self.risks_are_off or self.slope_is_off,
            "no_net_benefit": max(self.added_benefit.values()) <= LEAST_BENEFIT * self.prevalence,
            "worse_than_reference": bool(self.beaten_by),
            "performance_fell": self.fell,
        }
        return [fault for fault in is_at_fault if is_at_fault[fault]]


def _added_benefit(measures: ClinicalMeasures) -> dict[str, float]:
    """Return the net benefit at each threshold, less that of treating all or treating none, whichever is higher."""
    added = {}
    for name, benefit in measures.net_benefit.items():
        threshold = float(name)
        of_treating_all = measures.prevalence - (1 - measures.prevalence) * threshold / (1 - threshold)
        added[name] = benefit.estimate - max(of_treating_all, 0)
    return added


def against_references(rows: pd.DataFrame, reference_scores: pd.DataFrame) -> list[ReferenceComparison]:
    """Compare one model's AUROC on its test `rows` with that of each clinical score, in resamples paired by patient."""
    comparisons = []
    for name, score_of_case in reference_scores.set_index("case_id").items():
        scored = rows.assign(algorithm="model", score=rows["case_id"].map(score_of_case)).dropna(subset="score")
        cases = scored.drop_duplicates("case_id")
        if rarer_class(cases) < FEWEST_OF_A_CLASS:
            continue
        both = pd.concat([scored, scored.assign(algorithm="reference", risk=scored["score"])])
        (metrics,) = Bootstrap(both, MetricSettings(prevalence(cases))).run(REFERENCE_RESAMPLES).values()
        auroc = metrics["auroc"]
        of_model, of_reference = auroc.value
        lead = paired_difference(auroc, "model", auroc, "reference")
        comparisons.append(
            ReferenceComparison(score=name, cases=len(cases), model=of_model, reference=of_reference, lead=lead)
        )
    return comparisons


def check_performance(
    measures: ClinicalMeasures,
    rows: pd.DataFrame,
    reference_scores: pd.DataFrame | None,
    auroc_change: PerformanceChange | None = None,
) -> PerformanceChecks:
    """Return the figures that decide whether one model is fit for use, such as its AUROC, O/E and net benefit.

    `measures` were computed from the model's test predictions, `rows`. The model is also compared with each clinical
    score in `reference_scores`, if those are given.
    """
    return PerformanceChecks(
        algorithm=measures.algorithm,
        prevalence=measures.prevalence,
        auroc=measures.by_metric["auroc"],
        observed_over_expected=measures.observed_over_expected,
        slope=measures.slope,
        added_benefit=_added_benefit(measures),
        references=[] if reference_scores is None else against_references(rows, reference_scores),
        own_change=auroc_change,
    )


class PrevalenceChange(Result):
    """The share of positives among the training cases and among the latest cases."""

    before: float
    after: float
    moved: bool
    """Whether the change is both large and statistically clear."""


def prevalence_change(earlier: pd.DataFrame, later: pd.DataFrame) -> PrevalenceChange | None:
    """Compare the weighted prevalence of earlier and later cases by a z-test. Earlier cases of one class give None."""
    if not rarer_class(earlier):
        return None
    before = prevalence(earlier)
    after = prevalence(later)
    pooled = prevalence(pd.concat([earlier, later]))
    inverse_sizes = 1 / effective_size(earlier["weight"]) + 1 / effective_size(later["weight"])
    standard_error = math.sqrt(pooled * (1 - pooled) * inverse_sizes)
    lower, higher = sorted([before, after])
    is_large = higher >= PREVALENCE_RATIO * lower or 1 - lower >= PREVALENCE_RATIO * (1 - higher)
    is_clear = higher - lower > PREVALENCE_Z * standard_error
    return PrevalenceChange(before=before, after=after, moved=is_large and is_clear)
