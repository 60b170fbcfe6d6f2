"""The rows of a study's history, cached so that a run need not read years of earlier results again."""

from collections.abc import Iterable
from pathlib import Path

from rankshift_assets.engine.results import Json, Result
from rankshift_assets.engine.state_file import StateFile
from rankshift_assets.engine.store import Store
from rankshift_assets.pipeline.publishing.results import results_in
from rankshift_assets.pipeline.steps.base import REPORT_CODE
from rankshift_assets.report.overview import history_table


class HistoryRows(Result):
    code: str
    """A checksum of the code that worded the rows. Rows that other code has worded are made anew."""
    rows: dict[str, Json]
    """Each row, by the name of its folder of results."""


def history_rows(folders: Iterable[Path], store: Store, cache: StateFile[HistoryRows]) -> HistoryRows:
    """Return a row for each folder of results that can be read, in the order of `folders`."""
    cached = cache.read()
    known_rows = cached.rows if cached and cached.code == REPORT_CODE else {}
    rows = {}
    for folder in folders:
        if folder.name in known_rows:
            rows[folder.name] = known_rows[folder.name]
        elif overview := results_in(folder, store):
            (rows[folder.name],) = history_table({folder.name: overview}).rows
    return HistoryRows(code=REPORT_CODE, rows=rows)
