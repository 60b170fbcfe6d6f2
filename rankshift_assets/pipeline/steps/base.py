"""The base classes of a study's steps."""

from collections.abc import Sequence
from pathlib import Path
from typing import ClassVar

from rankshift_assets.engine.step import R, Step
from rankshift_assets.engine.store import Store
from rankshift_assets.engine.versioned import source_digest
from rankshift_assets.schemas import TableSchema

# Both digests are taken on import, so that they describe the code that this process has loaded.
ANALYSIS_CODE = source_digest(without=("report", "orchestration", "cli"))
"""A checksum of all the code that an analysis can reach. The import linter keeps analyses away from the rest."""
REPORT_CODE = source_digest(without=("orchestration", "cli"))
"""A checksum of all the code that the report can reach."""


class StudyStep(Step[R]):
    """A step of a study. Its class attributes tell the graph, lineage and publishing what it makes."""

    libraries: ClassVar[tuple[str, ...]] = ("numpy", "pandas")

    key: ClassVar[str]
    """The key of its asset. Where the key also names an algorithm or a model, this is the key's first word."""
    about: ClassVar[str] = ""
    """One sentence on what the step makes."""
    table: ClassVar[str | None] = None
    """The name, without `.parquet`, of the file that holds the step's main table."""
    schema: ClassVar[TableSchema] = TableSchema(())
    """The columns that this table has in every study."""
    published: ClassVar[tuple[str, ...]] = ()
    """The files and folders that are copied from the store to the study's published results."""
    facts: ClassVar[tuple[str, ...]] = ()
    """The fields of the step's result that its lineage shows."""

    @property
    def asset(self) -> str:
        return self.key

    @property
    def stage(self) -> str:
        """The first word of the asset's key, such as `fit` for `fit/lightgbm/temporal`."""
        return self.asset.partition("/")[0]

    @property
    def partition(self) -> str | None:
        """The step's seed as text, if its asset is partitioned by seed."""
        return None


class AnalysisStep(StudyStep[R]):
    """A step cheap enough to be made again after any change to rankshift's code. It has no version by hand."""

    version: ClassVar[int | str] = ANALYSIS_CODE
    libraries: ClassVar[tuple[str, ...]] = ("numpy", "pandas", "scipy")


def table_files(store: Store, steps: Sequence[StudyStep]) -> list[Path]:
    """Return the stored Parquet file of each of the steps that has a main table."""
    return [store.get(step).path / f"{step.table}.parquet" for step in steps if step.table]


def declaration_of(stage: str) -> type[StudyStep] | None:
    """Return the class that describes the steps of a stage, such as `cohort`, whether or not a study has it."""
    classes: list[type[StudyStep]] = [StudyStep]
    for step_class in classes:
        if getattr(step_class, "key", None) == stage and step_class.about:
            return step_class
        classes += step_class.__subclasses__()
    return None
