"""Scans a large CSV file of MIMIC-IV for the rows of the wanted items, on several threads.

DuckDB decompresses gzip slowly and on one thread. Here the ISA-L library decompresses, and Arrow parses and filters
blocks of rows in parallel.
"""

from collections import deque
from collections.abc import Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute
import pyarrow.csv
from isal import igzip

from rankshift_assets.errors import InputError
from rankshift_assets.sources.mimic.files import header

BLOCK_BYTES = 4_000_000
ROWS_PER_BATCH = 1_000_000
MAX_LINES_PER_FIELD = 10_000
"""The most lines that are read in search of a closing quote, so that a stray quote cannot swallow the whole file."""


def _blocks(path: Path) -> Iterator[bytes]:
    """Yield a CSV file's decompressed bytes in blocks of whole rows.

    A line break inside quotes does not end a block.
    """
    opener: Any = igzip.open if path.suffix == ".gz" else open
    with opener(path, "rb") as file:
        while start := file.read(BLOCK_BYTES):
            pieces = [start, file.readline()]
            quotes = np.count_nonzero(np.frombuffer(start, np.uint8) == ord('"')) + pieces[1].count(b'"')
            while quotes % 2 and len(pieces) < MAX_LINES_PER_FIELD:
                pieces.append(file.readline())
                quotes += pieces[-1].count(b'"')
            yield b"".join([*pieces, b"\n"])


def scan_items(path: Path, columns: list[str], itemids: list[int], threads: int) -> Iterator[pa.Table]:
    """Yield, in batches, the rows of a CSV file whose `itemid` is among `itemids`. Other columns are read as text.

    Raise an `InputError` if any row is malformed, even a row of another item.
    """
    names = header(path)
    wanted = pa.array(itemids, pa.int32())
    types = dict.fromkeys(columns, pa.string()) | {"itemid": pa.int32()}
    conversion = pyarrow.csv.ConvertOptions(
        check_utf8=False,
        column_types=types,
        null_values=[""],
        strings_can_be_null=True,
        include_columns=columns,
        include_missing_columns=True,
    )

    def parse(block: bytes, is_first: bool) -> tuple[int, pa.Table]:
        """Return the number of rows in a block, and the block's rows of the wanted items."""
        reading = pyarrow.csv.ReadOptions(
            use_threads=False, block_size=len(block) + 1, skip_rows=1 if is_first else 0, column_names=names
        )
        rows = pyarrow.csv.read_csv(pa.py_buffer(block), reading, convert_options=conversion)
        kept = rows.filter(pa.compute.is_in(rows["itemid"], wanted))
        kept.validate(full=True)
        return len(rows), kept

    def parsed(pool: ThreadPoolExecutor) -> Iterator[tuple[int, pa.Table]]:
        """Yield each block's result in the file's order, with only a few blocks in memory at a time."""
        waiting: deque[Future[tuple[int, pa.Table]]] = deque()
        for index, block in enumerate(_blocks(path)):
            waiting.append(pool.submit(parse, block, is_first=index == 0))
            if len(waiting) > 2 * threads:
                yield waiting.popleft().result()
        yield from (future.result() for future in waiting)

    rows_read = 0
    rows_in_batch = 0
    tables: list[pa.Table] = []
    with ThreadPoolExecutor(threads) as pool:
        try:
            for count, kept in parsed(pool):
                if rows_in_batch >= ROWS_PER_BATCH:
                    yield pa.concat_tables(tables)
                    rows_in_batch = 0
                    tables = []
                rows_read += count
                rows_in_batch += len(kept)
                tables.append(kept)
        except pa.ArrowInvalid:
            # Arrow's own message would quote a patient's row.
            fault = f"a row after the first {rows_read:,} is not well formed"
            raise InputError(f"{path}: {fault}. Use the file as downloaded.") from None
    yield pa.concat_tables(tables)
