"""`recipe.json`: all that an exported model needs, besides its pickle, to get from raw files to risks."""

from pathlib import Path
from typing import Annotated

from pydantic import Field

from rankshift_assets.analysis.shift.backtest import Recalibration
from rankshift_assets.analysis.shift.drift import TrainingProfile
from rankshift_assets.engine.results import Result
from rankshift_assets.learners.user_code import UserCode
from rankshift_assets.learners.user_data import DataFile
from rankshift_assets.migrations import FORMAT
from rankshift_assets.sources.eras import Eras
from rankshift_assets.sources.interface import FittedSchema
from rankshift_assets.sources.kinds import AnySource

RECIPE, PICKLE, CARD, CODE = "recipe.json", "model.joblib", "MODEL_CARD.md", "code"
MEMBERS = "members"
"""An ensemble's folder has no pickle of its own. In this one, each member has a folder with its pickle and code."""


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
            import_path=self.import_path, folder=root, files=files, roots=roots, packages={}, digest="", data=self.data
        )


class Member(Result):
    algorithm: str
    own_class: UserClass | None


class Recipe(Result):
    format: int = FORMAT
    study: str
    algorithm: str
    synthetic: bool
    source: Annotated[AnySource, Field(discriminator="kind")]
    """Its paths are bare names, and are never opened."""
    eras: Eras
    learnt: FittedSchema
    window_hours: int
    columns: list[str]
    """The predictors that the model reads, in order."""
    channels: list[str] | None
    """Those of the hourly tensor, if the model reads it."""
    profiles: list[TrainingProfile]
    recalibration: Recalibration | None
    own_class: UserClass | None
    versions: dict[str, str]
    members: list[Member]
    cautions: list[str]
    """What the study found wrong with the algorithm. They are repeated with every set of risks."""

    @property
    def warnings(self) -> list[str]:
        synthetic = "The model was fitted on synthetic patients. Its risks say nothing about real ones."
        return [synthetic, *self.cautions] if self.synthetic else self.cautions
