"""Filters each of MIMIC-IV's large files once, and saves the rows of the wanted items as Parquet.

The extract covers all ICU patients at all times, so that it can be reused for any cohort and prediction window.
"""

from collections.abc import Iterator
from pathlib import Path

from rankshift_assets.engine.sql import file_literal, literal
from rankshift_assets.errors import InputError
from rankshift_assets.sources.mimic import items
from rankshift_assets.sources.mimic.files import (
    Connection,
    load_table,
    open_file,
    paths_of,
    query,
    translating_errors,
    typed_view,
)
from rankshift_assets.sources.mimic.scan import scan_items
from rankshift_assets.sources.mimic.schema import TABLES
from rankshift_assets.sources.release import Release

EXTRACTED = ("hosp/diagnoses_icd", "icu/outputevents", "icu/inputevents", "hosp/labevents", "icu/chartevents")
PARQUET = "FORMAT parquet, DICTIONARY_SIZE_LIMIT 500, WRITE_BLOOM_FILTER false"
"""DuckDB's options for writing the extract.

Bloom filters and large dictionaries are switched off, because they take a third of the writing time and are not used.
"""


def _in_parts(connection: Connection, release: Release, table: str, itemids: list[int] | None) -> Iterator[Path]:
    """Make the table's DuckDB view show each part of the table in turn, and yield the path of that part's file.

    With `itemids`, a CSV file is scanned for those items, and each batch of rows is a part. Otherwise each file is a
    part.
    """
    threads = connection.sql("SELECT current_setting('threads')").fetchall()[0][0]
    for path in paths_of(release, table):
        if itemids is None or path.suffix == ".parquet":
            open_file(connection, path, table)
            yield path
            continue
        for rows in scan_items(path, list(TABLES[table]), itemids, threads):
            connection.register("part", rows)
            typed_view(connection, table, "part")
            yield path


def _require_known_labs(connection: Connection, release: Release) -> None:
    """Raise an `InputError` if the release numbers its laboratory tests differently from release 3.1."""
    load_table(connection, release, "hosp/d_labitems")
    labels = dict(connection.sql("SELECT itemid, trim(label) FROM d_labitems").fetchall())
    errors = []
    for lab in items.LAB_ITEMS:
        label = labels.get(lab.itemids[0]) or ""
        if label.casefold() != lab.label.casefold():
            actual = repr(label) if label else "absent"
            errors.append(f"item {lab.itemids[0]} should be '{lab.label}' but is {actual}")
    if errors:
        raise InputError(
            f"{paths_of(release, 'hosp/d_labitems')[0]}: {'; '.join(errors)}."
            " This release numbers its lab tests differently; use release 3.1."
        )


def extract(
    connection: Connection, release: Release, folder: Path, further_chart: list[int], further_labs: list[int]
) -> dict[str, int]:
    """Write the wanted rows of each large table as Parquet files in `folder`, and return the row counts by table.

    `further_chart` and `further_labs` are item ids to keep besides the built-in ones.
    """
    _require_known_labs(connection, release)
    load_table(connection, release, "icu/icustays")
    load_table(connection, release, "hosp/admissions")
    connection.execute(query("bound"))
    scanned = {
        "icu/chartevents": items.itemids_of(items.CHART_ITEMS) + further_chart,
        "hosp/labevents": items.itemids_of(items.LAB_ITEMS) + further_labs,
    }
    itemids = {
        "chart": scanned["icu/chartevents"],
        "lab": scanned["hosp/labevents"],
        "worded": items.itemids_of(items.BY_NAME[name] for name in items.TEXT_ITEMS) + further_chart,
        "urine": [*items.URINE, items.IRRIGANT_IN],
        "drugs": list(items.DRUGS),
    }
    wanted = {name: ", ".join(map(str, listed)) for name, listed in itemids.items()}
    connection.execute("SET preserve_insertion_order = false")
    rows = {}
    for table in EXTRACTED:
        name = Path(table).name
        select = query(f"extract_{name}").format(**wanted)
        rows[name] = 0
        for part, path in enumerate(_in_parts(connection, release, table, scanned.get(table))):
            target = literal(str(folder / f"{name}-{part}.parquet"))
            with translating_errors(path):
                rows[name] += connection.execute(f"COPY ({select}) TO {target} ({PARQUET})").fetchall()[0][0]
    return rows


def open_extract(connection: Connection, folder: Path) -> None:
    """Create a DuckDB view of each extracted table in `folder`, under the table's name, such as `chartevents`."""
    for table in EXTRACTED:
        name = Path(table).name
        parts = ", ".join(map(file_literal, sorted(folder.glob(f"{name}-*.parquet"))))
        reader = f"read_parquet([{parts}], hive_partitioning = false)"
        connection.execute(f"CREATE VIEW {name} AS FROM {reader}")
