"""The rows of a study's history, cached so that a run need not read years of earlier results again."""

from collections.abc import Iterable, Iterator
from pathlib import Path

from rankshift_assets.engine.results import Json, Result
from rankshift_assets.engine.state_file import StateFile
from rankshift_assets.engine.store import Store
from rankshift_assets.pipeline.publishing.results import results_in
from rankshift_assets.pipeline.steps.base import REPORT_CODE
from rankshift_assets.report.overview import history_table
from rankshift_assets.sources.release import ReleaseRecord


class HistoryRow(Result):
    """What a study's history keeps of one folder of published results."""

    cells: Json
    """The cells of the results' row in the table of the history, by the heading of their column."""
    source: ReleaseRecord
    """The release of the data from which the results were made."""
    written: int | None
    """When the folder's results.json was last written, in nanoseconds. Results that are made again get a new row."""


class HistoryRows(Result):
    code: str
    """A checksum of the code that worded the rows. Rows that other code has worded are made anew."""
    rows: dict[str, HistoryRow]
    """Each row, by the name of its folder of results."""


def history_rows(
    folders: Iterable[Path], store: Store, cache: StateFile[HistoryRows]
) -> Iterator[tuple[Path, HistoryRow]]:
    """Yield each folder of results that can be read, with its row. Only a folder that is not in `cache` is opened."""
    cached = cache.read()
    known_rows = cached.rows if cached and cached.code == REPORT_CODE else {}
    for folder in folders:
        file = folder / "results.json"
        written = file.stat().st_mtime_ns if file.exists() else None
        if folder.name in known_rows and known_rows[folder.name].written == written:
            yield folder, known_rows[folder.name]
        elif overview := results_in(folder, store):
            (cells,) = history_table({folder.name: overview}).rows
            yield folder, HistoryRow(cells=cells, source=overview.source, written=written)


def renew_cache(folders: Iterable[Path], store: Store, cache: StateFile[HistoryRows]) -> list[HistoryRow]:
    """Make `cache` hold the rows of exactly these folders of results, and return the rows in the folders' order."""
    rows = {folder.name: row for folder, row in history_rows(folders, store, cache)}
    history = HistoryRows(code=REPORT_CODE, rows=rows)
    if history != cache.read():
        cache.write(history)
    return list(rows.values())
