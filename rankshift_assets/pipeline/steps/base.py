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
"""A checksum of rankshift's source code, without the packages `report`, `orchestration` and `cli`. It is the version of
every analysis step, so a change to that code makes the analyses run again."""
REPORT_CODE = source_digest(without=("orchestration", "cli"))
"""A checksum of rankshift's source code, without the packages `orchestration` and `cli`. It is the version of the step
that writes the report, so a change to that code makes the report be written again."""


class StudyStep(Step[R]):
    """A step of a study. Its class attributes tell the graph, lineage and publishing what it makes."""

    libraries: ClassVar[tuple[str, ...]] = ("numpy", "pandas")

    key: ClassVar[str]
    """The name of the asset that the step makes, such as `cohort`. For an asset such as `fit/lightgbm/temporal`, it is
    only the first part, `fit`."""
    about: ClassVar[str] = ""
    """One sentence on what the step makes."""
    table: ClassVar[str | None] = None
    """The name, without `.parquet`, of the file that holds the step's main table."""
    schema: ClassVar[TableSchema] = TableSchema(())
    """The names and types of the columns that the step's main table has in every study."""
    published: ClassVar[tuple[str, ...]] = ()
    """The files and folders that are copied from the store to the study's published results."""
    facts: ClassVar[tuple[str, ...]] = ()
    """The names of the fields of the step's result that `rankshift lineage` prints for the step."""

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
    """A step that is cheap enough to be computed again after any change to the code of rankshift's analyses.

    Its version is a checksum of that code, and not a number that a developer must raise.
    """

    version: ClassVar[int | str] = ANALYSIS_CODE
    libraries: ClassVar[tuple[str, ...]] = ("numpy", "pandas", "scipy")


def table_files(store: Store, steps: Sequence[StudyStep]) -> list[Path]:
    """Return the stored Parquet file of each of the steps that has a main table."""
    return [store.get(step).path / f"{step.table}.parquet" for step in steps if step.table]


def declaration_of(stage: str) -> type[StudyStep] | None:
    """Return the step class whose assets' names begin with `stage`, such as `cohort` or `fit`, or None if none does."""
    classes: list[type[StudyStep]] = [StudyStep]
    for step_class in classes:
        if getattr(step_class, "key", None) == stage and step_class.about:
            return step_class
        classes += step_class.__subclasses__()
    return None
