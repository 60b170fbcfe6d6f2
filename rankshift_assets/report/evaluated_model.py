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
    """Whether the sections may say what to do. An existing model's one advice is in its headline."""
    class_weights: bool = False
    """Whether the model is known to have been trained with class weights, which make its risks too high."""

    @property
    def algorithm(self) -> str:
        """The key under which the model appears in the rows of `clinical`."""
        return self.checks.algorithm

    @property
    def tested_measures(self) -> dict[str, ClinicalMeasures]:
        """Each model's calibration and net benefit on the later, or external, test patients, by the model's key."""
        return self.clinical.measured(self.clinical.target)
