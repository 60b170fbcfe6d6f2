"""What a result was made from, down to the checksums of the source's files."""

import graphlib
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from rankshift_assets.config.variants import SENSITIVITY
from rankshift_assets.engine.records import StepKey, StepRecord
from rankshift_assets.engine.results import Json, Result
from rankshift_assets.pipeline.steps.base import declaration_of
from rankshift_assets.report.cost import cost_in_words
from rankshift_assets.report.names import capital
from rankshift_assets.report.sentences import listed

HIDDEN_SETTINGS = (
    "study",
    "published",
    "published_study",
    "beside",
    "before",
    "checksums",
    "label",
    "keep_model",
    "name",
)
"""The names of the step settings that `rankshift lineage` does not print, since they are long, or since the step's
title, its result or the report already shows them."""
MOST_NAMED = 12
COUNTS = ("cases", "positives", "predictors", "files", "trials")
"""The facts of a step that count something, and so are read as "1,200 cases"."""
OF_ALGORITHMS = {"fit": "fits of", "tuning": "searches for the hyperparameters of"}
"""The stages whose assets are named `<stage>/<algorithm>/<design>`, with the words after their count of steps."""
TRIAL_INPUT = "last_round"
"""The prefix of the names under which a step of a hyperparameter search lists earlier trials among its inputs."""


@dataclass(frozen=True)
class TracedStep:
    """One of the steps that a result was computed from, with its stored record and the records of its inputs."""

    record: StepRecord
    facts: Json
    """Selected fields of the step's result, by name, such as a cohort's number of cases."""
    inputs: list[StepRecord]
    deleted_inputs: list[str]
    """The asset names of those inputs of the step whose stored records have been deleted."""

    def as_json(self) -> Json:
        record = self.record
        description: Json = {
            "title": title_of(record),
            "fingerprint": record.fingerprint,
            "code_version": record.code_version,
            "run_id": record.run_id,
            "made_at": record.made_at,
        }
        if settings := shown_settings(record):
            description["settings"] = settings
        description |= self.facts
        inputs = [title_of(upstream) for upstream in self.inputs]
        inputs += [f"{asset} (deleted)" for asset in self.deleted_inputs]
        inputs += [name for name in record.inputs if _is_of_a_variant(name)]
        if inputs:
            description["from"] = inputs
        return description


class StageSummary(Result):
    """One line on a stage of the pipeline, such as the cohort or all the fits."""

    step: str
    what: str


def _is_of_a_variant(input_name: str) -> bool:
    """Return whether an input is an asset of a sensitivity analysis, which has a lineage of its own."""
    return input_name.startswith(f"{SENSITIVITY}/")


def shown_settings(record: StepRecord) -> Json:
    return {name: value for name, value in record.settings.items() if name not in HIDDEN_SETTINGS}


def title_of(record: StepRecord) -> str:
    """Return a step's asset and part, such as "fit/lightgbm/temporal (seed 0)"."""
    if not record.part:
        return record.asset
    part = f"seed {record.part}" if record.part[0].isdigit() else record.part
    return f"{record.asset} ({part})"


def _facts(record: StepRecord) -> Json:
    """Return the fields of a step's result that its class names in `facts`, with the long ones shortened."""
    declaration = declaration_of(record.stage)
    wanted = declaration.facts if declaration else ()
    facts = {name: record.summary[name] for name in wanted if record.summary.get(name) is not None}
    if verdict := facts.get("verdict"):
        facts["verdict"] = {"result": verdict["result"], "method": verdict["method"]}
        facts["cost_of_the_random_split"] = cost_in_words(verdict["result"], verdict["method"])
    if "trials" in facts:
        facts["trials"] = len(facts["trials"])
    return facts


def _inputs_without_trials(record: StepRecord, known: dict[StepKey, StepRecord]) -> list[StepKey]:
    """Return the keys of a step's inputs, for display in a lineage.

    The inputs of a hyperparameter search are its many trials, so the data that the trials read are returned instead.
    """
    trials = [key for name, key in record.inputs.items() if name.startswith(TRIAL_INPUT)]
    reader = known.get(trials[0], record) if trials else record
    return [key for name, key in reader.inputs.items() if not (name.startswith(TRIAL_INPUT) or _is_of_a_variant(name))]


def _fact_in_words(name: str, value: str | float) -> str:
    """Return one fact of a step as a phrase, such as "1,200 cases" or "best validation score: 0.312"."""
    noun = name.replace("_", " ")
    if name in COUNTS:
        return f"1 {noun.removesuffix('s')}" if value == 1 else f"{value:,} {noun}"
    if name == "shape":
        return f"{value} (cases x hours x signals)"
    if name == "release":
        return f"labelled '{value}'"
    return f"{noun}: {value:.3f}" if isinstance(value, float) else f"{noun}: {value}"


def _facts_in_words(facts: Json) -> str:
    """Return the facts that are single values as one line, the counts first, such as "1,200 cases, 130 positives"."""
    values = facts | {"files": len(facts["files"])} if "files" in facts else facts
    names = [name for name, value in values.items() if not isinstance(value, dict | list)]
    names.sort(key=lambda name: name not in COUNTS)
    return capital(", ".join(_fact_in_words(name, values[name]) for name in names))


def _distinct(names: Iterable[str]) -> str:
    """List each name once, and only count those beyond the first `MOST_NAMED`."""
    distinct = list(dict.fromkeys(names))
    if len(distinct) > MOST_NAMED:
        distinct = [*distinct[:MOST_NAMED], f"{len(distinct) - MOST_NAMED} more"]
    return listed(distinct)


def _count_in_words(stage: str, steps: list[TracedStep]) -> str:
    """Describe a stage's steps, as in "4 fits of lightgbm and mlp, under the designs random and temporal"."""
    paths = [step.record.asset.split("/")[1:] or [step.record.part] for step in steps]
    if stage in OF_ALGORITHMS:
        designs = [path[1] for path in paths]
        noun = "designs" if len(set(designs)) > 1 else "design"
        algorithms = _distinct(path[0] for path in paths)
        return f"{len(steps)} {OF_ALGORITHMS[stage]} {algorithms}, under the {noun} {_distinct(designs)}"
    return f"One each for {_distinct('/'.join(path) for path in paths)}"


def _summarise_stage(stage: str, steps: list[TracedStep]) -> StageSummary:
    """Describe a stage by its main step, which is its only one or the one for which its other steps prepare."""
    main_steps = [step for step in steps if len(steps) == 1 or (step.record.asset == stage and not step.record.part)]
    if not main_steps:
        return StageSummary(step=stage, what=_count_in_words(stage, steps))
    declaration = declaration_of(stage)
    about = declaration.about if declaration else ""
    return StageSummary(step=title_of(main_steps[0].record), what=_facts_in_words(main_steps[0].facts) or about)


@dataclass(frozen=True)
class Ancestry:
    """Every step behind a result, the nearest first. A search counts as one step, without its single trials."""

    steps: list[TracedStep]

    @classmethod
    def of(cls, roots: Sequence[StepRecord], records: Sequence[StepRecord]) -> "Ancestry":
        """Follow the inputs of `roots` through `records`, which are the manifests of a lineage or of a store."""
        known = {record.key: record for record in records}
        traced: dict[StepKey, TracedStep] = {}
        queue = list(roots)
        for record in queue:
            if record.key in traced:
                continue
            keys = _inputs_without_trials(record, known)
            inputs = [known[key] for key in keys if key in known]
            deleted = [key[0] for key in keys if key not in known]
            traced[record.key] = TracedStep(record, _facts(record), inputs, deleted)
            queue += inputs
        return cls(list(traced.values()))

    def as_json(self) -> Json:
        """Return every step in full, and the versions of the libraries that any of them was made with."""
        versions: dict[str, set[str]] = {}
        for step in self.steps:
            for name, version in step.record.versions.items():
                versions.setdefault(name, set()).add(version)
        return {
            "steps": [step.as_json() for step in self.steps],
            "versions": {name: " and ".join(sorted(used)) for name, used in versions.items()},
        }

    def by_stage(self) -> list[StageSummary]:
        """Return one line for each stage, from the result back to the source."""
        stages: dict[str, list[TracedStep]] = {}
        for step in self.steps:
            stages.setdefault(step.record.stage, []).append(step)
        upstream = {
            stage: sorted({record.stage for step in steps for record in step.inputs} - {stage})
            for stage, steps in stages.items()
        }
        in_order = list(graphlib.TopologicalSorter(upstream).static_order())
        return [_summarise_stage(stage, stages[stage]) for stage in reversed(in_order)]
