"""Opens CSV and other delimited text, detecting the encoding, the separator and the header, and streams its rows."""

import csv
import io
import itertools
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
"""Matches four accented letters in a row, which is how Cyrillic or Greek looks when decoded as Windows-1252."""
QUOTE_HINT = "Close or remove it, or save the table again from a spreadsheet."


def _encoding(place: str, opener: Opener, declared: str | None) -> str:
    """Detect a file's encoding from its first block that is not ASCII. Raise an InputError if none fits."""
    with opener() as file:
        blocks = iter(lambda: file.read(LONGEST_LINE) + file.readline(LONGEST_LINE), b"")
        sample = next((block for block in blocks if not block.isascii() or b"\0" in block), b"")
    if len(sample) % 2:
        sample += b"\0"  # UTF-16 needs an even number of bytes.
    allowed = ["utf_8", "utf_16", declared or "cp1252"]
    matches = charset_normalizer.from_bytes(sample, cp_isolation=allowed, threshold=float("inf"))
    # Prefer UTF-8 whenever it is valid, because charset_normalizer may rank Windows-1252 above it.
    best = min(matches, key=lambda match: "utf_8" not in match.could_be_from_charset, default=None)
    if best is None or (best.encoding == "cp1252" and not declared and re.search(OTHER_ALPHABET, str(best))):
        raise InputError(
            f"{place} does not look like text in UTF-8, UTF-16 or {declared or 'Windows-1252'}. Save it as CSV UTF-8,"
            " or name its encoding under 'format.encoding', such as cp1250, cp1251 or cp1252."
        )
    return best.encoding


def _character_pattern(cell: str) -> str:
    """Return a cell with each run of digits as 9 and each run of letters as a, so that AB-12 becomes a-9."""
    return re.sub(r"[^\W\d]+", "a", re.sub(r"\d+", "9", cell.strip()))


@dataclass(frozen=True)
class _Body:
    """The rows of a delimited text file that lie below its header."""

    place: str
    opener: Opener
    encoding: str
    separator: str
    header_row: int
    header_end: int
    """The line on which the header ends. It is past `header_row` if a cell up to there holds a line break."""
    width: int

    def _swallows_rows(self, cell: str, position: int, first_cell: str) -> bool:
        """Return whether a cell of several lines looks like table rows that an unclosed quotation mark took in.

        `position` is the cell's column, and `first_cell` is the first cell of the same row.
        """
        lines = [line.split(self.separator) for line in cell.splitlines() if line.strip()] or [[]]
        if cell[0] in "\r\n":
            lines.insert(0, [""])
        if len(lines) < 2 or len(lines[0]) < self.width - position:
            return False
        is_full_row = len(lines[1]) == self.width or (len(lines) == 2 and len(lines[1]) == position + 1)
        row_start = first_cell if position else lines[0][0]
        return is_full_row and _character_pattern(row_start) == _character_pattern(lines[1][0])

    def _refuse_stray_quotes(self, batch: Batch) -> None:
        row_numbers, columns = batch
        for position, column in enumerate(columns):
            all_text = bytes(column.buffers()[2] or b"")
            if b"\n" in all_text or b"\r" in all_text:
                for row in np.flatnonzero(pc.match_substring_regex(column, r"[\r\n]")):
                    if self._swallows_rows(column[row].as_py(), position, columns[0][row].as_py()):
                        message = "a quotation mark is not closed, and swallows the rows below it"
                        raise InputError(f"{self.place}, row {row_numbers[row]}: {message}. {QUOTE_HINT}")

    def _parse_batches(self) -> Iterator[Batch]:
        names = [str(position) for position in range(self.width)]
        skipped = []
        ragged = []

        def handle_ragged_row(row: Any) -> str:
            number = row.number - (self.header_end - self.header_row)
            if layout.FOOTER.fullmatch(row.text.strip(f'{self.separator} \t"')):
                skipped.append(number)
                return "skip"
            ragged.append(f"row {number} has {row.actual_columns} fields, the header {self.width}")
            return "error"

        read_options = pyarrow.csv.ReadOptions(
            column_names=names, skip_rows=self.header_end, encoding=self.encoding, block_size=BLOCK_BYTES
        )
        read_options.use_threads = False  # pyarrow gives an invalid row's number only when it uses one thread.
        parse_options = pyarrow.csv.ParseOptions(
            delimiter=self.separator,
            newlines_in_values=True,
            ignore_empty_lines=False,
            invalid_row_handler=handle_ragged_row,
        )
        as_text = pyarrow.csv.ConvertOptions(column_types=dict.fromkeys(names, pa.string()))
        last_row = self.header_row
        try:
            with self.opener() as file, pyarrow.csv.open_csv(file, read_options, parse_options, as_text) as batches:
                for batch in filter(len, batches):
                    row_numbers = np.arange(last_row + 1, last_row + 1 + len(batch) + len(skipped))
                    row_numbers = row_numbers[~np.isin(row_numbers, skipped)][: len(batch)]
                    last_row = row_numbers[-1]
                    yield row_numbers, batch.columns
        except pa.ArrowInvalid as error:
            if ragged:
                hint = f"Remove notes below the table, quote text that holds {self.separator!r}, and close each quote."
                raise InputError(f"{self.place}: {ragged[0]}. {hint}") from None
            if "straddl" in str(error):
                raise InputError(
                    f"{self.place}: after row {last_row} a quotation mark is not closed. {QUOTE_HINT}"
                ) from None
            if not re.search("Empty CSV|Could not skip", str(error)):
                raise

    def batches(self, positions: list[int]) -> Iterator[Batch]:
        for number, batch in enumerate(self._parse_batches()):
            self._refuse_stray_quotes(batch)
            yield layout.drop_filler_rows(batch, positions, first=number == 0)


def _decimal_marks(rows: layout.Rows, separator: str) -> str:
    """Return the decimal marks in the rows' numbers. If there are none, a file with semicolons may have either."""
    marks = set()
    for cell in itertools.chain.from_iterable(rows):
        if number := re.fullmatch(r"-?\d+([.,])(\d\d?|\d{4,})", cell):
            marks.add(number[1])
    marks.discard(separator)
    if not marks and separator == ";":
        return ",."
    return "".join(sorted(marks))


def _first_lines(text: IO[str]) -> list[str]:
    """Return the lines in which to seek the header: `LINES_SEEN` rows, of which each may span lines inside quotes."""
    lines: list[str] = []
    quotes = 0
    whole_rows = 0
    while whole_rows < layout.LINES_SEEN and len(lines) < MOST_LINES_SEEN:
        line = text.readline(LONGEST_LINE)
        if not line:
            break
        lines.append(line.removeprefix("\ufeff"))
        quotes += line.count('"')
        if quotes % 2 == 0:
            whole_rows += 1
    return lines


def _records(lines: list[str], separator: str) -> dict[int, list[str]]:
    """Split lines into rows of cells, keyed by the line on which each row ends. A quoted cell may span lines."""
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
    """Open a delimited text file. `wanted` are column names, which help to find the separator and the header row."""
    encoding = _encoding(place, opener, format.encoding)
    separators = (format.delimiter or "") + SEPARATORS
    with io.TextIOWrapper(opener(), encoding) as text:
        first_lines = _first_lines(text)
    records = [_records(first_lines, separator) for separator in separators]
    parses = [list(by_line.values()) for by_line in records]
    chosen, header_index = layout.find_header(parses, wanted)
    rows = parses[chosen]
    header = [re.sub(r"\s*\n\s*", " ", name.strip()) for name in rows[header_index]]
    body = _Body(
        place,
        opener,
        encoding,
        separator=separators[chosen],
        header_row=header_index + 1,
        header_end=list(records[chosen])[header_index],
        width=len(header),
    )
    return Sheet(
        header,
        body.batches,
        has_names=layout.looks_like_header(rows, header_index),
        marks=_decimal_marks(rows[header_index:], body.separator),
    )
