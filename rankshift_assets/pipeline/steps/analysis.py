"""The assets that analyse the predictions and the cohort. Each one's result is its share of results.json."""

from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import ClassVar, Self

import numpy as np
import pandas as pd

from rankshift_assets.analysis import description
from rankshift_assets.analysis.clinical import alerts
from rankshift_assets.analysis.clinical.leavers import sicker_leavers
from rankshift_assets.analysis.clinical.measures import Clinical, clinical_measures
from rankshift_assets.analysis.clinical.subgroups import subgroup_measures
from rankshift_assets.analysis.metrics.bootstrap import (
    Bootstrap,
    BootstrapDraws,
    BootstrapSummary,
    Estimates,
    seed_scores,
)
from rankshift_assets.analysis.metrics.scores import MetricSettings
from rankshift_assets.analysis.selection import ranking
from rankshift_assets.analysis.selection.forward_periods import forward_designs
from rankshift_assets.analysis.selection.ranking import of_new_patients
from rankshift_assets.analysis.shift import relative_change
from rankshift_assets.config.study import AlertConfig
from rankshift_assets.engine.results import Json, frame_of, to_json
from rankshift_assets.engine.step import Entry, R, Workspace
from rankshift_assets.engine.store import Store
from rankshift_assets.metrics import DEFAULT_METRIC, metric_named
from rankshift_assets.pipeline.steps.base import Plot, StudyStep
from rankshift_assets.pipeline.steps.features import SummaryStep
from rankshift_assets.pipeline.steps.predictions import Predictions
from rankshift_assets.pipeline.steps.source import (
    CohortStep,
    MeasurementsStep,
    ReferenceScoresStep,
    StaticPredictorsStep,
    SubgroupsStep,
)
from rankshift_assets.report.names import DisplayNames
from rankshift_assets.report.section import Section
from rankshift_assets.report.sections import calibration, performance, rankings
from rankshift_assets.schemas import (
    RANDOM,
    TEMPORAL,
    DesignKind,
    designs_in,
    names_of_kind,
    predictors_of,
    target_among,
    target_in,
)
from rankshift_assets.sources import censoring


def _test_rows(predictions: pd.DataFrame, *designs: str) -> pd.DataFrame:
    """Return the test rows of these designs, by default of the two that are compared."""
    designs = designs or (RANDOM, target_in(predictions))
    return predictions[(predictions["split"] == "test") & predictions["design"].isin(designs)]


def shown(section: Section) -> Json:
    """Return a section of the report as an asset's metadata."""
    plots = {name: Plot(name, drawing.draw) for name, drawing in section.figures.items()}
    return {"answer": " ".join([section.answer, *section.sentences]), **plots, **section.tables}


class Statistics(StudyStep[R]):
    kind = "scipy"
    libraries: ClassVar[tuple[str, ...]] = ("numpy", "pandas", "scipy")


class ResamplesStep(Statistics[BootstrapSummary]):
    version = 6
    key = "resamples"
    about = "Each seed's metrics, and their bootstrap over patients."
    result_type = BootstrapSummary
    table = "seed_scores"
    published = ("seed_scores.parquet",)

    predictions: Predictions
    cohort: CohortStep | None
    reference_prevalence: float | None
    thresholds: list[float] | None
    resamples: int
    alert: AlertConfig | None = None

    def _thresholds(self, predictions: pd.DataFrame) -> list[float]:
        """Return the study's thresholds, or those that suit the latest patients, and the alert's if it is fixed."""
        latest = _test_rows(predictions, target_in(predictions))
        fixed = [self.alert.threshold] if self.alert and self.alert.threshold else []
        return sorted({*(self.thresholds or alerts.default_thresholds(censoring.prevalence(latest))), *fixed})

    def _draw(self, predictions: pd.DataFrame, measures: MetricSettings, file: Path) -> tuple[BootstrapDraws, int]:
        """Bootstrap the test cases and save the draws. Return them, and how many resamples were drawn again."""
        bootstrap = Bootstrap(_test_rows(predictions, RANDOM, target_in(predictions), "past_random"), measures)
        resampled = bootstrap.run(self.resamples)
        for design in names_of_kind(designs_in(predictions), DesignKind.OTHER):
            resampled |= Bootstrap(_test_rows(predictions, design), measures).run(self.resamples)
        arrays: Json = {
            f"{design}:{metric}": np.vstack([estimates.value, estimates.draws, estimates.seed_error])
            for design, metrics in resampled.items()
            for metric, estimates in metrics.items()
        }
        np.savez(file, **arrays)
        return resampled, bootstrap.redrawn

    def make(self, work: Workspace) -> BootstrapSummary:
        predictions = self.predictions.rows(work)
        cases = self.cohort.cases(work) if self.cohort else predictions.drop_duplicates("case_id")
        thresholds = self._thresholds(predictions)
        measures = MetricSettings(self.reference_prevalence or censoring.prevalence(cases), thresholds)
        new = of_new_patients(predictions)
        work.save("seed_scores", seed_scores(new, measures))
        resampled, redrawn = self._draw(predictions, measures, work.folder / "draws.npz")
        if len(new) < len(predictions):
            self._draw(new, measures, work.folder / "new_patients.npz")
        return BootstrapSummary(
            algorithms=resampled[RANDOM][DEFAULT_METRIC].algorithms,
            seeds=predictions["seed"][predictions["design"] == target_in(predictions)].nunique(),
            reference_prevalence=measures.reference_prevalence,
            thresholds=thresholds,
            resamples=self.resamples,
            redrawn=redrawn,
            has_returning_patients=len(new) < len(predictions),
        )

    def resampled(self, work: Workspace, *, new_patients: bool = False) -> BootstrapDraws:
        """Load the draws for all test cases, or for those of new patients alone."""
        resampled: BootstrapDraws = {}
        apart = new_patients and work[self].result.has_returning_patients
        with np.load(work[self].path / ("new_patients.npz" if apart else "draws.npz")) as arrays:
            for key, array in arrays.items():
                (design, metric) = key.rsplit(":", 1)
                (draws, seed_error) = np.split(array[1:], 2)
                resampled.setdefault(design, {})[metric] = Estimates(
                    work[self].result.algorithms, array[0], draws, seed_error, limits=metric_named(metric).limits
                )
        return resampled

    def by_seed(self, work: Workspace) -> pd.DataFrame:
        return work[self].frame("seed_scores")

    def measures(self, work: Workspace) -> MetricSettings:
        return MetricSettings(work[self].result.reference_prevalence)


class RankingStep(Statistics[ranking.Ranking]):
    version = 4
    key = "ranking"
    about = "The algorithms' scores and ranks under each design, and how far they agree."
    result_type = ranking.Ranking
    table = "scores"
    published = ("scores.parquet",)
    traced = True

    predictions: Predictions
    resamples: ResamplesStep
    reference_scores: ReferenceScoresStep | None
    metric: str

    def make(self, work: Workspace) -> ranking.Ranking:
        predictions = of_new_patients(self.predictions.rows(work))
        references = []
        if self.reference_scores:
            scores = self.reference_scores.rows(work)
            measures = self.resamples.measures(work)
            references = ranking.score_references(scores, _test_rows(predictions), measures)
        sizes = ranking.held_out_sizes(predictions)
        found = ranking.rank(
            self.resamples.by_seed(work),
            self.resamples.resampled(work, new_patients=True),
            self.metric,
            sizes,
            references,
        )
        work.save("scores", frame_of(found.scores))
        return found

    def show(self, store: Store, steps: Sequence[Self]) -> Json:
        found = store.get(self).result
        return {
            f"{found.target}_ranking": rankings.ranking_under(found, found.target),
            "random_ranking": rankings.ranking_under(found, RANDOM),
            "scores": rankings.scores(found),
            "reference_scores": rankings.reference_scores(found),
            "plot": Plot("slope_chart", lambda: rankings.slope_chart(found)),
            "tau_b": to_json(found.agreement[found.metric].tau_b),
            "fits": to_json(store.get(self.predictions).result.fits),
        }


class AdjustmentStep(Statistics[relative_change.PrevalenceAdjustment]):
    version = 1
    key = "prevalence_adjustment"
    about = "The change from random to temporal, with prevalence held equal."
    result_type = relative_change.PrevalenceAdjustment

    predictions: Predictions
    resamples: ResamplesStep

    def make(self, work: Workspace) -> relative_change.PrevalenceAdjustment:
        families = {tuned.algorithm: tuned.family for tuned in work[self.predictions].result.tuning}
        changes = relative_change.relative_changes(self.resamples.resampled(work, new_patients=True), families)
        return relative_change.PrevalenceAdjustment(**dict(work[self.resamples].result), **dict(changes))

    def show(self, store: Store, steps: Sequence[Self]) -> Json:
        found = store.get(self).result
        target = target_among(design.name for design in store.get(self.predictions).result.designs)
        figures = {"reference_prevalence": found.reference_prevalence, **to_json(found.change)}
        return figures | {"changes": performance.changes(found, DisplayNames(target=target))}


class ClinicalStep(Statistics[Clinical]):
    version = 6
    libraries = (*Statistics.libraries, "statsmodels")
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
        test = _test_rows(predictions)
        latest = _test_rows(predictions, target_in(predictions))
        validation = predictions[(predictions["design"] == TEMPORAL) & (predictions["split"] == "validation")]
        chosen = alerts.choose_alerts(resamples.alert, validation, latest) if resamples.alert else []
        preset = dict.fromkeys(work[resamples].result.algorithms, work[resamples].result.thresholds)
        thresholds = preset | {row.algorithm: sorted({*preset[row.algorithm], row.threshold}) for row in chosen}
        periods = forward_designs(predictions)
        # A chosen threshold belongs to the temporal design's fit, and each period has a fit of its own.
        by_period = [
            alerts.PeriodAlertRates(**dict(row), design=design)
            for design in (periods if len(periods) > 1 else ())
            for row in alerts.alert_rates(_test_rows(predictions, design), preset)
        ]
        leavers = None
        if self.cohort:
            cases = self.cohort.cases(work)
            test = censoring.with_follow_up(test, cases)
            leavers = sicker_leavers(cases, "era")
        groups = self.subgroups.rows(work) if self.subgroups else None
        return Clinical(
            **dict(subgroup_measures(test, groups, resamples.measures(work), resamples.resamples, thresholds)),
            clinical=clinical_measures(test, resamples.resampled(work)),
            alerts=alerts.alert_rates(latest, thresholds),
            alerts_by_period=by_period,
            chosen_alerts=chosen,
            curves=[table.curve() for table in alerts.confusion_tables(latest).values()],
            sicker_leavers=leavers,
        )

    def show(self, store: Store, steps: Sequence[Self]) -> Json:
        return {"calibration": calibration.calibration(store.get(self).result)}


def data_warnings(entries: Iterable[Entry]) -> list[description.DataWarning]:
    found = (each for entry in entries for each in entry.problems.items())
    return [description.DataWarning(check=check, problems=problems) for check, problems in found if problems]


class DescriptionStep(StudyStep[description.CohortDescription]):
    version = 5
    key = "cohort_description"
    kind = "pandas"
    about = "Flow, Table 1, drift and missingness by era, with small counts masked."
    result_type = description.CohortDescription
    facts = ("cases", "positives", "predictors")

    cohort: CohortStep
    static: StaticPredictorsStep
    subgroups: SubgroupsStep
    measurements: MeasurementsStep | None
    features: SummaryStep
    reference_scores: ReferenceScoresStep
    """It is an input for the sake of its checks' warnings."""

    def make(self, work: Workspace) -> description.CohortDescription:
        static = predictors_of(self.static.rows(work))
        subgroups = predictors_of(self.subgroups.rows(work))
        return description.describe(
            self.cohort.cases(work),
            frame_of(work[self.cohort].result.attrition),
            predictors_of(work[self.features].frame("features")),
            dict(subgroups.items()) | {name: static[name] for name in static if name not in subgroups},
            data_warnings(work.inputs.values()),
        )
