"""All the steps of one study on one release, by asset, each after those it needs."""

import functools
from pathlib import Path

from pydantic import BaseModel

from rankshift_assets.checks import ERAS
from rankshift_assets.designs import design_names, splits_step
from rankshift_assets.evaluation.steps import description_step, evaluation_steps
from rankshift_assets.features.steps import feature_steps
from rankshift_assets.learners.catalogue import BUILT_IN, Contender, contenders
from rankshift_assets.report.steps import comparison_step, report_step
from rankshift_assets.sources.kinds import source_steps
from rankshift_assets.sources.release import Release
from rankshift_assets.steps import Json, Step, digest
from rankshift_assets.study import Study
from rankshift_assets.training.steps import Training, predictions_step

MODEL_STAGES = ("tuning", "fit", "placebo")
UNTIL = {
    "cohort": ("cohort",),
    "features": ("summary_features", "hourly_features", "reference_scores"),
}


class Pin(BaseModel):
    """All that a run's steps depend on, fixed when it starts. The default release serves to show the graph's shape."""

    study: Study
    release: Release = Release(label="not read yet")
    device: str = "cpu"
    earlier_results: Json | None = None


def stage(asset: str) -> str:
    return asset.partition("/")[0]


def ancestry(roots: list[Step]) -> list[Step]:
    """`roots` and all that they are made from, each once, inputs first."""
    ordered: dict[Step, None] = {}
    waiting = roots[::-1]
    while waiting:
        if unseen := [step for step in waiting[-1].inputs.values() if step not in ordered]:
            waiting += unseen[::-1]
        else:
            ordered[waiting.pop()] = None
    return list(ordered)


class Graph:
    def __init__(self, pin: Pin) -> None:
        self.pin, self.study = pin, pin.study
        study = pin.study
        self.source = source = source_steps(study, pin.release)
        self.summary, self.hourly = feature_steps(source)
        self.contenders = contenders(study, hourly=self.hourly is not None, device=pin.device)
        self.splits = {name: splits_step(source.cohort, name, study.designs) for name in design_names(study.designs)}
        placebo_splits = [
            splits_step(source.cohort, f"placebo_{number}", study.designs)
            for number in range(1, study.budget.placebos + 1)
        ]
        self.fits: list[Step] = []
        self.placebos: list[Step] = []
        for contender in self.contenders:
            self._add_models(contender, placebo_splits)
        self.predictions = predictions_step(self.fits, list(self.splits.values()))
        self.evaluation = evaluation_steps(
            self.predictions,
            study.analysis,
            self.placebos,
            cohort=source.cohort,
            reference_scores=source.reference_scores,
            subgroups=source.subgroups,
        )
        data = [source.cohort, source.static_predictors, source.subgroups, source.measurements, self.summary]
        others = [source.release, description_step([step for step in data if step]), self.predictions]
        self.report = report_step(self.evaluation, others, self._about(), source.published)
        self.comparison = comparison_step(self.report, pin.earlier_results)
        self.assets: dict[str, list[Step]] = {}
        for step in ancestry([self.comparison]):
            self.assets.setdefault(step.asset, []).append(step)

    def _add_models(self, contender: Contender, placebo_splits: list[Step]) -> None:
        budget, metric = self.study.budget, self.study.analysis.metric
        features = self.hourly if contender.learner.hourly and self.hourly else self.summary

        def on(splits: Step) -> Training:
            return Training(
                contender, {"features": features, "splits": splits, "cohort": self.source.cohort}, budget.threads
            )

        tuned = {}
        for design, splits in self.splits.items():
            name = f"{contender.name}/{design}"
            tuned[design] = on(splits).tuning(f"tuning/{name}", metric, budget.trials)[-1]
            self.fits += [on(splits).fit(f"fit/{name}", tuned[design], seed) for seed in range(budget.seeds)]
        asset = f"placebo/{contender.name}"
        for training in map(on, placebo_splits):
            chosen = training.tuning(asset, metric, budget.trials)[-1] if budget.tune_placebos else tuned["temporal"]
            self.placebos.append(training.fit(asset, chosen, 0, placebo=True))

    def _about(self) -> Json:
        study = self.study
        sequence_models = [name for name, learner in BUILT_IN.items() if learner.hourly]
        settings = study.model_dump(exclude={"name", "schedule", "compute", "folder"})
        # Where the files lie is no setting: a new release often comes in a new folder.
        settings["source"] = study.source.model_dump(exclude={"path": True, "cases": True, "measurements": {"path"}})
        return {
            "name": study.name,
            "kind": study.source.kind,
            "description": self.source.description,
            "caveats": self.source.caveats if self.hourly else [],
            "eras": {era: study.eras.label(era) for era in ERAS},
            "budget": study.budget.model_dump(),
            "designs": study.designs.model_dump(),
            "left_out": [] if self.hourly or study.algorithms else sequence_models,
            "settings": digest(settings),
        }

    def until(self, goal: str | None) -> dict[str, list[Step]]:
        """The assets that `--until goal` asks for."""
        if goal is None:
            return self.assets
        wanted = ancestry([step for asset in UNTIL[goal] for step in self.assets.get(asset, ())])
        return {step.asset: [step] for step in wanted}

    def contender(self, asset: str) -> Contender | None:
        name = asset.split("/")[1] if stage(asset) in MODEL_STAGES else None
        return next((contender for contender in self.contenders if contender.name == name), None)


@functools.lru_cache(maxsize=4)
def pinned_graph(pin: Path) -> Graph:
    return Graph(Pin.model_validate_json(pin.read_bytes()))
