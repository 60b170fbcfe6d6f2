"""Opens all the tables of a release of MIMIC-IV, with all their columns, for the user's own query."""

from collections.abc import Callable
from pathlib import Path

import pandas as pd

from rankshift_assets.errors import InputError
from rankshift_assets.sources.checksums import Checksums
from rankshift_assets.sources.config import column_key
from rankshift_assets.sources.expressions import tables_of
from rankshift_assets.sources.files.opening import Origin, origin_in
from rankshift_assets.sources.interface import ReadContext
from rankshift_assets.sources.mimic import locate
from rankshift_assets.sources.mimic.extra_columns import HAS_ROW, KEY, MY_TABLE, STAY_ID, ExtraColumns
from rankshift_assets.sources.mimic.files import file_reader, header, paths_of
from rankshift_assets.sources.release import EXTRA_COLUMNS, Release
from rankshift_assets.sources.sql.queries import FileTables, FileView, Queries
from rankshift_assets.sources.sql.snapshots import Snapshots

TABLES_BY_MODULE = {
    "hosp": (
        *("admissions", "d_hcpcs", "d_icd_diagnoses", "d_icd_procedures", "d_labitems", "diagnoses_icd", "drgcodes"),
        *("emar", "emar_detail", "hcpcsevents", "labevents", "microbiologyevents", "omr", "patients", "pharmacy"),
        *("poe", "poe_detail", "prescriptions", "procedures_icd", "provider", "services", "transfers"),
    ),
    "icu": (
        *("caregiver", "chartevents", "d_items", "datetimeevents", "icustays", "ingredientevents", "inputevents"),
        *("outputevents", "procedureevents"),
    ),
}
PARTLY_RECORDED = ("ingredientevents", "inputevents", "procedureevents")
"""The tables in which release 3.1 has no row for about half of the ICU stays of 2020 to 2022."""
INTEGERS = {
    *("subject_id", "hadm_id", "stay_id", "transfer_id", "caregiver_id", "labevent_id", "specimen_id", "pharmacy_id"),
    *("itemid", "spec_itemid", "test_itemid", "org_itemid", "ab_itemid", "microevent_id", "micro_specimen_id"),
    *("seq_num", "test_seq", "poe_seq", "emar_seq", "isolate_num", "orderid", "linkorderid", "icd_version"),
    *("anchor_age", "anchor_year", "hospital_expire_flag", "drg_severity", "drg_mortality"),
    *("warning", "isopenbag", "continueinnextdept"),
}
NUMBERS = {
    *("valuenum", "ref_range_lower", "ref_range_upper", "lownormalvalue", "highnormalvalue", "dilution_value", "los"),
    *("amount", "rate", "totalamount", "originalamount", "originalrate", "patientweight"),
    *("doses_per_24_hrs", "basal_rate", "duration", "expiration_value"),
}
TYPES_OF_VALUE = {"outputevents": "DOUBLE", "procedureevents": "DOUBLE", "datetimeevents": "TIMESTAMP"}
"""The type of the column `value`, for each table in which it is not text."""
HINT = (
    f"A query sees the tables in the release's hosp/ and icu/, and the file under 'path' as {MY_TABLE}. Write a concept"
    " of mimiciv_derived into the query, after WITH."
)


def _column_type(table: str, column: str) -> str:
    """Return the DuckDB type of a column of MIMIC-IV, such as `starttime` of `inputevents`."""
    if column in INTEGERS:
        return "BIGINT"
    if column in NUMBERS:
        return "DOUBLE"
    if column == "value":
        return TYPES_OF_VALUE.get(table, "VARCHAR")
    if column == "dod":
        return "DATE"
    if column.endswith("time") or column in ("chartdate", "storedate", "expirationdate"):
        return "TIMESTAMP"
    return "VARCHAR"


def _typed_select(table: str, path: Path) -> str:
    """Return a query that reads one file of a table, with each column cast to its type."""
    casts = []
    for column in filter(None, header(path)):
        quoted = '"' + column.replace('"', '""') + '"'
        casts.append(f"CAST({quoted} AS {_column_type(table, column)}) AS {quoted}")
    return f"SELECT {', '.join(casts)} FROM {file_reader(path)}"


def _views(sql: str, release: Release, checksums: Checksums) -> dict[str, FileView]:
    """Return the tables of the release that the query `sql` reads, by name, with their files' checksums."""
    stays_file = paths_of(release, "icu/icustays")[0]
    folder = next(parent for parent in stays_file.parents if parent.name == "icu").parent
    views = {}
    for module, tables in TABLES_BY_MODULE.items():
        for table in sorted(tables_of(sql).intersection(tables)):
            try:
                files = locate.table_files(folder, f"{module}/{table}", checksums)
            except InputError as error:
                raise InputError(f"{KEY}.sql reads {table}, and in {folder}: {error}") from None
            select = " UNION ALL BY NAME ".join(_typed_select(table, file.path) for file in files.values())
            views[table] = FileView(select, files, schemas=(f"mimiciv_{module}", module))
    return views


def queries_of(
    config: ExtraColumns, find_release: Callable[[Checksums], Release], path: Path | None = None
) -> Queries | None:
    """Return the user's query under `source.extra_columns`, with the tables it may read, or None without a query.

    `find_release` locates MIMIC-IV's files when they are needed, and `path` is the folder that it searches, if any.
    """
    sql = config.sql
    if sql is None:
        return None
    tables = FileTables(
        paths={MY_TABLE: config.path} if config.path else {},
        format=config.format,
        find_views=lambda checksums: _views(sql, find_release(checksums), checksums),
        views_in=path,
        hint=HINT,
    )
    return Queries({EXTRA_COLUMNS: sql}, tables, has_ids=True)


def table_for_new_stays(config: ExtraColumns, context: ReadContext, names: list[str]) -> Origin:
    """Return the user's own table for new stays: the file that is given for them, or the result of the study's query.

    The query runs on `context.release`. `names` are the columns that the model needs, which an error lists.
    """
    given = context.origins.get(EXTRA_COLUMNS)
    if config.path and given is None:
        wanted = f"the columns that its query reads of {MY_TABLE}"
        if config.sql is None:
            columns = [STAY_ID, *(name for name in names if column_key(name) != HAS_ROW)]
            wanted = f"the columns {', '.join(dict.fromkeys(columns))}"
        raise InputError(
            f"This model's study joined a file of its own to the release. Give such a file for these stays, with"
            f" {wanted}, as --extra-columns (extra_columns= in Python)."
        )
    if config.path is None and given is not None:
        raise InputError("This model's query computes its extra columns from the release. Give no file of them.")
    path = given if isinstance(given, Path) else None
    if isinstance(given, pd.DataFrame) and config.sql:
        path = context.scratch / f"{MY_TABLE}.parquet"
        given.to_parquet(path, index=False)
    queries = queries_of(config.model_copy(update={"path": path}), lambda _: context.release)
    if queries is None:
        assert given is not None
        return given
    snapshots = Snapshots(context.scratch / "snapshots", Checksums(context.scratch / "checksums"))
    return origin_in(snapshots.take(queries, context.scratch, engine={}), EXTRA_COLUMNS)
