"""The steps that split the cohort, and that tune and fit every algorithm."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import TypedDict

from rankshift_assets.config.study import Study
from rankshift_assets.designs.interface import Design
from rankshift_assets.designs.kinds import (
    designs_of,
    forward_designs_of,
    further_random_splits,
    latest_design_of,
    subsamples_of,
)
from rankshift_assets.designs.shuffled import Placebo
from rankshift_assets.learners.algorithms import Algorithm
from rankshift_assets.pipeline.steps.ensemble import (
    AnyFit,
    AnyTuning,
    EnsembleFitStep,
    EnsemblePlaceboStep,
    EnsembleTuningStep,
)
from rankshift_assets.pipeline.steps.features import HourlyStep, SummaryStep
from rankshift_assets.pipeline.steps.fits import FitStep, ForwardFitStep, FurtherSplitStep, PlaceboStep, SubsampleStep
from rankshift_assets.pipeline.steps.source import CohortStep
from rankshift_assets.pipeline.steps.splits import PlaceboSplitsStep, SplitsStep
from rankshift_assets.pipeline.steps.training import ModelStep
from rankshift_assets.pipeline.steps.tuning import GivenParamsStep, TrialStep, TuningStep
from rankshift_assets.pipeline.wiring.data import DataSteps
from rankshift_assets.schemas import RANDOM, TEMPORAL, DesignId, DesignKind
from rankshift_assets.training.preprocessing import ScalingName
from rankshift_assets.training.tuning import rounds

FORWARD = "forward"
"""The last part of the names of the assets for the test periods that move forward in time, as in
`tuning/lightgbm/forward`."""
BY_TIME = (DesignKind.TEMPORAL, DesignKind.ROLLING, DesignKind.FORWARD, DesignKind.FORWARD_LATEST, DesignKind.PLACEBO)
"""Where a study fixes an algorithm's hyperparameters under `params`, these designs use the values under `temporal`, and
all others those under `random`. A placebo is among them because it imitates the temporal design."""


class SplitSteps:
    """A step for each way in which the study divides its cohort."""

    def __init__(self, study: Study, cohort: CohortStep, forward_periods: int) -> None:
        def steps_of(designs: Sequence[Design]) -> list[SplitsStep]:
            return [SplitsStep(cohort=cohort, design=design) for design in designs]

        latest = latest_design_of(study)
        self.main = {step.design.name: step for step in steps_of(designs_of(study))}
        """By name, the designs that each have a search of their own, such as `random` and `temporal`."""
        self.forward = steps_of(forward_designs_of(study, forward_periods))
        self.latest = steps_of([latest] if latest else [])
        self.further_random = steps_of(further_random_splits(study))
        self.subsamples = steps_of(subsamples_of(study))
        placebo_count = study.budget.placebos if study.has_eras else 0
        self.placebos = [
            PlaceboSplitsStep(cohort=cohort, design=Placebo(study.designs.split_seed, number))
            for number in range(1, placebo_count + 1)
        ]

    @property
    def published(self) -> tuple[SplitsStep, ...]:
        """The splits that stand in splits.parquet, which are all but the placebos."""
        return (*self.main.values(), *self.forward, *self.latest, *self.further_random, *self.subsamples)


class TrainingInputs(TypedDict):
    """The inputs and settings that all trials and fits of one algorithm share."""

    algorithm: Algorithm
    features: SummaryStep | HourlyStep
    cohort: CohortStep
    threads: int
    missing_indicators: bool
    scaling: ScalingName


class AlgorithmSteps:
    """The searches and fits of one algorithm. Every algorithm of a study has the same ones, in the same order."""

    def __init__(self, algorithm: Algorithm, study: Study, data: DataSteps, splits: SplitSteps) -> None:
        self._study = study
        self._inputs = TrainingInputs(
            algorithm=algorithm,
            features=data.features(algorithm),
            cohort=data.cohort,
            threads=study.budget.threads,
            missing_indicators=study.preprocessing.missing_indicators,
            scaling=study.preprocessing.scaling,
        )
        name = algorithm.name
        searches = {design: self._search(f"tuning/{name}/{design}", step) for design, step in splits.main.items()}
        self.fits = [
            FitStep(**self._inputs, name=f"fit/{name}/{design}", splits=step, tuning=searches[design], seed=seed)
            for design, step in splits.main.items()
            for seed in range(study.budget.seeds)
        ]
        if splits.forward:
            # One hyperparameter search serves all forward periods. It uses only the cases before the earliest period,
            # so it has seen no period's test cases.
            searches[FORWARD] = self._search(f"tuning/{name}/{FORWARD}", splits.forward[0])
        for step in splits.forward:
            self.fits += self._forward_fits(step, searches[FORWARD])
        for step in splits.latest:
            self.fits += self._forward_fits(step, searches[TEMPORAL])
        self.tunings = list(searches.values())
        self.split_fits = [
            FurtherSplitStep(
                **self._inputs, name=f"fit/{name}/random_splits", splits=step, tuning=searches[RANDOM], seed=0
            )
            for step in splits.further_random
        ]
        # The learning curve's subsamples use the hyperparameters that were tuned on the few cases before the earliest
        # forward period, if any. The curve then also reflects the cost of tuning on few cases.
        for_few_cases = searches[RANDOM] if algorithm.given_params else searches.get(FORWARD, searches[RANDOM])
        self.subsample_fits = [
            SubsampleStep(**self._inputs, name=f"fit/{name}/subsamples", splits=step, tuning=for_few_cases, seed=0)
            for step in splits.subsamples
        ]
        self.placebos = []
        for step in splits.placebos:
            asset = f"placebo/{name}"
            search = self._search(asset, step) if study.budget.tune_placebos else searches[TEMPORAL]
            self.placebos.append(PlaceboStep(**self._inputs, name=asset, splits=step, tuning=search, seed=0))

    def _search(self, asset: str, splits: SplitsStep) -> TuningStep:
        algorithm = self._inputs["algorithm"]
        if algorithm.given_params:
            return GivenParamsStep(
                name=asset,
                algorithm=algorithm,
                last_round=(),
                splits=splits,
                cohort=self._inputs["cohort"],
                metric=self._study.analysis.metric,
                params=algorithm.given_params[TEMPORAL if splits.design.id.kind in BY_TIME else RANDOM],
            )
        last_round: tuple[TrialStep, ...] = ()
        for numbers in rounds(self._study.budget.trials):
            last_round = tuple(
                TrialStep(
                    **self._inputs,
                    name=asset,
                    splits=splits,
                    metric=self._study.analysis.metric,
                    last_round=last_round,
                    number=number,
                )
                for number in numbers
            )
        return TuningStep(
            name=asset, algorithm=algorithm, last_round=last_round, splits=splits, cohort=self._inputs["cohort"]
        )

    def _forward_fits(self, splits: SplitsStep, search: TuningStep) -> list[FitStep]:
        return [
            ForwardFitStep(
                **self._inputs,
                name=f"fit/{self._inputs['algorithm'].name}/{FORWARD}",
                splits=splits,
                tuning=search,
                seed=seed,
                split_seed=self._study.designs.split_seed,
            )
            for seed in range(self._study.budget.seeds)
        ]


@dataclass
class ModelSteps:
    """The searches and fits of all the algorithms of a study. The lists are empty in a study that trains nothing."""

    tunings: list[AnyTuning] = field(default_factory=list)
    fits: list[AnyFit] = field(default_factory=list)
    """The fits that are repeated for each training seed: those of the designs with a hyperparameter search of their
    own, and those of the test periods that move forward in time."""
    split_fits: list[AnyFit] = field(default_factory=list)
    """The fits on the further random splits."""
    subsample_fits: list[AnyFit] = field(default_factory=list)
    placebos: list[AnyFit] = field(default_factory=list)

    @property
    def scored_fits(self) -> tuple[AnyFit, ...]:
        """The fits whose risks stand in predictions.parquet, which are all but the placebos."""
        return (*self.fits, *self.split_fits, *self.subsample_fits)

    def tested_fits(self, *, has_eras: bool) -> tuple[AnyFit, ...]:
        """Return each algorithm's fit with seed 0 under the temporal design or, without eras, the first site fold."""
        design = TEMPORAL if has_eras else DesignId.of(DesignKind.SITE, fold=1).name
        return tuple(fit for fit in self.fits if fit.splits.design.name == design and fit.seed == 0)

    def add(self, steps: AlgorithmSteps) -> None:
        self.tunings += steps.tunings
        self.fits += steps.fits
        self.split_fits += steps.split_fits
        self.subsample_fits += steps.subsample_fits
        self.placebos += steps.placebos

    def add_ensemble(self, ensemble: Algorithm, members: list[AlgorithmSteps]) -> None:
        """Add a step of the ensemble for each search and fit that its members have."""

        def asset_like(member_step: ModelStep) -> str:
            stage, _, *design = member_step.asset.split("/")
            return "/".join([stage, ensemble.name, *design])

        def averages(by_member: list[Sequence[FitStep]], step_class: type[EnsembleFitStep]) -> list[AnyFit]:
            matching = zip(*by_member, strict=True)
            return [step_class(name=asset_like(fits[0]), algorithm=ensemble, members=fits) for fits in matching]

        for searches in zip(*(member.tunings for member in members), strict=True):
            self.tunings.append(EnsembleTuningStep(name=asset_like(searches[0]), algorithm=ensemble, members=searches))
        self.fits += averages([member.fits for member in members], EnsembleFitStep)
        self.split_fits += averages([member.split_fits for member in members], EnsembleFitStep)
        self.subsample_fits += averages([member.subsample_fits for member in members], EnsembleFitStep)
        self.placebos += averages([member.placebos for member in members], EnsemblePlaceboStep)


def model_steps(algorithms: list[Algorithm], study: Study, data: DataSteps, splits: SplitSteps) -> ModelSteps:
    """Return the searches and fits of the algorithms, in their order. An ensemble averages its members' fits."""
    trained = {
        algorithm.name: AlgorithmSteps(algorithm, study, data, splits)
        for algorithm in algorithms
        if not algorithm.members
    }
    steps = ModelSteps()
    for algorithm in algorithms:
        if algorithm.members:
            steps.add_ensemble(algorithm, [trained[name] for name in algorithm.members])
        else:
            steps.add(trained[algorithm.name])
    return steps
