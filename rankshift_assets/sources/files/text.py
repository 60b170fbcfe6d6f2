"""Streaming CSV and other delimited text."""

import csv
import io
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import IO, Any

import charset_normalizer
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from rankshift_assets.errors import InputError
from rankshift_assets.sources.files import layout
from rankshift_assets.sources.files.format import FileFormat
from rankshift_assets.sources.files.sheet import Batch, Opener, Sheet

SEPARATORS = ",;\t|"
BLOCK_BYTES = 8 << 20
LONGEST_LINE = 1 << 20
MOST_LINES_SEEN = 1000
OTHER_ALPHABET = r"[À-ÿ]{4}"
"""What a word of another alphabet becomes in Windows-1252."""
QUOTE_HINT = "Close or remove it, or save the table again from a spreadsheet."


def _encoding(place: str, opener: Opener, declared: str | None) -> str:
    """Return the encoding of the first block that is not ASCII, cut at a line's end and padded for UTF-16."""
    with opener() as file:
        blocks = iter(lambda: file.read(LONGEST_LINE) + file.readline(LONGEST_LINE), b"")
        sample = next((block for block in blocks if not block.isascii() or b"\0" in block), b"")
    sample += b"\0" * (len(sample) % 2)
    allowed = ["utf_8", "utf_16", declared or "cp1252"]
    matches = charset_normalizer.from_bytes(sample, cp_isolation=allowed, threshold=float("inf"))
    # The library's own order can put Windows-1252 before valid UTF-8.
    found = min(matches, key=lambda match: "utf_8" not in match.could_be_from_charset, default=None)
    if found is None or (found.encoding == "cp1252" and not declared and re.search(OTHER_ALPHABET, str(found))):
        raise InputError(
            f"{place} does not look like text in UTF-8, UTF-16 or {declared or 'Windows-1252'}. Save it as CSV UTF-8,"
            " or name its encoding under 'format.encoding', such as cp1250, cp1251 or cp1252."
        )
    return found.encoding


@dataclass(frozen=True)
class _Body:
    place: str
    opener: Opener
    encoding: str
    separator: str
    header_row: int
    header_end: int
    """The line on which the header ends. It is later than the header's row where a cell holds a line break."""
    width: int

    def _holds_rows(self, cell: str, position: int, first_cell: str) -> bool:
        """Return whether a quoted cell of several lines is the rest of its own row, and then a row like it."""
        lines = [line.split(self.separator) for line in cell.splitlines() if line.strip()] or [[]]
        if cell[0] in "\r\n":
            lines.insert(0, [""])
        if len(lines) < 2 or len(lines[0]) < self.width - position:
            return False
        whole = len(lines[1]) == self.width or (len(lines) == 2 and len(lines[1]) == position + 1)
        starts = (first_cell if position else lines[0][0], lines[1][0])
        return whole and len({re.sub(r"[^\W\d]+", "a", re.sub(r"\d+", "9", start.strip())) for start in starts}) == 1

    def _refuse_stray_quotes(self, batch: Batch) -> None:
        numbers, columns = batch
        for position, column in enumerate(columns):
            all_text = bytes(column.buffers()[2] or b"")
            if b"\n" in all_text or b"\r" in all_text:
                for at in np.flatnonzero(pc.match_substring_regex(column, r"[\r\n]")):
                    if self._holds_rows(column[at].as_py(), position, columns[0][at].as_py()):
                        message = "a quotation mark is not closed, and swallows the rows below it"
                        raise InputError(f"{self.place}, row {numbers[at]}: {message}. {QUOTE_HINT}")

    def _parsed(self) -> Iterator[Batch]:
        names = [str(position) for position in range(self.width)]
        skipped = []
        ragged = []

        def judge(row: Any) -> str:
            number = row.number - (self.header_end - self.header_row)
            if layout.FOOTER.fullmatch(row.text.strip(f'{self.separator} \t"')):
                skipped.append(number)
                return "skip"
            ragged.append(f"row {number} has {row.actual_columns} fields, the header {self.width}")
            return "error"

        reading = pyarrow.csv.ReadOptions(
            column_names=names, skip_rows=self.header_end, encoding=self.encoding, block_size=BLOCK_BYTES
        )
        reading.use_threads = False  # Rows have numbers only so.
        parsing = pyarrow.csv.ParseOptions(
            delimiter=self.separator, newlines_in_values=True, ignore_empty_lines=False, invalid_row_handler=judge
        )
        as_text = pyarrow.csv.ConvertOptions(column_types=dict.fromkeys(names, pa.string()))
        last = self.header_row
        try:
            with self.opener() as file, pyarrow.csv.open_csv(file, reading, parsing, as_text) as batches:
                for batch in filter(len, batches):
                    numbers = np.arange(last + 1, last + 1 + len(batch) + len(skipped))
                    numbers = numbers[~np.isin(numbers, skipped)][: len(batch)]
                    last = numbers[-1]
                    yield numbers, batch.columns
        except pa.ArrowInvalid as error:
            if ragged:
                hint = f"Remove notes below the table, quote text that holds {self.separator!r}, and close each quote."
                raise InputError(f"{self.place}: {ragged[0]}. {hint}") from None
            if "straddl" in str(error):
                raise InputError(
                    f"{self.place}: after row {last} a quotation mark is not closed. {QUOTE_HINT}"
                ) from None
            if not re.search("Empty CSV|Could not skip", str(error)):
                raise

    def batches(self, positions: list[int]) -> Iterator[Batch]:
        for at, batch in enumerate(self._parsed()):
            self._refuse_stray_quotes(batch)
            yield layout.drop_filler_rows(batch, positions, first=at == 0)


def _marks(rows: layout.Rows, separator: str) -> str:
    """Return the decimal marks that the rows show. Semicolons go with either mark, and commas speak for the point."""
    shown = {found[1] for row in rows for cell in row if (found := re.fullmatch(r"-?\d+([.,])(\d\d?|\d{4,})", cell))}
    return "".join(sorted(shown - {separator})) or (",." if separator == ";" else "")


def _first_lines(text: IO[str]) -> list[str]:
    """Return the lines among which the header is sought. Those that end inside quotes do not count to the limit."""
    lines: list[str] = []
    quotes = whole_rows = 0
    while whole_rows < layout.LINES_SEEN and len(lines) < MOST_LINES_SEEN and (line := text.readline(LONGEST_LINE)):
        lines.append(line.removeprefix("\ufeff"))
        quotes += line.count('"')
        whole_rows += quotes % 2 == 0
    return lines


def _records(lines: list[str], separator: str) -> dict[int, list[str]]:
    """Return the lines' rows, by the line on which each ends. A quoted cell may span lines, if it is duly closed."""
    dialect: dict[str, Any] = {"delimiter": separator, "skipinitialspace": separator != " "}
    records = {}
    end = 0
    while end < len(lines):
        reader = csv.reader(lines[end:], strict=True, **dialect)
        try:
            row = next(reader)
            end += reader.line_num
        except csv.Error:
            row = next(csv.reader([lines[end]], **dialect))
            end += 1
        records[end] = row
    return records


def open_text(place: str, opener: Opener, wanted: Sequence[str], format: FileFormat) -> Sheet:
    encoding = _encoding(place, opener, format.encoding)
    separators = (format.delimiter or "") + SEPARATORS
    with io.TextIOWrapper(opener(), encoding) as text:
        top = _first_lines(text)
    records = [_records(top, separator) for separator in separators]
    readings = [list(by_line.values()) for by_line in records]
    which, at = layout.find_header(readings, wanted)
    rows = readings[which]
    header = [re.sub(r"\s*\n\s*", " ", name.strip()) for name in rows[at]]
    body = _Body(place, opener, encoding, separators[which], at + 1, list(records[which])[at], len(header))
    return Sheet(
        header, body.batches, has_names=layout.looks_like_header(rows, at), marks=_marks(rows[at:], body.separator)
    )
