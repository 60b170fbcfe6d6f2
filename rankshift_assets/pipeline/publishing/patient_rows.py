"""Deletes the patient rows from a folder of published results, and leaves a note of that beside the aggregates."""

import datetime as dt
from pathlib import Path
from typing import Literal

from rankshift_assets.engine.files import atomic_write, delete_files
from rankshift_assets.engine.records import FolderRecord, read_record, write_record

PRUNED = "pruned.json"
ROW_SUFFIXES = (".parquet", ".npz", ".duckdb")
"""The endings of the published files with patient rows. The DuckDB file holds views that are useless without them."""
AGGREGATE_TABLES = ("scores.parquet", "seed_scores.parquet")

Pruner = Literal["schedule", "clean"]


class PruningNote(FolderRecord):
    """The content of pruned.json: the `files` that were deleted from a folder of results, when, and by what."""

    day: str
    by: Pruner

    @property
    def in_words(self) -> str:
        """Two sentences that tell a user why a table of these results is gone."""
        if self.by == "clean":
            cause = "by `rankshift clean`"
        else:
            cause = "because only the latest scheduled runs, and each run that first detected a change, keep theirs"
        return f"The patient rows of these results were deleted on {self.day}, {cause}. Their aggregates are kept."


def holds_patient_rows(published_file: Path) -> bool:
    return published_file.suffix in ROW_SUFFIXES and published_file.name not in AGGREGATE_TABLES


def pruning_note(results: Path) -> PruningNote | None:
    """Return the note on the patient rows that were deleted from a folder of results, or None if none were."""
    return read_record(results / PRUNED, PruningNote)


def delete_with_a_note(results: Path, files: list[Path], by: Pruner) -> None:
    """Delete files from a folder of results, after writing a note beside the tables of patient rows among them."""
    names_by_folder: dict[Path, list[str]] = {}
    for path in filter(holds_patient_rows, files):
        names_by_folder.setdefault(path.parent, []).append(path.name)
    for folder, names in names_by_folder.items():
        earlier_note = pruning_note(folder)
        if earlier_note:
            names = sorted({*earlier_note.files, *names})
        elif (folder / PRUNED).exists():
            # A file of this name that is no note is the user's, and must not be replaced.
            continue
        with atomic_write(folder / PRUNED) as draft:
            write_record(draft, PruningNote(files=names, day=dt.date.today().isoformat(), by=by))
    delete_files(results, files)
