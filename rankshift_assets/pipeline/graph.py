"""All the steps of one study on one release of its source."""

import functools
from collections.abc import Iterable
from pathlib import Path
from typing import cast

import pandas as pd
from pydantic import BaseModel

from rankshift_assets.analysis.validation.data_checks import TableSize
from rankshift_assets.config.protocol import comparable_study
from rankshift_assets.config.study import Study
from rankshift_assets.config.variants import SENSITIVITY, SHARED_KEYS
from rankshift_assets.engine.results import digest
from rankshift_assets.engine.step import Step, ancestry
from rankshift_assets.errors import InputError, naming_the_variant
from rankshift_assets.learners.algorithms import algorithms, user_code
from rankshift_assets.learners.catalogue import BUILT_IN
from rankshift_assets.learners.user_code import UserCode
from rankshift_assets.pipeline.steps.base import StudyStep
from rankshift_assets.pipeline.steps.description import DescriptionStep
from rankshift_assets.pipeline.steps.ensemble import AnyFit
from rankshift_assets.pipeline.steps.existing import ExistingRisksStep, ValidatedCohortStep
from rankshift_assets.pipeline.steps.exported_risks import CaseIdsReader, ModelFolder
from rankshift_assets.pipeline.steps.predictions import PredictionsStep
from rankshift_assets.pipeline.steps.report import ReleaseComparisonStep, ReportStep
from rankshift_assets.pipeline.steps.sensitivity import SensitivityStep, variant_asset
from rankshift_assets.pipeline.steps.source import CohortStep
from rankshift_assets.pipeline.steps.validation import ValidationStep
from rankshift_assets.pipeline.steps.verdict import VerdictStep
from rankshift_assets.pipeline.wiring.analyses import refitting_steps, verdict_step
from rankshift_assets.pipeline.wiring.data import DataSteps
from rankshift_assets.pipeline.wiring.models import FORWARD, ModelSteps, SplitSteps, model_steps
from rankshift_assets.pipeline.wiring.sensitivity import VariantSteps, sensitivity_step
from rankshift_assets.report.cautions import Leaks
from rankshift_assets.report.releases import ReleaseSummary
from rankshift_assets.report.results import StudySummary
from rankshift_assets.sources.interface import Reader
from rankshift_assets.sources.release import Release

UNTIL = {
    "cohort": ("cohort",),
    "features": ("cohort", "summary_features", "hourly_features", "reference_scores"),
}
"""For each value of the option `rankshift run --until`, the names of the assets that the shortened run makes, along
with their inputs."""


class Snapshot(BaseModel):
    """Everything that a run's steps depend on, fixed when the run starts, so that later edits cannot mix into it."""

    study: Study
    release: Release = Release(label="not read yet")
    """The source's data files that the run reads, with their checksums. The default is a placeholder, with which the
    study's steps can be listed without reading any file."""
    own_code: dict[str, UserCode] = {}
    """The code of the user's own algorithms, by the algorithm's name."""
    device: str = "cpu"
    forward_periods: int = 1
    """The number of periods before the test era that have enough cases to test on."""
    earlier_results: ReleaseSummary | None = None
    """The latest results from another release of the source, which the new ones are compared with."""
    models: dict[str, ModelFolder] = {}
    """The exported models that the study validates, by their names in the study."""
    variant: str | None = None
    """The name of the sensitivity analysis that `study` is, or None for a main study."""
    variants: dict[str, "Snapshot"] = {}
    """The snapshot of each of the study's sensitivity analyses, by its name."""
    earlier_tables: dict[str, TableSize] = {}
    """For each existing model, by name, the number of rows and the latest time of the table on which it was validated
    in the previous run. The new run warns if the table has shrunk."""


def with_ancestors(roots: Iterable[StudyStep]) -> list[StudyStep]:
    """Return `roots` and every step upstream of them, each once, ordered so that a step follows its inputs."""
    return cast(list[StudyStep], ancestry(roots))


class Graph:
    """The steps of a study, in parts. Every study has `data` and a `report`.

    A study that trains also has `models` and a `verdict`, and a study with existing models has a `validation`.
    `steps` lists them all, inputs first, and `assets` groups them by asset.

    Each sensitivity analysis is a graph of its own, in `variants`. Its steps are also among the main graph's, under
    keys such as `sensitivity/short_window/cohort`. The store knows them by their own keys, and so shares equal steps.
    """

    def __init__(self, snapshot: Snapshot) -> None:
        self.snapshot = snapshot
        self.study = snapshot.study
        self.release = snapshot.release
        readers = self.study.readers(self.release)
        own_code = snapshot.own_code or user_code(self.study)
        self.algorithms = algorithms(self.study, own_code, hourly=bool(readers.measurements), device=snapshot.device)
        self.data = DataSteps(self.release, readers, self.algorithms, self.study.source.known_in_time)
        self.splits: SplitSteps | None = None
        self.models = ModelSteps()
        self.verdict: VerdictStep | None = None
        if self.algorithms:
            self.splits = SplitSteps(self.study, self.data.cohort, snapshot.forward_periods)
            self.models = model_steps(self.algorithms, self.study, self.data, self.splits)
            self.verdict = self._verdict(self.splits)
        self.validation = self._validation() if self.study.existing_models else None
        self.variants = {name: self._variant(name) for name in self.study.sensitivity_analyses}
        self._variant_of_step: dict[Step, str] = {}
        for name, variant in self.variants.items():
            self._variant_of_step |= dict.fromkeys(variant.own_steps, name)
        self.report = self._report()
        self.release_comparison: ReleaseComparisonStep | None = None
        if self.verdict:
            if snapshot.variant is None:
                self.release_comparison = ReleaseComparisonStep(report=self.report, before=snapshot.earlier_results)
            self.steps = with_ancestors([self.data.summary, self.release_comparison or self.report])
        else:
            self.steps = with_ancestors([self.report])
        self.assets: dict[str, list[StudyStep]] = {}
        for step in self.steps:
            self.assets.setdefault(self.asset_of(step), []).append(step)

    def _variant(self, name: str) -> "Graph":
        with naming_the_variant(name):
            return Graph(self.snapshot.variants.get(name) or Snapshot(study=self.study.variant(name), variant=name))

    def _sensitivity(self, verdict: VerdictStep, description: DescriptionStep) -> SensitivityStep | None:
        variants = []
        for name, graph in self.variants.items():
            assert graph.verdict
            assert graph.report.description
            variants.append(VariantSteps(name, graph.study, graph.verdict, graph.report.description, graph.report))
        return sensitivity_step(self.study, verdict, description, variants) if variants else None

    def variant_of(self, step: Step) -> str | None:
        """Return the name of the sensitivity analysis that a step belongs to, or None for a step of the main study."""
        return self._variant_of_step.get(step)

    def analysis_of(self, step: Step) -> "Graph":
        """Return the graph of the sensitivity analysis that a step belongs to, or else this graph."""
        name = self.variant_of(step)
        return self.variants[name] if name else self

    def asset_of(self, step: Step) -> str:
        """Return the name of the asset that a step belongs to, such as `cohort`.

        For a step of a sensitivity analysis the name has a prefix, as in `sensitivity/short_window/cohort`.
        """
        name = self.variant_of(step)
        return variant_asset(name, step.asset) if name else step.asset

    @property
    def analyses(self) -> list["Graph"]:
        """The main study's graph, and then those of its sensitivity analyses."""
        return [self, *self.variants.values()]

    @property
    def own_steps(self) -> list[StudyStep]:
        """The steps that belong to no sensitivity analysis of this study, inputs first."""
        return [step for step in self.steps if step not in self._variant_of_step]

    @property
    def tested_fits(self) -> tuple[AnyFit, ...]:
        """One fit of each algorithm: the model that `export --tested` writes, and that later analyses start from."""
        return self.models.tested_fits(has_eras=self.study.has_eras)

    def _verdict(self, splits: SplitSteps) -> VerdictStep:
        predictions = PredictionsStep(
            fits=self.models.scored_fits, tunings=tuple(self.models.tunings), splits=splits.published
        )
        return verdict_step(
            predictions,
            self.study.analysis,
            self.data,
            tuple(self.models.placebos),
            with_sites=bool(self.study.designs.sites),
        )

    def _validation(self) -> ValidationStep:
        study = self.study
        config = study.analysis
        source = study.source
        may_be_late = not (study.trains or source.has_final_outcomes) and config.outcome_delay != 0
        models = []
        for name, model in study.existing_models.items():
            reader: Reader[pd.Series] = CaseIdsReader()
            versions = None
            if source.kind == "tables":
                reader = source.risk_reader(study.eras, model.score_column, is_probability=model.score is None)
                if model.version and model.score_column:
                    versions = source.version_column(study.eras, model.version, model.score_column)
            models.append(
                ExistingRisksStep(
                    **self.data.inputs_for(reader),
                    reader=reader,
                    name=name,
                    model=self.snapshot.models.get(name),
                    source=source,
                    is_test_era_only=self.verdict is not None and study.has_eras,
                    study_trains=self.verdict is not None,
                    eras=study.eras,
                    versions=versions,
                    horizon_hours=source.horizon_hours if source.kind == "tables" else None,
                    looks_for_late_outcomes=may_be_late,
                    outcome_delay=config.outcome_delay,
                )
            )
        return ValidationStep(
            cohort=self.data.cohort,
            models=tuple(models),
            subgroups=self.data.subgroups,
            reference_scores=self.data.reference_scores,
            predictions=self.verdict.predictions if self.verdict else None,
            verdict=self.verdict,
            by=config.by,
            thresholds=config.thresholds,
            # In a study that trains models, a target such as a sensitivity sets only the new models' alert thresholds.
            # The existing models get the study's alert only if it is a fixed threshold.
            alert=config.alert if not study.trains or (config.alert and config.alert.threshold) else None,
            thresholds_are_points=study.validates_only_points,
            resamples=config.resamples,
            monitor=config.monitor,
            earlier_tables=self.snapshot.earlier_tables,
        )

    def _validated_cohort(self, validation: ValidationStep) -> CohortStep:
        """Return the cohort that the report of a study without algorithms describes."""
        data = self.data
        if not data.has_horizon:
            return data.cohort
        return ValidatedCohortStep(
            release=data.release,
            reader=data.cohort_as_read.reader,
            as_read=data.cohort_as_read,
            models=validation.models,
            by=validation.by,
        )

    def _study_summary(self) -> StudySummary:
        study = self.study
        source = study.source.describe(self.release)
        outcome = study.title.outcome or source.outcome
        population = study.title.population or source.population
        source_methods = source.methods.in_the_authors_words(study.title.population, study.title.outcome)
        if not self.algorithms:
            return StudySummary(
                name=study.name,
                kind=study.source.kind,
                description=source.description,
                source_methods=source_methods,
                outcome=outcome,
                population=population,
                caveats=source.validation_caveats or None,
            )
        has_sequence_model = any(algorithm.learner.hourly for algorithm in self.algorithms)
        sequence_models = [name for name, learner in BUILT_IN.items() if learner.hourly]
        settings = study.model_dump(exclude={*SHARED_KEYS, "sensitivity_analyses", "title"})
        return StudySummary(
            name=study.name,
            variant=self.snapshot.variant,
            kind=study.source.kind,
            description=source.description,
            source_methods=source_methods,
            outcome=outcome,
            population=population,
            period=study.eras.whole_span if study.has_eras else None,
            caveats=source.caveats + source.sequence_caveats if has_sequence_model else source.caveats,
            eras={era: study.eras.label(era) for era in study.eras.spans} if study.has_eras else None,
            budget=study.budget,
            designs=study.designs,
            preprocessing=study.preprocessing,
            outcome_delay=study.analysis.outcome_delay,
            left_out=[] if self.data.hourly or study.algorithms else sequence_models,
            settings=digest(settings | {"source": study.source.without_paths()}),
            code={algorithm.name: algorithm.code_digest() for algorithm in self.algorithms},
        )

    def _report(self) -> ReportStep:
        """Return the report's step, with the comparison of algorithms, the validation, or both as its inputs."""
        study = self.study
        data = self.data
        verdict = self.verdict
        if verdict is None:
            assert self.validation
            return ReportStep(
                release=data.release,
                study=self._study_summary(),
                cohort=self._validated_cohort(self.validation),
                subgroups=data.subgroups,
                validation=self.validation,
            )
        source = study.source.describe(self.release)
        refitting = refitting_steps(study, data, verdict, self.tested_fits)
        description = DescriptionStep(
            cohort=data.cohort,
            static=data.static,
            subgroups=data.subgroups,
            measurements=data.measurements,
            features=data.summary,
            reference_scores=data.reference_scores,
        )
        return ReportStep(
            release=data.release,
            study=self._study_summary(),
            predictions=verdict.predictions,
            ranking=verdict.ranking,
            adjustment=verdict.adjustment,
            clinical=verdict.clinical,
            verdict=verdict,
            description=description,
            sites=verdict.sites,
            importance=refitting.importance,
            shift=refitting.shift,
            pick_shift=refitting.pick_shift,
            updating=refitting.updating,
            validation=self.validation,
            sensitivity=self._sensitivity(verdict, description),
            hourly=data.hourly,
            published_study=comparable_study(study, source.published),
            leaks=Leaks(vouched=study.source.known_in_time, known=source.known_leaks),
            own_rules=source.own_rules,
        )

    def is_idle(self, asset: str) -> bool:
        """Return whether the asset with this name is declared but has nothing to compute for this cohort.

        That happens only to `tuning/<algorithm>/forward`, the hyperparameter search for test periods before the test
        era, if the cohort is too small to have such periods.
        """
        stage, _, rest = asset.partition("/")
        if stage == SENSITIVITY:
            name, _, own_asset = rest.partition("/")
            return self.variants[name].is_idle(own_asset)
        if not self.splits or self.splits.forward or not self.study.designs.forward:
            return False
        return any(asset == f"tuning/{algorithm.name}/{FORWARD}" for algorithm in self.algorithms)

    def until(self, goal: str | None) -> dict[str, list[StudyStep]]:
        """Return the steps, by asset, that a run with `--until goal` makes. Without a goal it makes all."""
        if goal is None:
            return self.assets
        if goal == "features" and not self.algorithms:
            raise InputError("--until features: a study with 'algorithms: []' has none.")
        wanted = [step for asset in UNTIL[goal] for step in self.assets.get(asset, ())]
        return {step.asset: [step] for step in with_ancestors(wanted)}


@functools.lru_cache(maxsize=4)
def graph_of_run(snapshot: Path) -> Graph:
    """Build the graph from the file in which a run has fixed its snapshot."""
    return Graph(Snapshot.model_validate_json(snapshot.read_bytes()))
