"""`recipe.json`: the rules that turn raw files into an exported model's inputs, and all facts about that model."""

import json
from pathlib import Path
from typing import Annotated

import numpy as np
from pydantic import Field

from rankshift_assets.analysis.metrics.bootstrap import Interval
from rankshift_assets.analysis.shift.batch_drift import TrainingProfile
from rankshift_assets.analysis.shift.recalibration import Recalibration
from rankshift_assets.engine.results import Result, digest, omitted_if_none
from rankshift_assets.errors import InputError
from rankshift_assets.features.groups import PredictorGroup, predictor_groups
from rankshift_assets.learners.user_code import UserCode
from rankshift_assets.learners.user_data import DataFile
from rankshift_assets.metrics import Aim
from rankshift_assets.migrations import FORMAT, upgrade
from rankshift_assets.sources.eras import Bound, Eras
from rankshift_assets.sources.input_rules import InputRules
from rankshift_assets.sources.interface import FittedSchema
from rankshift_assets.sources.kinds import AnySource

RECIPE = "recipe.json"
CARD = "MODEL_CARD.md"
CHECKS = "check_cases.json"
ONNX = "model.onnx"
PICKLE = "model.joblib"
CODE = "code"
MEMBERS = "members"
UNUSED = "(unused "
"""The prefix of the aliases that replace, in an export, the names of signals that the model does not use."""
TYPICAL_STATISTICS = ("mean", "first", "last", "min", "max")
"""The summary statistics of a repeated measurement, in the order in which one is sought to represent it.

Heart rate is thus represented by `heart_rate_mean` if the model has that predictor, and else by `heart_rate_first`.
"""
FITTED_ON_SYNTHETIC = "The model was fitted on synthetic patients. Its risks say nothing about real ones."
LEAKS = ("known_leak", "vouched_predictor")
"""The kinds of warning which say that a predictor may leak the outcome.

An exported model shows these warnings however well it validates, since validation data can have the same leak.
"""
NO_PROBABILITIES = (
    "The model was trained with class weights and has not been recalibrated, so its risks are too high and are no"
    " probabilities. Use them only to rank cases, or correct them with `rankshift recalibrate`."
)
MAY_ONLY_LOOK_TOO_HIGH = (
    "First check that outcomes are still fully recorded. If they are not, or if alerts prevent them, even a sound"
    " model's risks look too high."
)


class UserClass(Result):
    """The record of a user's own class in an export."""

    import_path: str
    modules: list[str]
    """The names of the user's top-level modules, which are copied into the export's `code/` folder."""
    data: list[DataFile]
    """The paths and checksums of the data files that the class reads. The files themselves are not exported."""

    def code(self, folder: Path) -> UserCode:
        """Return the class's code, read from the export. `folder` is the folder that holds the class's pickle."""
        root = folder.absolute() / CODE
        files = {str(path): path.read_text(encoding="utf-8") for path in root.rglob("*.py")}
        roots = dict.fromkeys(self.modules, str(root))
        return UserCode(
            import_path=self.import_path,
            folder=root,
            files=files,
            roots=roots,
            packages={},
            digest="",
            data=[file for file in self.data if file.needed_to_predict],
            is_exported=True,
        )


class ModelFile(Result):
    """An ONNX file or a pickle in an export. An ensemble with a user's class has one file for each member."""

    algorithm: str
    path: str
    own_class: UserClass | None = None

    @property
    def is_pickle(self) -> bool:
        return self.path.endswith(PICKLE)


class Training(Result):
    """A description of the cases that an exported model was trained on."""

    is_tested: bool
    """True if the exported model is one that the study tested, and False if it was refitted or recalibrated."""
    cases: int | None
    period: str | None
    until: Bound | None
    """The latest time of any case that was used to fit, tune or recalibrate the model, or None if that is unknown.

    It is a number such as a year, a month such as "2020-12", or a day such as "2020-12-31".
    """
    class_weights: Annotated[bool, Field(exclude_if=lambda class_weights: not class_weights)] = False
    """Whether the model was trained with class weights, so that its risks are too high unless it is recalibrated."""


class AlertLoad(Result):
    """A model's alerts at one threshold, on the cases of a recalibration. A rate is None where it is masked."""

    threshold: float
    alerts_per_1000: float | None
    sensitivity: float | None


class RecalibrationRecord(Result):
    line: Recalibration
    cases: int | None
    period: str | None
    source_kind: str | None = omitted_if_none()
    """The kind of data, such as "tables", on which the model was recalibrated.

    It is None unless the user gave `trained_on`, which names the results of the study that trained the model.
    """
    until: Bound | None = omitted_if_none()
    """The last month, day or numeric time of the cases on which the model was recalibrated.

    It is None unless `source_kind` is "tables" and the cases had times.
    """
    patients_file: str | None = omitted_if_none()
    """The name of the file that records which patients the model was recalibrated on, or None if there is no such file.

    The name is random. The file lies with the results of the study that trained the model, and is never exported.
    """
    lacking: list[str] | None = omitted_if_none()
    """The model's inputs that the cases lacked, if they lacked any."""
    lowered_risks: bool | None = omitted_if_none()
    """True if the earlier risks were materially too high on these cases, on average."""
    alerts_before: AlertLoad | None = omitted_if_none()
    """The alerts that the model raised on the cases before it was recalibrated, or None if it had no threshold."""
    alerts_after: AlertLoad | None = omitted_if_none()
    """The alerts that the recalibrated model raises on the same cases, or None if it has no threshold."""


class InputFacts(Result):
    """The importance and the usual values of each of a model's inputs, as measured on the training cases.

    Another hospital's data are checked against these figures, to find inputs that are absent or in another unit.
    """

    importance: dict[str, float]
    """Each input's share of the model's permutation importance."""
    quartiles: dict[str, tuple[float, float, float]]
    """The quartiles in training of each numeric input, after rare values were pooled for privacy."""
    presence: dict[str, float]
    """For each input that only marks whether a code is present, the share of training cases that had the code."""


class TestedFigures(Result):
    """The test scores that the exported model's algorithm got in its study, with the size of the test set.

    `figures` holds an estimate and its interval for each metric. `trained_on` and `tested_on` say in words which cases
    the scored fits were trained and tested on.
    """

    trained_on: str
    tested_on: str
    cases: int
    positives: int
    figures: dict[str, Interval]
    is_of_mean_risk: Annotated[bool, Field(exclude_if=lambda is_of_mean_risk: not is_of_mean_risk)] = False
    """Whether the scores are those of several seeds' mean risk, which tends to score better than one model does."""
    not_recommended: str | None = omitted_if_none()
    """If the study recommended another algorithm, sentences that name it and say how this one compared."""


class Alert(Result):
    """The risk `threshold` at which the model raises an alert, and how the threshold was chosen.

    `aim` names the quantity that the user fixed, such as the sensitivity, and `target` is the value that was asked for.
    """

    threshold: float
    aim: Aim
    target: float


class ModelCaution(Result):
    kind: str
    text: str


class Baseline(Result):
    """A made-up case with every predictor at its typical value, for explaining risks. None means a missing value."""

    table: dict[str, float | str | None]
    hourly: list[list[float | None]] | None


class RiskLimits(Result):
    """The lowest and the highest risk that a model's explanations tell apart, before any recalibration."""

    low: float
    high: float


class NumberTerm(Result):
    """A numeric predictor's scaling and coefficients in a logistic regression."""

    predictor: str
    log_unit: float
    centre: float
    spread: float
    coefficient: float
    if_missing: float


class CategoryTerm(Result):
    predictor: str
    coefficients: dict[str, float]
    """Each category's coefficient. The coefficient for a missing value is under the empty string."""
    otherwise: float
    """The coefficient for any category that `coefficients` does not name."""


class Equation(Result):
    """The intercept and the terms of a logistic regression, from which a risk can be worked out by hand."""

    intercept: float
    numbers: list[NumberTerm]
    categories: list[CategoryTerm]
    is_linear: Annotated[bool, Field(exclude_if=lambda is_linear: not is_linear)] = False
    """Whether each standardised numeric predictor is multiplied by its coefficient directly.

    If False, the predictor's extreme values are first compressed towards the centre.
    """


class Origin(Result):
    """When the model was exported, and from which results or earlier model."""

    date: str | None
    results: str | None
    release: str | None
    parent: str | None = None
    """The id of the earlier model, if this model was made by recalibrating one."""


class Recipe(Result):
    format: int = FORMAT
    stored_id: str | None = omitted_if_none()
    """The id that an earlier rankshift gave the model, if the recipe was converted from an older file format.

    An id is otherwise a hash of the recipe, which the conversion would change although other files refer to it.
    """
    study: str
    algorithm: str
    members: list[str]
    """The algorithms that an ensemble averages."""
    synthetic: bool
    origin: Origin
    description: str
    outcome: str | None = omitted_if_none()
    """What the model predicts, if its study named that in words under `title`."""

    source: Annotated[AnySource, Field(discriminator="kind")]
    """The study's `source`, which says how to read new cases. Its paths hold only file names, and are never opened."""
    eras: Eras
    outcome_delay: float | None
    learnt: FittedSchema
    window_hours: int
    columns: list[str]
    """The predictors that the model reads, in order."""
    channels: list[str] | None
    """The signals of the hourly tensor, in order, or None if the model reads no hourly measurements."""

    files: list[ModelFile]
    sha256: dict[str, str] | None
    """The checksums of the model's files, code and check cases, by path, or None if the export has no checksums."""
    versions: dict[str, str]
    has_checks: bool
    recalibrations: list[RecalibrationRecord]
    """The recalibrations, in the order in which they apply. A model that is one ONNX file already contains them."""
    alert: Alert | None
    equation: Equation | None
    baseline: Baseline | None
    risk_limits: RiskLimits | None = omitted_if_none()
    """The limits to which explanations keep a risk, if the model gives risks of exactly 0 or 1. Otherwise None."""

    training: Training
    profiles: list[TrainingProfile]
    input_facts: InputFacts | None = omitted_if_none()
    """Each input's importance and usual values in training, against which another hospital's data are checked.

    It is None for a model that was trained on the user's own tables, and not on MIMIC-IV or MEDS.
    """
    tested: TestedFigures | None
    advice: list[str]
    cautions: list[ModelCaution]
    """The study's warnings about the model, which are shown whenever the model scores cases."""

    @property
    def id(self) -> str:
        return self.stored_id or digest(self)

    @property
    def is_portable(self) -> bool:
        """Whether the whole model is one ONNX file, which runs without rankshift."""
        return [file.path for file in self.files] == [ONNX]

    @property
    def inputs(self) -> list[str]:
        """The names of the predictors that the model needs values for.

        These are `columns` without the placeholders that stand for measurements which cannot change a risk.
        """
        return [name for name in self.columns if not name.startswith(UNUSED)]

    @property
    def groups(self) -> list[PredictorGroup]:
        groups = predictor_groups(self.columns, self.learnt.signals, self.channels or [])
        return [group for group in groups if not group.name.startswith(UNUSED)]

    @property
    def input_rules(self) -> InputRules | None:
        """The units and limits that apply when another hospital gives the model's inputs as plain tables.

        It is None for a model that was trained on the user's own tables, and not on MIMIC-IV or MEDS.
        """
        return self.source.input_rules(self.learnt)

    @property
    def profiles_by_input(self) -> dict[str, TrainingProfile]:
        """A summary of each model input's values in training, by the input's name.

        A repeated measurement, such as heart rate, is represented by its mean if that is a predictor, and otherwise by
        its first, last, lowest or highest value.
        """
        profiles = {profile.predictor: profile for profile in self.profiles}
        by_input = {}
        for group in self.groups:
            columns = [group.name, *(f"{group.name}_{statistic}" for statistic in TYPICAL_STATISTICS)]
            profiled = [column for column in columns if column in profiles]
            if profiled:
                by_input[group.name] = profiles[profiled[0]]
        return by_input

    @property
    def standing_warnings(self) -> list[str]:
        """The warnings that hold however well the model validates: synthetic training data, and leaked predictors."""
        texts = []
        if self.synthetic:
            texts.append(FITTED_ON_SYNTHETIC)
        lacking = self.recalibrations[-1].lacking if self.recalibrations else None
        if lacking:
            texts.append(
                f"The model was recalibrated on cases that lacked {len(lacking):,} of its inputs, which its card names."
                " Its risks may be off where other inputs are given."
            )
        return texts + [caution.text for caution in self.cautions if caution.kind in LEAKS]

    @property
    def explained_risks(self) -> tuple[float, float] | None:
        """The `risk_limits` after every recalibration, and so on the scale of the risks that the model gives."""
        if self.risk_limits is None:
            return None
        limits = np.array([self.risk_limits.low, self.risk_limits.high])
        for recalibration in self.recalibrations:
            limits = recalibration.line(limits)
        return float(limits[0]), float(limits[1])

    @property
    def gives_probabilities(self) -> bool:
        """False for a model that was trained with class weights and never recalibrated."""
        return not self.training.class_weights or bool(self.recalibrations)

    @property
    def warnings(self) -> list[str]:
        texts = self.standing_warnings
        if not self.gives_probabilities:
            texts.append(NO_PROBABILITIES)
        texts += [caution.text for caution in self.cautions if caution.kind not in LEAKS]
        if any(file.is_pickle for file in self.files):
            texts.append("The model holds a pickle, and opening one runs code. Use it only if you trust its source.")
        return texts


def changed_since_export(path: Path) -> InputError:
    return InputError(
        f"{path} has changed since it was exported: it does not match its checksum. Copy the model again. To alter a"
        " model or its threshold, change the study and export it again."
    )


def read_recipe(folder: Path) -> Recipe:
    """Return the recipe of the model in `folder`, in today's format. A damaged or edited recipe is refused."""
    try:
        stored = json.loads((folder / RECIPE).read_bytes())
        checksum = stored.pop("checksum", None)
        is_intact = checksum == digest(stored)
        # The checksum is verified before the migration, so that a damaged format number is reported as damage.
        if checksum is not None and not is_intact:
            raise changed_since_export(folder / RECIPE)
        recipe = Recipe.model_validate(upgrade("recipe", stored, folder))
    except InputError:
        raise
    except (OSError, ValueError, KeyError, TypeError, AttributeError):
        raise InputError(f"{folder} holds no whole model. Give a folder that `rankshift export` wrote.") from None
    if recipe.sha256 is not None and not is_intact:
        raise changed_since_export(folder / RECIPE)
    return recipe
