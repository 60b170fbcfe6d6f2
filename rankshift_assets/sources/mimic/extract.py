"""One filtered pass over each big file: the wanted items of all ICU patients, with no window."""

from collections.abc import Iterable
from pathlib import Path

from rankshift_assets.errors import InputError
from rankshift_assets.sources.mimic import items
from rankshift_assets.sources.mimic.files import Connection, blaming, load_table, open_table, query
from rankshift_assets.sources.release import Release
from rankshift_assets.sql import file_literal, literal

EXTRACTED = ("hosp/diagnoses_icd", "icu/outputevents", "icu/inputevents", "hosp/labevents", "icu/chartevents")


def _itemids(wanted: Iterable[items.Item]) -> str:
    return ", ".join(str(itemid) for item in wanted for itemid in item.itemids)


def _require_known_labs(connection: Connection, release: Release) -> None:
    """Lab itemids were renumbered between releases, and the wrong test would be read without any sign."""
    load_table(connection, release, "hosp/d_labitems")
    labels = dict(connection.sql("SELECT itemid, trim(label) FROM d_labitems").fetchall())
    faults = []
    for lab in items.LAB_ITEMS:
        found = labels.get(lab.itemids[0])
        if (found or "").casefold() != lab.label.casefold():
            faults.append(f"item {lab.itemids[0]} should be '{lab.label}' but is {repr(found) if found else 'absent'}")
    if faults:
        raise InputError(
            f"{release.files['hosp/d_labitems'].path}: {'; '.join(faults)}."
            " This release numbers its lab tests differently; use release 3.1."
        )


def extract(connection: Connection, release: Release, folder: Path) -> dict[str, int]:
    """Write one Parquet file for each table, and return their row counts."""
    _require_known_labs(connection, release)
    load_table(connection, release, "icu/icustays")
    load_table(connection, release, "hosp/admissions")
    wanted = {
        "chart": _itemids(items.CHART_ITEMS),
        "lab": _itemids(items.LAB_ITEMS),
        "worded": _itemids(items.BY_NAME[name] for name in items.WORDED_ITEMS),
        "urine": ", ".join(map(str, (*items.URINE, items.IRRIGANT_IN))),
        "drugs": ", ".join(map(str, items.DRUGS)),
    }
    connection.execute("SET preserve_insertion_order = false")
    rows = {}
    for table in EXTRACTED:
        name = Path(table).name
        open_table(connection, release, table)
        select, target = query(f"extract_{name}").format(**wanted), literal(str(folder / f"{name}.parquet"))
        with blaming(release.files[table].path):
            rows[name] = connection.execute(f"COPY ({select}) TO {target} (FORMAT parquet)").fetchall()[0][0]
    return rows


def open_extract(connection: Connection, folder: Path) -> None:
    for table in EXTRACTED:
        name = Path(table).name
        reader = f"read_parquet({file_literal(folder / f'{name}.parquet')}, hive_partitioning = false)"
        connection.execute(f"CREATE VIEW {name} AS FROM {reader}")
