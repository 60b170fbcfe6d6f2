"""The step that measures what the algorithms' risks would mean in use: calibration, net benefit and alerts."""

from rankshift_assets.analysis.clinical import alerts
from rankshift_assets.analysis.clinical.leavers import sicker_leavers
from rankshift_assets.analysis.clinical.measures import Clinical, clinical_measures
from rankshift_assets.analysis.clinical.subgroups import subgroup_measures
from rankshift_assets.analysis.selection.forward_periods import forward_designs
from rankshift_assets.engine.step import Workspace
from rankshift_assets.pipeline.steps.base import AnalysisStep
from rankshift_assets.pipeline.steps.predictions import Predictions
from rankshift_assets.pipeline.steps.resamples import ResamplesStep, tested_rows
from rankshift_assets.pipeline.steps.source import (
    CohortStep,
    SubgroupsStep,
)
from rankshift_assets.schemas import (
    TEMPORAL,
    target_in,
)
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
        resamples = self.resamples
        test = tested_rows(predictions)
        latest = tested_rows(predictions, target_in(predictions))
        validation = predictions[(predictions["design"] == TEMPORAL) & (predictions["split"] == "validation")]
        chosen = alerts.choose_alerts(resamples.alert, validation, latest) if resamples.alert else []
        preset = dict.fromkeys(work[resamples].result.algorithms, work[resamples].result.thresholds)
        thresholds = preset | {row.algorithm: sorted({*preset[row.algorithm], row.threshold}) for row in chosen}
        periods = forward_designs(predictions)
        # A chosen threshold belongs to the temporal design's fit, and each period has a fit of its own.
        by_period = [
            alerts.PeriodAlertRates(**dict(row), design=design)
            for design in (periods if len(periods) > 1 else ())
            for row in alerts.alert_rates(tested_rows(predictions, design), preset)
        ]
        leavers = None
        if self.cohort:
            cases = self.cohort.cases(work)
            test = censoring.with_follow_up(test, cases)
            leavers = sicker_leavers(cases, "era")
        groups = self.subgroups.rows(work) if self.subgroups else None
        return Clinical(
            **dict(subgroup_measures(test, groups, resamples.metric_settings(work), resamples.resamples, thresholds)),
            clinical=clinical_measures(test, resamples.draws(work)),
            alerts=alerts.alert_rates(latest, thresholds),
            alerts_by_period=by_period,
            chosen_alerts=chosen,
            curves=[table.curve() for table in alerts.confusion_tables(latest).values()],
            sicker_leavers=leavers,
        )
