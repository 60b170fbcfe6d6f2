"""A table as people save it, read into columns of text. Nothing is given a type here."""

import csv
import gzip
import io
import itertools
import zipfile
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import charset_normalizer
import pandas as pd
import pyarrow as pa
import pyarrow.csv
import pyarrow.parquet

from rankshift_assets.errors import InputError, nearest
from rankshift_assets.keys.section import column_key

MAX_BYTES = 2_000_000_000
HEADER_WITHIN = 30
SEPARATORS = ",;\t|"


@dataclass(frozen=True)
class TextTable:
    """`cells` has the columns that were asked for, by the names they were asked by. Its index is the file's row."""

    path: Path
    cells: pd.DataFrame

    def refuse(self, column: str, faulty: pd.Series, fault: str) -> None:
        """Name the place, never the value: that is a patient's."""
        if count := int(faulty.sum()):
            others = f" and {count - 1:,} more" if count > 1 else ""
            raise InputError(f"{self.path}, column '{column}', row {faulty.idxmax()}{others}: {fault}")


def _matches(header: Iterable[Any], wanted: list[str]) -> int:
    return len({column_key(str(cell)) for cell in header} & {column_key(name) for name in wanted})


def _likeness(cells: list[Any], wanted: list[str]) -> tuple[int, int]:
    """A header has most of the names asked for or, failing that, most different words."""
    words = {cell for cell in map(str, cells) if any(map(str.isalpha, cell))}
    return _matches(cells, wanted), len(words)


def _read_text(path: Path, wanted: list[str]) -> tuple[list[str], pd.DataFrame]:
    opener: Any = gzip.open if path.suffix.lower() == ".gz" else open
    with opener(path, "rb") as file:
        content = file.read(MAX_BYTES + 1)
    if len(content) > MAX_BYTES:
        raise InputError(
            f"{path} holds more than {MAX_BYTES // 10**9} GB of text. Keep only the rows that the study needs."
        )
    decoded = charset_normalizer.from_bytes(content, cp_isolation=["utf_8", "utf_16", "cp1252"], threshold=1).best()
    if decoded is None:
        raise InputError(f"{path} is not text in UTF-8, UTF-16 or Windows-1252. Save it as CSV UTF-8.")
    text = io.StringIO(str(decoded), newline="")
    # The header is the line, and the separator the one, that yields most of the names asked for.
    lines = list(itertools.islice(text, HEADER_WITHIN))
    readings = [
        (at, separator, next(csv.reader([line], delimiter=separator, skipinitialspace=True), []))
        for at, line in enumerate(lines)
        for separator in SEPARATORS
    ]
    at, separator, header = max(readings, key=lambda reading: _likeness(reading[2], wanted))
    ragged: list[str] = []

    def judge(row: Any) -> str:
        if row.text.strip(f"{separator} \t\x1a"):
            ragged.append(f"row {row.number + at + 1} has {row.actual_columns} fields, the header {len(header)}")
        return "skip"

    names = [str(position) for position in range(len(header))]
    text.seek(sum(map(len, lines[: at + 1])))
    body = pyarrow.csv.read_csv(
        pa.BufferReader((text.read().rstrip("\r\n") + "\n").encode()),
        pyarrow.csv.ReadOptions(column_names=names, use_threads=False),
        pyarrow.csv.ParseOptions(
            delimiter=separator, newlines_in_values=True, ignore_empty_lines=False, invalid_row_handler=judge
        ),
        pyarrow.csv.ConvertOptions(column_types=dict.fromkeys(names, pa.string())),
    ).to_pandas()
    if ragged and _matches(header, wanted):
        raise InputError(f"{path}: {ragged[0]}. Remove notes below the table, and quote text that holds {separator!r}.")
    return header, body.set_axis(body.index + at + 2)


def _read_workbook(path: Path, wanted: list[str]) -> tuple[list[str], pd.DataFrame]:
    with zipfile.ZipFile(path) as archive:
        if sum(member.file_size for member in archive.infolist()) > MAX_BYTES:
            raise InputError(f"{path} unpacks to more than {MAX_BYTES // 10**9} GB. Save the table as CSV or Parquet.")
    sheets = pd.read_excel(path, sheet_name=None, header=None, dtype="str", keep_default_na=False)
    found = [
        (_likeness(list(row.fillna("")), wanted), name, at)
        for name, sheet in sheets.items()
        for at, row in sheet.head(HEADER_WITHIN).iterrows()
    ]
    if not found:
        raise InputError(f"{path} is empty.")
    (most, _), name, at = max(found, key=lambda place: place[0])
    if most and len(alike := {sheet for (count, _), sheet, _ in found if count == most}) > 1:
        raise InputError(f"{path}: the sheets {', '.join(sorted(alike))} all have these columns. Keep one in the file.")
    body = sheets[name].iloc[at + 1 :]
    return list(sheets[name].iloc[at].fillna("")), body.set_axis(body.index + 1)


def _read_parquet(path: Path, _: list[str]) -> tuple[list[str], pd.DataFrame]:
    stored = pyarrow.parquet.ParquetFile(path).read()
    flat = [at for at, field in enumerate(stored.schema) if not pa.types.is_nested(field.type)]
    body = pd.DataFrame({at: stored[at].cast(pa.string()).to_pandas().replace("nan", "") for at in flat})
    return [stored.column_names[at] for at in flat], body.set_axis(body.index + 1)


def read_all(path: Path, wanted: list[str]) -> tuple[list[str], pd.DataFrame]:
    """The header, and every row below it that is not empty."""
    suffix = path.suffix.lower()
    if suffix in (".xls", ".ods", ".zip", ".sav", ".dta", ".rds", ".sas7bdat"):
        raise InputError(f"{path}: a {suffix} file cannot be read. Save the table as CSV, Parquet or xlsx.")
    read = {".xlsx": _read_workbook, ".parquet": _read_parquet}.get(suffix, _read_text)
    try:
        header, body = read(path, wanted)
    except InputError:
        raise
    except (FileNotFoundError, IsADirectoryError, PermissionError) as error:
        raise InputError(f"{path}: {error.strerror}.") from None
    except (pa.ArrowException, zipfile.BadZipFile, gzip.BadGzipFile, EOFError, csv.Error, ValueError, KeyError):
        raise InputError(f"{path} is empty, damaged or not the kind of file that its name says.") from None
    body = body.fillna("").apply(lambda column: column.astype("str").str.strip())
    return [name.strip() for name in header], body[(body != "").any(axis=1)]


def read_table(path: Path, required: Iterable[str], optional: Iterable[str] = ()) -> TextTable:
    required, optional = list(required), list(optional)
    return select_columns(path, *read_all(path, required + optional), required, optional)


def select_columns(
    path: Path, header: list[str], body: pd.DataFrame, required: Sequence[str], optional: Sequence[str]
) -> TextTable:
    wanted = list(dict.fromkeys([*required, *optional]))
    cells, faults = {}, []
    for name in wanted:
        places = [at for at, cell in enumerate(header) if cell == name]
        places = places or [at for at, cell in enumerate(header) if column_key(cell) == column_key(name)]
        if len(places) == 1:
            cells[name] = body.iloc[:, places[0]]
        elif places:
            faults.append(f"{len(places)} columns are called '{name}'; rename all but one.")
        elif name in required:
            # With no name found, the supposed header may be a patient's row.
            hint = nearest(name, filter(None, header)) if _matches(header, wanted) else ""
            faults.append(f"no column '{name}' in the header. {hint}".strip())
    if faults:
        raise InputError(f"{path}: " + "\n  ".join(faults))
    if body.empty:
        raise InputError(f"{path} has no rows below its header.")
    return TextTable(path, pd.DataFrame(cells, body.index))
