"""All the steps of one study on one release, by asset, each after those it needs."""

import functools
from collections.abc import Iterable
from pathlib import Path
from typing import Any, NamedTuple, cast

from pydantic import BaseModel

from rankshift_assets.analysis.validation.alarm import RaisedAlarm
from rankshift_assets.config.study import AnalysisConfig, Study
from rankshift_assets.designs.kinds import (
    designs_of,
    forward_designs_of,
    further_random_splits,
    latest_design_of,
    subsamples_of,
)
from rankshift_assets.designs.shuffled import Placebo
from rankshift_assets.engine.results import Json, digest
from rankshift_assets.engine.step import ancestry
from rankshift_assets.engine.store import Store
from rankshift_assets.errors import InputError
from rankshift_assets.learners.algorithms import Algorithm, algorithms, user_code
from rankshift_assets.learners.catalogue import BUILT_IN
from rankshift_assets.learners.user_code import UserCode
from rankshift_assets.pipeline.steps import analysis, source
from rankshift_assets.pipeline.steps.base import StudyStep
from rankshift_assets.pipeline.steps.ensemble import (
    AnyFit,
    AnyTuning,
    EnsembleFitStep,
    EnsemblePlaceboStep,
    EnsembleTuningStep,
)
from rankshift_assets.pipeline.steps.existing import (
    ExistingRisksStep,
    ModelFolder,
    ValidatedCohortStep,
    ValidationStep,
)
from rankshift_assets.pipeline.steps.features import HourlyStep, SummaryStep
from rankshift_assets.pipeline.steps.models import (
    FitStep,
    ForwardFitStep,
    FurtherSplitStep,
    PlaceboStep,
    SubsampleStep,
    TrialStep,
    TuningStep,
)
from rankshift_assets.pipeline.steps.predictions import Predictions, PredictionsStep
from rankshift_assets.pipeline.steps.recommended import (
    BacktestStep,
    ImportanceStep,
    PickShiftStep,
    ShiftStep,
    TrailingPickStep,
    UpdatingStep,
)
from rankshift_assets.pipeline.steps.report import ReleaseComparisonStep, ReportStep
from rankshift_assets.pipeline.steps.sites import SitesStep
from rankshift_assets.pipeline.steps.splits import PlaceboSplitsStep, SplitsStep
from rankshift_assets.pipeline.steps.validation_report import ValidationReportStep
from rankshift_assets.pipeline.steps.verdict import VerdictStep
from rankshift_assets.pipeline.steps.weighted_cohort import TrainingCohortStep, first_cohort_step
from rankshift_assets.report.cautions import Leaks
from rankshift_assets.report.releases import ReleaseSummary
from rankshift_assets.report.results import StudySummary
from rankshift_assets.schemas import RANDOM, TEMPORAL, DesignId, DesignKind
from rankshift_assets.sources.cells.schema import SettledColumn
from rankshift_assets.sources.eras import STUDY_ERAS
from rankshift_assets.sources.interface import Reader, Readers
from rankshift_assets.sources.release import Release
from rankshift_assets.training.tuning import rounds

UNTIL = {
    "cohort": ("cohort",),
    "features": ("cohort", "summary_features", "hourly_features", "reference_scores"),
}


class ModelSteps(NamedTuple):
    """One algorithm's steps. Every algorithm has the same ones, in the same order."""

    tunings: list[Any]
    fits: list[Any]
    split_fits: list[Any]
    subsample_fits: list[Any]
    placebos: list[Any]


class Snapshot(BaseModel):
    """All that a run's steps depend on, fixed when it starts. The default release serves to show the graph's shape."""

    study: Study
    release: Release = Release(label="not read yet")
    own_code: dict[str, UserCode] = {}
    device: str = "cpu"
    forward_periods: int = 1
    """How many periods before the test era the cohort allows to be judged."""
    earlier_results: ReleaseSummary | None = None
    models: dict[str, ModelFolder] = {}
    alarms: dict[str, RaisedAlarm] = {}


def with_ancestors(roots: list[StudyStep]) -> list[StudyStep]:
    return cast(list[StudyStep], ancestry(roots))


class Data:
    """The steps from the release to the features."""

    def __init__(
        self, release: Release, readers: Readers, *, trains: bool, needs_hourly: bool, known_in_time: list[str]
    ) -> None:
        self.release = source.ReleaseStep(found=release)
        self.has_horizon = readers.has_horizon
        self.cohort = self._as_read = first_cohort_step(self.release, readers)
        self.extract = source.ExtractStep(release=self.release, reader=readers.extract) if readers.extract else None
        self.static = source.StaticPredictorsStep(**self.reading(readers.static_predictors))
        self.subgroups = source.SubgroupsStep(**self.reading(readers.subgroups))
        self.reference_scores = source.ReferenceScoresStep(**self.reading(readers.reference_scores))
        self.measurements = self.hourly = None
        if readers.measurements:
            self.measurements = source.MeasurementsStep(
                **self.reading(readers.measurements), window=readers.window_hours
            )
        inputs: Json = {"static": self.static, "measurements": self.measurements, "cohort": self.cohort}
        self.summary = SummaryStep(**inputs, drop=readers.drop_predictors, known_in_time=known_in_time)
        if self.measurements:
            self.hourly = HourlyStep(
                **inputs,
                summary=self.summary,
                drop=readers.drop_predictors,
                window_hours=readers.window_hours,
                required=needs_hourly,
            )
        if self.has_horizon and trains:
            # The steps above read the cohort as it came. All later ones get the weights that follow from the features.
            self.cohort = TrainingCohortStep(**self._reweighting, features=self.summary)

    @property
    def _reweighting(self) -> Json:
        return {"release": self.release, "reader": self._as_read.reader, "as_read": self._as_read}

    def validated_cohort(self, validation: ValidationStep) -> source.CohortStep:
        """The step that publishes the cohort of a study that trains nothing."""
        if not self.has_horizon:
            return self.cohort
        return ValidatedCohortStep(**self._reweighting, models=validation.models, by=validation.by)

    def reading(self, reader: Reader) -> Json:
        """The fields of a step that reads something for the cohort's cases."""
        release = self.release if reader.reads_release else None
        extract = self.extract if reader.reads_extract else None
        return {"cohort": self.cohort, "release": release, "extract": extract, "reader": reader}

    def settled_columns(self, store: Store) -> list[SettledColumn]:
        """Return the types by which the predictors' columns were read."""
        steps: list[source.CohortColumnsStep] = [self.static, *([self.measurements] if self.measurements else [])]
        found = (each for step in steps for each in step.settled_columns(store))
        return list({(each.table, each.name, each.expression): each for each in found}.values())

    def features(self, algorithm: Algorithm) -> SummaryStep | HourlyStep:
        """The step that makes what this algorithm reads."""
        return self.hourly if algorithm.learner.hourly and self.hourly else self.summary


def verdict_step(
    predictions: Predictions,
    keys: AnalysisConfig,
    data: Data | None = None,
    placebos: tuple[AnyFit, ...] = (),
    *,
    with_sites: bool = False,
    leaks: Leaks | None = None,
) -> VerdictStep:
    """The verdict, wired to the analyses that it rests on. Predictions that were made elsewhere have no `data`."""
    cohort, scores, subgroups = (data.cohort, data.reference_scores, data.subgroups) if data else (None, None, None)
    resamples = analysis.ResamplesStep(
        predictions=predictions,
        cohort=cohort,
        reference_prevalence=keys.reference_prevalence,
        thresholds=keys.thresholds,
        alert=keys.alert,
        resamples=keys.resamples,
    )
    scored: Json = {"predictions": predictions, "resamples": resamples}
    ranking = analysis.RankingStep(**scored, reference_scores=scores, metric=keys.metric)
    return VerdictStep(
        **scored,
        ranking=ranking,
        adjustment=analysis.AdjustmentStep(**scored),
        clinical=analysis.ClinicalStep(**scored, subgroups=subgroups, cohort=cohort),
        sites=SitesStep(**scored, ranking=ranking, cohort=cohort, margin=keys.margin)
        if cohort and with_sites
        else None,
        placebos=placebos,
        cohort=cohort,
        features=data.summary if data else None,
        reference_scores=scores,
        margin=keys.margin,
        leaks=leaks,
    )


def _ensemble_steps(ensemble: Algorithm, members: list[ModelSteps]) -> ModelSteps:
    """A step of the ensemble for each one that its members have."""

    def averaged(kind: Any, by_member: Iterable[list[Any]]) -> list[Any]:
        steps = []
        for alike in zip(*by_member, strict=True):
            stage, _, *design = alike[0].asset.split("/")
            steps.append(kind(name="/".join([stage, ensemble.name, *design]), algorithm=ensemble, members=alike))
        return steps

    return ModelSteps(
        tunings=averaged(EnsembleTuningStep, (member.tunings for member in members)),
        fits=averaged(EnsembleFitStep, (member.fits for member in members)),
        split_fits=averaged(EnsembleFitStep, (member.split_fits for member in members)),
        subsample_fits=averaged(EnsembleFitStep, (member.subsample_fits for member in members)),
        placebos=averaged(EnsemblePlaceboStep, (member.placebos for member in members)),
    )


class Graph:
    def __init__(self, snapshot: Snapshot) -> None:
        self.snapshot = snapshot
        self.study = snapshot.study
        self.release = snapshot.release
        study = self.study
        own = snapshot.own_code or user_code(self.study)
        readers = study.readers(self.release)
        self.algorithms = algorithms(study, own, hourly=bool(readers.measurements), device=snapshot.device)
        needs_hourly = any(each.learner.hourly for each in self.algorithms)
        self.data = data = Data(
            self.release,
            readers,
            trains=study.trains,
            needs_hourly=needs_hourly,
            known_in_time=study.source.known_in_time,
        )
        self.tunings: list[AnyTuning] = []
        self.fits: list[AnyFit] = []
        self.split_fits: list[AnyFit] = []
        self.subsample_fits: list[AnyFit] = []
        self.placebos: list[AnyFit] = []
        self.validation: ValidationStep | None = None
        self.release_comparison: ReleaseComparisonStep | None = None
        self.report: ReportStep | ValidationReportStep
        if study.trains:
            self._add_training()
            self.report = report = self._report()
            self.release_comparison = ReleaseComparisonStep(report=report, before=snapshot.earlier_results)
            self.steps = with_ancestors([data.summary, self.release_comparison])
        else:
            self.report = self._validation_report()
            self.steps = with_ancestors([self.report])
        self.assets: dict[str, list[StudyStep]] = {}
        for step in self.steps:
            self.assets.setdefault(step.asset, []).append(step)

    def _add_training(self) -> None:
        study = self.study
        data = self.data
        snapshot = self.snapshot
        self.splits = {design.name: SplitsStep(cohort=data.cohort, design=design) for design in designs_of(study)}
        forward = forward_designs_of(study, snapshot.forward_periods)
        self.forward_splits = [SplitsStep(cohort=data.cohort, design=design) for design in forward]
        self._further_splits = [SplitsStep(cohort=data.cohort, design=each) for each in further_random_splits(study)]
        latest = latest_design_of(study)
        self._latest_splits = [SplitsStep(cohort=data.cohort, design=latest)] if latest else []
        self._subsamples = [SplitsStep(cohort=data.cohort, design=design) for design in subsamples_of(study)]
        self._placebo_splits = [
            PlaceboSplitsStep(cohort=data.cohort, design=Placebo(study.designs.split_seed, number))
            for number in range(1, study.budget.placebos + 1)
            if study.has_eras
        ]
        trained = {each.name: self._model_steps(each) for each in self.algorithms if not each.members}
        for algorithm in self.algorithms:
            members = [trained[name] for name in algorithm.members]
            steps = _ensemble_steps(algorithm, members) if members else trained[algorithm.name]
            self.tunings += steps.tunings
            self.fits += steps.fits
            self.split_fits += steps.split_fits
            self.subsample_fits += steps.subsample_fits
            self.placebos += steps.placebos
        self.predictions = PredictionsStep(
            fits=(*self.fits, *self.split_fits, *self.subsample_fits),
            tunings=tuple(self.tunings),
            splits=(
                *self.splits.values(),
                *self.forward_splits,
                *self._latest_splits,
                *self._further_splits,
                *self._subsamples,
            ),
        )

    def _add_validation(self, verdict: VerdictStep | None = None) -> ValidationStep:
        study = self.study
        data = self.data
        keys = self.study.analysis
        assert study.source.kind == "tables"
        models = tuple(
            ExistingRisksStep(
                **data.reading(study.source.risk_reader(study.eras, each.column)),
                name=name,
                model=self.snapshot.models.get(name),
                is_test_era_only=study.trains and study.has_eras,
            )
            for name, each in study.existing_models.items()
        )
        self.validation = ValidationStep(
            cohort=data.cohort,
            models=models,
            subgroups=data.subgroups,
            reference_scores=data.reference_scores,
            predictions=verdict.predictions if verdict else None,
            verdict=verdict,
            by=keys.by,
            thresholds=keys.thresholds,
            alert_threshold=keys.alert.threshold if keys.alert else None,
            resamples=keys.resamples,
            monitor=keys.monitor,
            earlier_alarms=self.snapshot.alarms,
        )
        return self.validation

    def _validation_report(self) -> ValidationReportStep:
        study = self.study
        data = self.data
        about = StudySummary(
            name=study.name, kind=study.source.kind, description=study.source.account(self.release).description
        )
        validation = self._add_validation()
        return ValidationReportStep(
            release=data.release,
            cohort=data.validated_cohort(validation),
            subgroups=data.subgroups,
            validation=validation,
            study=about,
        )

    def _model_steps(self, algorithm: Algorithm) -> ModelSteps:
        study = self.study
        budget = self.study.budget
        shared: Json = {
            "algorithm": algorithm,
            "features": self.data.features(algorithm),
            "cohort": self.data.cohort,
            "threads": budget.threads,
            "missing_indicators": study.preprocessing.missing_indicators,
        }

        def tune(asset: str, splits: SplitsStep) -> TuningStep:
            last: tuple[TrialStep, ...] = ()
            for numbers in rounds(budget.trials):
                trial: Json = shared | {
                    "name": asset,
                    "splits": splits,
                    "metric": study.analysis.metric,
                    "last_round": last,
                }
                last = tuple(TrialStep(**trial, number=number) for number in numbers)
            return TuningStep(name=asset, algorithm=algorithm, last_round=last, splits=splits, cohort=self.data.cohort)

        def forward_fits(splits: SplitsStep, tuning: TuningStep) -> list[FitStep]:
            asset = f"fit/{algorithm.name}/forward"
            split_seed = study.designs.split_seed
            return [
                ForwardFitStep(**shared, name=asset, splits=splits, tuning=tuning, seed=seed, split_seed=split_seed)
                for seed in range(budget.seeds)
            ]

        tuned = {design: tune(f"tuning/{algorithm.name}/{design}", splits) for design, splits in self.splits.items()}
        fits = [
            FitStep(**shared, name=f"fit/{algorithm.name}/{design}", splits=splits, tuning=tuned[design], seed=seed)
            for design, splits in self.splits.items()
            for seed in range(budget.seeds)
        ]
        if self.forward_splits:
            # On the earliest past, which has seen none of the periods.
            tuned["forward"] = tune(f"tuning/{algorithm.name}/forward", self.forward_splits[0])
        for splits in self.forward_splits:
            fits += forward_fits(splits, tuned["forward"])
        for splits in self._latest_splits:
            fits += forward_fits(splits, tuned[TEMPORAL])
        asset = f"fit/{algorithm.name}/random_splits"
        split_fits = [
            FurtherSplitStep(**shared, name=asset, splits=splits, tuning=tuned[RANDOM], seed=0)
            for splits in self._further_splits
        ]
        # With the forward periods' hyperparameters, the curve also shows what tuning on a short past costs.
        for_few_cases = tuned.get("forward", tuned[RANDOM])
        asset = f"fit/{algorithm.name}/subsamples"
        subsample_fits = [
            SubsampleStep(**shared, name=asset, splits=splits, tuning=for_few_cases, seed=0)
            for splits in self._subsamples
        ]
        placebos = []
        asset = f"placebo/{algorithm.name}"
        for splits in self._placebo_splits:
            chosen = tune(asset, splits) if budget.tune_placebos else tuned[TEMPORAL]
            placebos.append(PlaceboStep(**shared, name=asset, splits=splits, tuning=chosen, seed=0))
        return ModelSteps(list(tuned.values()), fits, split_fits, subsample_fits, placebos)

    @property
    def tested_fits(self) -> tuple[AnyFit, ...]:
        """Each algorithm's first seed under the temporal design or, without eras, in the first fold of sites."""
        design = TEMPORAL if self.study.has_eras else DesignId.of(DesignKind.SITE, fold=1).name
        return tuple(fit for fit in self.fits if (fit.splits.design.name, fit.seed) == (design, 0))

    def _refitting_steps(self, verdict: VerdictStep) -> tuple[StudyStep, ...]:
        """The assets that run the recommended algorithm again, and the random split's pick if it is clearly behind."""
        keys = self.study.analysis
        data = self.data
        shared: Json = {
            "verdict": verdict,
            "fits": self.tested_fits,
            "tunings": tuple(fit.tuning for fit in self.tested_fits if isinstance(fit, FitStep)),
            "cohort": data.cohort,
            "summary": data.summary,
            "hourly": data.hourly if any(algorithm.learner.hourly for algorithm in self.algorithms) else None,
            "measurements": data.measurements,
            "split_seed": self.study.designs.split_seed,
        }
        steps: list[StudyStep] = [ImportanceStep(**shared)]
        if keys.shift and self.study.has_eras:
            steps.append(ShiftStep(**shared))
            steps.append(PickShiftStep(**shared, pick=TrailingPickStep(verdict=verdict)))
        if keys.updating and self.study.has_eras:
            steps.append(
                UpdatingStep(replay=BacktestStep(**shared, delay=keys.outcome_delay), resamples=verdict.resamples)
            )
        return tuple(steps)

    def _report(self) -> ReportStep:
        study = self.study
        data = self.data
        account = self.study.source.account(self.release)
        sequence_models = [name for name, learner in BUILT_IN.items() if learner.hourly]
        settings = study.model_dump(exclude={"name", "schedule", "compute", "folder"})
        about = StudySummary(
            name=study.name,
            kind=study.source.kind,
            description=account.description,
            caveats=account.caveats,
            eras={era: study.eras.label(era) for era in study.eras.spans} if study.has_eras else None,
            budget=study.budget,
            designs=study.designs,
            preprocessing=study.preprocessing,
            outcome_delay=study.analysis.outcome_delay,
            left_out=[] if data.hourly or study.algorithms else sequence_models,
            settings=digest(settings | {"source": study.source.without_paths()}),
            code={each.name: each.code_digest() for each in self.algorithms},
        )
        verdict = verdict_step(
            self.predictions,
            study.analysis,
            data,
            tuple(self.placebos),
            with_sites=bool(study.designs.sites),
            leaks=Leaks(vouched=study.source.known_in_time, known=account.known_leaks),
        )
        existing = [self._add_validation(verdict)] if study.existing_models else []
        description = analysis.DescriptionStep(
            cohort=data.cohort,
            static=data.static,
            subgroups=data.subgroups,
            measurements=data.measurements,
            features=data.summary,
            reference_scores=data.reference_scores,
        )
        return ReportStep(
            release=data.release,
            predictions=self.predictions,
            verdict=verdict,
            sections=(*verdict.analyses, *self._refitting_steps(verdict), *existing),
            study=about,
            beside=account.published if study.eras == STUDY_ERAS else {},
            cohort=description,
            hourly=data.hourly,
        )

    def is_idle(self, asset: str) -> bool:
        """Whether the study has this asset, but its cohort gives it nothing to do."""
        of_periods = {f"tuning/{algorithm.name}/forward" for algorithm in self.algorithms}
        return asset in of_periods and self.study.designs.forward and not self.forward_splits

    def until(self, goal: str | None) -> dict[str, list[StudyStep]]:
        """The assets that `--until goal` asks for."""
        if goal is None:
            return self.assets
        if goal == "features" and not self.study.trains:
            raise InputError("--until features: a study with 'algorithms: []' has none.")
        wanted = with_ancestors([step for asset in UNTIL[goal] for step in self.assets.get(asset, ())])
        return {step.asset: [step] for step in wanted}


@functools.lru_cache(maxsize=4)
def graph_of_run(snapshot: Path) -> Graph:
    return Graph(Snapshot.model_validate_json(snapshot.read_bytes()))
