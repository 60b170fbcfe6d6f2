"""The input of the sections on one model's risks, whether the study trained the model or only validated it."""

from dataclasses import dataclass, field

from rankshift_assets.analysis.clinical.evaluation import Clinical
from rankshift_assets.analysis.clinical.measures import ClinicalMeasures
from rankshift_assets.analysis.clinical.performance_checks import PerformanceChecks
from rankshift_assets.report.names import DisplayNames


@dataclass(frozen=True)
class EvaluatedModel:
    """One model with the evaluation of its risks: either a study's recommended algorithm, or an existing model."""

    checks: PerformanceChecks
    """The model's name, its main scores and the faults that were found in the model."""
    clinical: Clinical
    """The calibration, alerts and subgroup scores of this model, and of any others tested on the same patients."""
    names: DisplayNames
    thresholds: list[float]
    """The risk thresholds at which net benefit was measured."""
    periods: dict[str, str] = field(default_factory=dict)
    """The span of time that each forward design was tested on, by the design's name."""
    gives_advice: bool = True
    """Whether the report's sections on this model may advise an action, such as recalibrating. It is false for a model
    that is only validated, whose advice is given once, in the report's headline."""
    class_weights: bool = False
    """Whether the model is known to have been trained with class weights, which make its risks too high."""

    @property
    def algorithm(self) -> str:
        """The model's identifier: an algorithm's key such as `lightgbm`, or the study's name for an existing model."""
        return self.checks.algorithm

    @property
    def tested_measures(self) -> dict[str, ClinicalMeasures]:
        """The calibration and net benefit on later or external patients, keyed by model, such as `lightgbm`.

        Every model that was tested on the same patients as this one is included.
        """
        return self.clinical.measured(self.clinical.target)
