"""`recipe.json`: the way from raw files to a model's inputs, and all that is known of the model."""

import json
from pathlib import Path
from typing import Annotated

from pydantic import Field

from rankshift_assets.analysis.clinical.alerts import Aim
from rankshift_assets.analysis.metrics.bootstrap import Interval
from rankshift_assets.analysis.shift.backtest import Recalibration
from rankshift_assets.analysis.shift.batch_drift import TrainingProfile
from rankshift_assets.engine.results import Result, digest, omitted_if_none
from rankshift_assets.errors import InputError
from rankshift_assets.features.groups import PredictorGroup, predictor_groups
from rankshift_assets.learners.user_code import UserCode
from rankshift_assets.learners.user_data import DataFile
from rankshift_assets.migrations import FORMAT, upgrade
from rankshift_assets.sources.eras import Bound, Eras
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
"""How the names of signals begin that the export does not name."""
LEAKS = ("known_leak", "vouched_predictor")


class UserClass(Result):
    import_path: str
    modules: list[str]
    """The top-level ones in `code/`."""
    data: list[DataFile]
    """The names and checksums of the files that it reads. None is copied."""

    def code(self, folder: Path) -> UserCode:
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
    """A file that gives risks. Only an ensemble that cannot be one ONNX file has several, which are averaged."""

    algorithm: str
    path: str
    own_class: UserClass | None = None

    @property
    def is_pickle(self) -> bool:
        return self.path.endswith(PICKLE)


class Training(Result):
    """The cases that the model has learnt from."""

    is_tested: bool
    """Whether it is the very model that the study tested."""
    cases: int | None
    period: str | None
    until: Bound | None
    """No case after this year, month, day or number went into fitting, tuning or recalibrating it."""


class RecalibrationRecord(Result):
    line: Recalibration
    cases: int | None
    period: str | None


class TestedFigures(Result):
    """What the study's tested models scored."""

    trained_on: str
    tested_on: str
    cases: int
    positives: int
    figures: dict[str, Interval]


class Alert(Result):
    threshold: float
    aim: Aim
    target: float


class ModelCaution(Result):
    kind: str
    text: str


class Baseline(Result):
    """A made-up case with every predictor at its typical value. None is missing."""

    table: dict[str, float | str | None]
    hourly: list[list[float | None]] | None


class NumberTerm(Result):
    predictor: str
    log_unit: float
    centre: float
    spread: float
    coefficient: float
    if_missing: float


class CategoryTerm(Result):
    predictor: str
    coefficients: dict[str, float]
    """By category. That of a missing one is under the empty text."""
    otherwise: float


class Equation(Result):
    """A logistic regression in its predictors' names and units."""

    intercept: float
    numbers: list[NumberTerm]
    categories: list[CategoryTerm]


class Origin(Result):
    """When the model was exported, and from which results or earlier model."""

    date: str | None
    results: str | None
    release: str | None
    parent: str | None = None
    """The id of the model that this one recalibrates."""


class Recipe(Result):
    format: int = FORMAT
    stored_id: str | None = omitted_if_none()
    """The id that a migrated model had. Other files name the model by it, so a migration must not change it."""
    study: str
    algorithm: str
    members: list[str]
    """The algorithms that an ensemble averages."""
    synthetic: bool
    origin: Origin
    description: str

    source: Annotated[AnySource, Field(discriminator="kind")]
    """Its paths are bare names, and are never opened."""
    eras: Eras
    outcome_delay: float | None
    learnt: FittedSchema
    window_hours: int
    columns: list[str]
    """The predictors that the model reads, in order."""
    channels: list[str] | None
    """Those of the hourly tensor, if the model reads it."""

    files: list[ModelFile]
    sha256: dict[str, str] | None
    """By path, of the files, their code and the check cases. None for a model that was exported without checksums."""
    versions: dict[str, str]
    has_checks: bool
    recalibrations: list[RecalibrationRecord]
    """In the order in which they apply. They are inside the file of a portable model."""
    alert: Alert | None
    equation: Equation | None
    baseline: Baseline | None

    training: Training
    profiles: list[TrainingProfile]
    tested: TestedFigures | None
    advice: list[str]
    cautions: list[ModelCaution]
    """They are repeated with every set of risks."""

    @property
    def id(self) -> str:
        return self.stored_id or digest(self)

    @property
    def is_portable(self) -> bool:
        """Whether one ONNX file is the whole model."""
        return [each.path for each in self.files] == [ONNX]

    @property
    def inputs(self) -> list[str]:
        """The predictors that a user gives."""
        return [name for name in self.columns if not name.startswith(UNUSED)]

    @property
    def groups(self) -> list[PredictorGroup]:
        found = predictor_groups(self.columns, self.learnt.signals, self.channels or [])
        return [group for group in found if not group.name.startswith(UNUSED)]

    @property
    def standing_warnings(self) -> list[str]:
        """The warnings that no validation can lift."""
        synthetic = "The model was fitted on synthetic patients. Its risks say nothing about real ones."
        return [synthetic] * self.synthetic + [each.text for each in self.cautions if each.kind in LEAKS]

    @property
    def warnings(self) -> list[str]:
        texts = self.standing_warnings + [each.text for each in self.cautions if each.kind not in LEAKS]
        if any(each.is_pickle for each in self.files):
            texts.append("The model holds a pickle, and opening one runs code. Use it only if you trust its source.")
        return texts


def changed_since_export(path: Path) -> InputError:
    return InputError(
        f"{path} has changed since it was exported: it does not match its checksum. Copy the model again. To alter a"
        " model or its threshold, change the study and export it again."
    )


def read_recipe(folder: Path) -> Recipe:
    """Return a model's recipe, once it has been held to its checksum of itself."""
    try:
        stored = json.loads((folder / RECIPE).read_bytes())
        checksum = stored.pop("checksum", None)
        is_intact = checksum == digest(stored)
        # A damaged `format` must not pass for an older or a newer one, so this comes before the migration.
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
