"""The step that measures what the algorithms' risks would mean in use: calibration, net benefit and alerts."""

from rankshift_assets.analysis.clinical.alerts import choose_alerts
from rankshift_assets.analysis.clinical.evaluation import Clinical, RisksToEvaluate, evaluate
from rankshift_assets.analysis.selection.forward_periods import forward_designs
from rankshift_assets.engine.step import Workspace
from rankshift_assets.pipeline.steps.base import AnalysisStep
from rankshift_assets.pipeline.steps.predictions import Predictions
from rankshift_assets.pipeline.steps.resamples import ResamplesStep, tested_rows
from rankshift_assets.pipeline.steps.source import CohortStep, SubgroupsStep
from rankshift_assets.schemas import TEMPORAL
from rankshift_assets.sources import censoring


class ClinicalStep(AnalysisStep[Clinical]):
    libraries = (*AnalysisStep.libraries, "statsmodels")
    key = "clinical_measures"
    about = "Calibration, net benefit, alerts by threshold, and subgroups."
    result_type = Clinical

    predictions: Predictions
    resamples: ResamplesStep
    subgroups: SubgroupsStep | None
    cohort: CohortStep | None

    def make(self, work: Workspace) -> Clinical:
        predictions = self.predictions.rows(work)
        bootstrap = work[self.resamples].result
        rows = tested_rows(predictions)
        validation = predictions[(predictions["design"] == TEMPORAL) & (predictions["split"] == "validation")]
        alert = self.resamples.alert
        cohort = None
        if self.cohort:
            cohort = self.cohort.cases(work)
            rows = censoring.with_follow_up(rows, cohort)
        risks = RisksToEvaluate(
            rows=rows,
            draws=self.resamples.draws(work),
            resamples=bootstrap.resamples,
            reference_prevalence=bootstrap.reference_prevalence,
            thresholds=bootstrap.thresholds,
            alerts=choose_alerts(alert, validation, bootstrap.algorithms) if alert else [],
            validation=validation,
            subgroups=self.subgroups.rows(work) if self.subgroups else None,
            cohort=cohort,
            cohort_stratum="era",
            seed_scoring=bootstrap.seed_scoring,
            forward_periods={design: tested_rows(predictions, design) for design in forward_designs(predictions)},
        )
        return evaluate(risks)
