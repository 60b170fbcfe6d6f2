"""All the steps of one study on one release, by asset, each after those it needs."""

import functools
import itertools
from pathlib import Path
from typing import cast

from pydantic import BaseModel

from rankshift_assets.designs.kinds import designs_of, forward_designs_of, wants_forward
from rankshift_assets.designs.shuffled import Placebo
from rankshift_assets.engine.results import digest
from rankshift_assets.engine.step import ancestry
from rankshift_assets.keys.eras import ERAS, STUDY_ERAS
from rankshift_assets.learners.algorithms import Algorithm, algorithms, own_code
from rankshift_assets.learners.catalogue import BUILT_IN
from rankshift_assets.learners.own_code import OwnCode
from rankshift_assets.pipeline.assets import analysis, source
from rankshift_assets.pipeline.assets.base import Asset
from rankshift_assets.pipeline.assets.ensemble import (
    AnyFit,
    AnyTuning,
    EnsembleFitStep,
    EnsemblePlaceboStep,
    EnsembleTuningStep,
)
from rankshift_assets.pipeline.assets.features import HourlyStep, SummaryStep
from rankshift_assets.pipeline.assets.models import FitStep, ForwardFitStep, PlaceboStep, TrialStep, TuningStep
from rankshift_assets.pipeline.assets.predictions import Predictions, PredictionsStep
from rankshift_assets.pipeline.assets.recommended import ReplayStep, ShiftStep, UpdatingStep
from rankshift_assets.pipeline.assets.report import ReleaseComparisonStep, ReportStep
from rankshift_assets.pipeline.assets.sites import SitesStep
from rankshift_assets.pipeline.assets.splits import PlaceboSplitsStep, SplitsStep
from rankshift_assets.pipeline.assets.verdict import VerdictStep
from rankshift_assets.report.cautions import Leaks
from rankshift_assets.report.releases import Outline
from rankshift_assets.report.results import About
from rankshift_assets.sources.interface import Reader, Readers
from rankshift_assets.sources.release import Release
from rankshift_assets.study.keys import Analysis, Study
from rankshift_assets.training.tuning import rounds

UNTIL = {
    "cohort": ("cohort",),
    "features": ("summary_features", "hourly_features", "reference_scores"),
}
Training = tuple[str, Algorithm, SummaryStep | HourlyStep, SplitsStep, source.CohortStep, int, bool]
"""The fields that trials and fits share."""
Trained = tuple[list[TuningStep], list[FitStep], list[PlaceboStep]]
"""One algorithm's steps. Every algorithm has the same ones, in the same order."""


class Snapshot(BaseModel):
    """All that a run's steps depend on, fixed when it starts. The default release serves to show the graph's shape."""

    study: Study
    release: Release = Release(label="not read yet")
    own_code: dict[str, OwnCode] = {}
    device: str = "cpu"
    forward_periods: int = 1
    """How many periods before the test era the cohort allows to be judged."""
    earlier_results: Outline | None = None


def with_ancestors(roots: list[Asset]) -> list[Asset]:
    return cast(list[Asset], ancestry(roots))


class Data:
    """The steps from the release to the features."""

    def __init__(self, release: Release, readers: Readers, *, needs_hourly: bool, known_in_time: list[str]) -> None:
        self.release = source.ReleaseStep(release)
        self.cohort = source.CohortStep(self.release, readers.cohort)
        self.extract = source.ExtractStep(self.release, readers.extract) if readers.extract else None
        self.static = source.StaticPredictorsStep(*self._for(readers.static_predictors))
        self.subgroups = source.SubgroupsStep(*self._for(readers.subgroups))
        self.reference_scores = source.ReferenceScoresStep(*self._for(readers.reference_scores))
        self.measurements = self.hourly = None
        drop, hours = readers.drop_predictors, readers.window_hours
        if readers.measurements:
            self.measurements = source.MeasurementsStep(*self._for(readers.measurements), hours)
        self.summary = SummaryStep(self.static, self.measurements, self.cohort, drop, known_in_time)
        if self.measurements:
            self.hourly = HourlyStep(
                self.static,
                self.measurements,
                drop,
                hours,
                required=needs_hourly,
                cohort=self.cohort,
                summary=self.summary,
            )

    def _for(
        self, reader: Reader
    ) -> tuple[source.CohortStep, source.ReleaseStep | None, source.ExtractStep | None, Reader]:
        release, extract = (
            self.release if reader.reads_release else None,
            self.extract if reader.reads_extract else None,
        )
        return self.cohort, release, extract, reader

    def features(self, algorithm: Algorithm) -> SummaryStep | HourlyStep:
        return self.hourly if algorithm.learner.hourly and self.hourly else self.summary


def report_sections(
    predictions: Predictions,
    keys: Analysis,
    data: Data | None = None,
    placebos: tuple[AnyFit, ...] = (),
    *,
    with_sites: bool = False,
    leaks: Leaks | None = None,
) -> tuple[Asset, ...]:
    """Predictions that were made elsewhere come without `data`. The verdict is first."""
    cohort, scores, subgroups = (data.cohort, data.reference_scores, data.subgroups) if data else (None, None, None)
    resamples = analysis.ResamplesStep(predictions, cohort, keys.reference_prevalence, keys.thresholds, keys.resamples)
    ranking = analysis.RankingStep(predictions, resamples, scores, keys.metric)
    adjustment = analysis.AdjustmentStep(predictions, resamples)
    clinical = analysis.ClinicalStep(predictions, resamples, subgroups, cohort)
    features = data.summary if data else None
    sites = SitesStep(predictions, resamples, ranking, cohort, keys.margin) if cohort and with_sites else None
    verdict = VerdictStep(
        predictions,
        resamples,
        ranking,
        adjustment,
        clinical,
        placebos,
        cohort,
        features,
        scores,
        keys.margin,
        sites,
        leaks,
    )
    return tuple(filter(None, (verdict, ranking, adjustment, clinical, sites)))


def _averaged(ensemble: Algorithm, members: list[Trained]) -> tuple[list[AnyTuning], list[AnyFit], list[AnyFit]]:
    """A step for each one that the members have."""

    def asset(like: Asset) -> str:
        stage, _, *design = like.asset.split("/")
        return "/".join([stage, ensemble.name, *design])

    tunings, fits, placebos = (zip(*steps, strict=True) for steps in zip(*members, strict=True))
    return (
        [EnsembleTuningStep(asset(alike[0]), ensemble, alike) for alike in tunings],
        [EnsembleFitStep(asset(alike[0]), ensemble, alike) for alike in fits],
        [EnsemblePlaceboStep(asset(alike[0]), ensemble, alike) for alike in placebos],
    )


class Graph:
    def __init__(self, snapshot: Snapshot) -> None:
        self.snapshot, self.study, self.release = snapshot, snapshot.study, snapshot.release
        study, own = self.study, snapshot.own_code or own_code(self.study)
        readers = study.readers(self.release)
        self.algorithms = algorithms(study, own, hourly=bool(readers.measurements), device=snapshot.device)
        self.data = data = Data(
            self.release,
            readers,
            needs_hourly=any(each.learner.hourly for each in self.algorithms),
            known_in_time=study.source.known_in_time,
        )
        self.splits = {design.name: SplitsStep(data.cohort, design) for design in designs_of(study)}
        forward = forward_designs_of(study, snapshot.forward_periods)
        self.forward_splits = [SplitsStep(data.cohort, design) for design in forward]
        self._placebo_splits = [
            PlaceboSplitsStep(data.cohort, Placebo(study.designs.split_seed, number))
            for number in range(1, study.budget.placebos + 1)
        ]
        self.tunings: list[AnyTuning] = []
        self.fits: list[AnyFit] = []
        self.placebos: list[AnyFit] = []
        trained = {each.name: self._trained(each) for each in self.algorithms if not each.members}
        for algorithm in self.algorithms:
            members = [trained[name] for name in algorithm.members]
            tunings, fits, placebos = _averaged(algorithm, members) if members else trained[algorithm.name]
            self.tunings += tunings
            self.fits += fits
            self.placebos += placebos
        self.predictions = PredictionsStep(
            tuple(self.fits), tuple(self.tunings), (*self.splits.values(), *self.forward_splits)
        )
        self.report = self._report()
        self.release_comparison = ReleaseComparisonStep(self.report, snapshot.earlier_results)
        self.steps = with_ancestors([data.summary, self.release_comparison])
        self.assets: dict[str, list[Asset]] = {}
        for step in self.steps:
            self.assets.setdefault(step.asset, []).append(step)

    def _trained(self, algorithm: Algorithm) -> Trained:
        study, budget, features = self.study, self.study.budget, self.data.features(algorithm)

        def on(asset: str, splits: SplitsStep) -> Training:
            return asset, algorithm, features, splits, self.data.cohort, budget.threads, indicators

        def tune(asset: str, splits: SplitsStep) -> TuningStep:
            last: tuple[TrialStep, ...] = ()
            for numbers in rounds(budget.trials):
                last = tuple(TrialStep(*on(asset, splits), study.analysis.metric, number, last) for number in numbers)
            return TuningStep(asset, algorithm, last)

        name, seeds, indicators = algorithm.name, range(budget.seeds), study.preprocessing.missing_indicators
        tuned = {design: tune(f"tuning/{name}/{design}", splits) for design, splits in self.splits.items()}
        fits, placebos = [], []
        for design, splits in self.splits.items():
            fits += [FitStep(*on(f"fit/{name}/{design}", splits), tuned[design], seed) for seed in seeds]
        if self.forward_splits:
            # On the earliest past, which has seen none of the periods.
            tuned["forward"] = tune(f"tuning/{name}/forward", self.forward_splits[0])
            for splits, seed in itertools.product(self.forward_splits, seeds):
                fits.append(ForwardFitStep(*on(f"fit/{name}/forward", splits), tuned["forward"], seed))
        for splits in self._placebo_splits:
            chosen = tune(f"placebo/{name}", splits) if budget.tune_placebos else tuned["temporal"]
            placebos.append(PlaceboStep(*on(f"placebo/{name}", splits), chosen, seed=0))
        return list(tuned.values()), fits, placebos

    def _about_the_recommended(self, verdict: VerdictStep) -> tuple[Asset, ...]:
        keys, data = self.study.analysis, self.data
        fits = tuple(fit for fit in self.fits if (fit.splits.design.name, fit.seed) == ("temporal", 0))
        tunings, seed = tuple(fit.tuning for fit in fits if isinstance(fit, FitStep)), self.study.designs.split_seed
        hourly = data.hourly if any(algorithm.learner.hourly for algorithm in self.algorithms) else None
        shared = verdict, fits, tunings, data.cohort, data.summary, hourly, seed
        steps: list[Asset] = [ShiftStep(*shared, data.measurements)] if keys.shift else []
        if keys.updating:
            steps.append(UpdatingStep(ReplayStep(*shared, keys.outcome_delay), verdict.resamples))
        return tuple(steps)

    def _report(self) -> ReportStep:
        study, data, account = self.study, self.data, self.study.source.account(self.release)
        sequence_models = [name for name, learner in BUILT_IN.items() if learner.hourly]
        settings = study.model_dump(exclude={"name", "schedule", "compute", "folder"})
        about = About(
            name=study.name,
            kind=study.source.kind,
            description=account.description,
            caveats=account.caveats,
            eras={era: study.eras.label(era) for era in ERAS},
            budget=study.budget,
            designs=study.designs,
            preprocessing=study.preprocessing,
            outcome_delay=study.analysis.outcome_delay,
            left_out=[] if data.hourly or study.algorithms else sequence_models,
            settings=digest(settings | {"source": study.source.without_paths()}),
        )
        sections = report_sections(
            self.predictions,
            study.analysis,
            data,
            tuple(self.placebos),
            with_sites=bool(study.designs.sites),
            leaks=Leaks(vouched=study.source.known_in_time, known=account.known_leaks),
        )
        sections += self._about_the_recommended(cast(VerdictStep, sections[0]))
        cohort = analysis.DescriptionStep(
            data.cohort, data.static, data.subgroups, data.measurements, data.summary, data.reference_scores
        )
        published = account.published if study.eras == STUDY_ERAS else {}
        return ReportStep(data.release, self.predictions, sections, about, published, cohort, data.hourly)

    def is_idle(self, asset: str) -> bool:
        """Whether the study has this asset, but its cohort gives it nothing to do."""
        of_periods = {f"{stage}/{each.name}/forward" for each in self.algorithms for stage in ("tuning", "fit")}
        return asset in of_periods and wants_forward(self.study.designs) and not self.forward_splits

    def until(self, goal: str | None) -> dict[str, list[Asset]]:
        """The assets that `--until goal` asks for."""
        if goal is None:
            return self.assets
        wanted = with_ancestors([step for asset in UNTIL[goal] for step in self.assets.get(asset, ())])
        return {step.asset: [step] for step in wanted}


@functools.lru_cache(maxsize=4)
def graph_of_run(snapshot: Path) -> Graph:
    return Graph(Snapshot.model_validate_json(snapshot.read_bytes()))
