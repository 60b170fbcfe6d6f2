"""Fitted models as an export's files, each checked against the model that it was made from."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from rankshift_assets.analysis.shift.backtest import Recalibration
from rankshift_assets.deployed.check_cases import TOLERANCE, made_up_cases, write_checks
from rankshift_assets.deployed.disclosure import write_pickle
from rankshift_assets.deployed.inputs import ModelInputs
from rankshift_assets.deployed.onnx_file import to_onnx
from rankshift_assets.deployed.recipe import CODE, MEMBERS, ONNX, PICKLE, ModelFile, Recipe, UserClass
from rankshift_assets.deployed.runtime import OnnxModel
from rankshift_assets.errors import RunFailed
from rankshift_assets.learners.user_code import UserCode
from rankshift_assets.training.fitting import Predictors
from rankshift_assets.training.refitting import AveragedModel, FittedModel


def files_of(algorithm: str, members: Sequence[FittedModel]) -> list[ModelFile]:
    """Return one ONNX file for all or, if any member is a user's own class, a file for each."""
    if not any(each.fitted.algorithm.user_code for each in members):
        return [ModelFile(algorithm=algorithm, path=ONNX)]
    files = []
    for each in (member.fitted.algorithm for member in members):
        folder = f"{MEMBERS}/{each.name}/" if len(members) > 1 else ""
        if own := each.user_code:
            data = [file.model_copy(update={"stamp": None}) for file in own.data if file.needed_to_predict]
            record = UserClass(import_path=own.import_path, modules=list(own.roots), data=data)
            files.append(ModelFile(algorithm=each.name, path=folder + PICKLE, own_class=record))
        else:
            files.append(ModelFile(algorithm=each.name, path=folder + ONNX))
    return files


def _copy_code(own: UserCode, target: Path) -> None:
    """Copy a user's modules as the study's fits used them."""
    for name, root in own.roots.items():
        for path, text in own.files.items():
            if Path(path) == Path(root, f"{name}.py") or Path(path).is_relative_to(Path(root, name)):
                (copy := target / Path(path).relative_to(root)).parent.mkdir(parents=True, exist_ok=True)
                copy.write_text(text, encoding="utf-8")


def _risks(members: Sequence[FittedModel], line: Recalibration | None, cases: ModelInputs) -> np.ndarray:
    risks = AveragedModel(tuple(members)).risks(Predictors(cases.table(), cases.hourly))
    return line(risks) if line else risks


def require_the_same(risks: np.ndarray, expected: np.ndarray, what: str) -> None:
    if not (error := np.abs(risks - expected).max()) <= TOLERANCE:
        raise RunFailed(f"Nothing was exported. {what} by up to {error:.2g}, past the limit of {TOLERANCE:g}.")


@dataclass(frozen=True)
class ConvertedModel:
    """All of an export's model files, still in memory."""

    recipe: Recipe
    members: Sequence[FittedModel]
    onnx: dict[str, bytes]
    """By path."""
    check_cases: ModelInputs
    check_risks: np.ndarray

    @classmethod
    def of(cls, recipe: Recipe, members: Sequence[FittedModel], real: ModelInputs) -> "ConvertedModel":
        """Convert the members, and check each file on made-up cases and on `real` ones, which are not kept."""
        line = recipe.recalibrations[0].line if recipe.recalibrations else None
        hourly_shape = (recipe.window_hours, len(recipe.channels)) if recipe.channels else ()
        made_up = made_up_cases(recipe)
        converted = {}
        for at, file in enumerate(recipe.files):
            if file.is_pickle:
                continue
            inside = (members, line) if recipe.is_portable else ([members[at]], None)
            content = to_onnx(inside[0], recipe.columns, hourly_shape, inside[1], synthetic=recipe.synthetic)
            converted[file.path] = content
            runs = OnnxModel(content, recipe.inputs)
            for cases in (made_up, made_up[:1], real):
                require_the_same(runs.risks(cases), _risks(*inside, cases), f"{ONNX} differs from the fitted model")
        risks = _risks(members, line, made_up)
        require_the_same(_risks(members, line, made_up[:1]), risks[:1], "A case's risk alone and in a batch differ")
        return cls(recipe, members, converted, made_up, risks)

    def write(self, folder: Path) -> None:
        for at, file in enumerate(self.recipe.files):
            (path := folder / file.path).parent.mkdir(parents=True, exist_ok=True)
            fitted = self.members[at].fitted
            if file.is_pickle and fitted.algorithm.user_code:
                with fitted.algorithm.running():
                    write_pickle({"preprocessor": self.members[at].preprocessor, "learner": fitted.learner}, path)
                _copy_code(fitted.algorithm.user_code, path.parent / CODE)
            else:
                path.write_bytes(self.onnx[file.path])
        write_checks(folder, self.recipe, self.check_cases, self.check_risks)
