"""Converts fitted models to the files of an export, and checks that each file gives its model's risks."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from rankshift_assets.analysis.shift.recalibration import Recalibration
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
    """Return the files that the export will have: one ONNX file, or a file for each member if any is a user's class."""
    algorithms = [member.fitted.algorithm for member in members]
    if not any(member.user_code for member in algorithms):
        return [ModelFile(algorithm=algorithm, path=ONNX)]
    files = []
    for member in algorithms:
        folder = f"{MEMBERS}/{member.name}/" if len(members) > 1 else ""
        code = member.user_code
        if code:
            data = [file.model_copy(update={"stamp": None}) for file in code.data if file.needed_to_predict]
            record = UserClass(import_path=code.import_path, modules=list(code.roots), data=data)
            files.append(ModelFile(algorithm=member.name, path=folder + PICKLE, own_class=record))
        else:
            files.append(ModelFile(algorithm=member.name, path=folder + ONNX))
    return files


def _copy_code(code: UserCode, target: Path) -> None:
    """Write a user's modules into `target`, with the text that they had when the study ran."""
    for name, root in code.roots.items():
        for path, text in code.files.items():
            if Path(path) == Path(root, f"{name}.py") or Path(path).is_relative_to(Path(root, name)):
                copy = target / Path(path).relative_to(root)
                copy.parent.mkdir(parents=True, exist_ok=True)
                copy.write_text(text, encoding="utf-8")


def _risks(members: Sequence[FittedModel], line: Recalibration | None, cases: ModelInputs) -> np.ndarray:
    risks = AveragedModel(tuple(members)).risks(Predictors(cases.table(), cases.hourly))
    return line(risks) if line else risks


def require_the_same(risks: np.ndarray, expected: np.ndarray, problem: str) -> None:
    """Stop the export if the two arrays of risks differ. `problem` says in the message what differs from what."""
    error = np.abs(risks - expected).max()
    if np.isnan(error) or error > TOLERANCE:
        raise RunFailed(f"Nothing was exported. {problem} by up to {error:.2g}, past the limit of {TOLERANCE:g}.")


@dataclass(frozen=True)
class ConvertedModel:
    """A model that has been converted and checked in memory, and is ready to be written as an export."""

    recipe: Recipe
    members: Sequence[FittedModel]
    onnx: dict[str, bytes]
    """The content of each ONNX file, by its path in the export."""
    check_cases: ModelInputs
    check_risks: np.ndarray

    @classmethod
    def of(cls, recipe: Recipe, members: Sequence[FittedModel], real: ModelInputs) -> "ConvertedModel":
        """Convert fitted models to ONNX in memory, and raise an error unless the ONNX gives the same risks as they do.

        `members` holds one model, or the models of an ensemble. A user's own class is not converted. The risks are
        compared on made-up cases and on the `real` cases, which the result does not keep.
        """
        line = recipe.recalibrations[0].line if recipe.recalibrations else None
        hourly_shape = (recipe.window_hours, len(recipe.channels)) if recipe.channels else ()
        made_up = made_up_cases(recipe)
        converted = {}
        for index, file in enumerate(recipe.files):
            if file.is_pickle:
                continue
            file_members = members if recipe.is_portable else [members[index]]
            file_line = line if recipe.is_portable else None
            content = to_onnx(file_members, recipe.columns, hourly_shape, file_line, synthetic=recipe.synthetic)
            converted[file.path] = content
            onnx_model = OnnxModel(content, recipe.inputs)
            for cases in (made_up, made_up[:1], real):
                expected = _risks(file_members, file_line, cases)
                require_the_same(onnx_model.risks(cases), expected, f"{ONNX} differs from the fitted model")
        risks = _risks(members, line, made_up)
        require_the_same(_risks(members, line, made_up[:1]), risks[:1], "A case's risk alone and in a batch differ")
        return cls(recipe, members, converted, made_up, risks)

    def write(self, folder: Path) -> None:
        for index, file in enumerate(self.recipe.files):
            path = folder / file.path
            path.parent.mkdir(parents=True, exist_ok=True)
            fitted = self.members[index].fitted
            if file.is_pickle and fitted.algorithm.user_code:
                with fitted.algorithm.running():
                    write_pickle({"preprocessor": self.members[index].preprocessor, "learner": fitted.learner}, path)
                _copy_code(fitted.algorithm.user_code, path.parent / CODE)
            else:
                path.write_bytes(self.onnx[file.path])
        write_checks(folder, self.recipe, self.check_cases, self.check_risks)
