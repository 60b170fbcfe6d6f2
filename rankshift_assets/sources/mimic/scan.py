"""A parallel scan of a big CSV file for the wanted items.

DuckDB inflates gzip slowly and on one thread. Here ISA-L inflates, and Arrow parses and filters blocks on all threads.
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


def _blocks(path: Path) -> Iterator[bytes]:
    """Yield blocks of whole rows. A line break ends a row only after an even number of quotes."""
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
    """Yield the rows of these items in batches, with all but itemid as text. Other rows must be well formed too."""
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
        reading = pyarrow.csv.ReadOptions(
            use_threads=False, block_size=len(block) + 1, skip_rows=is_first, column_names=names
        )
        rows = pyarrow.csv.read_csv(pa.py_buffer(block), reading, convert_options=conversion)
        kept = rows.filter(pa.compute.is_in(rows["itemid"], wanted))
        kept.validate(full=True)
        return len(rows), kept

    def parsed(pool: ThreadPoolExecutor) -> Iterator[tuple[int, pa.Table]]:
        waiting: deque[Future[tuple[int, pa.Table]]] = deque()
        for at, block in enumerate(_blocks(path)):
            waiting.append(pool.submit(parse, block, at == 0))
            if len(waiting) > 2 * threads:
                yield waiting.popleft().result()
        yield from (future.result() for future in waiting)

    sound = 0
    held = 0
    tables: list[pa.Table] = []
    with ThreadPoolExecutor(threads) as pool:
        try:
            for count, kept in parsed(pool):
                if held >= ROWS_PER_BATCH:
                    yield pa.concat_tables(tables)
                    held = 0
                    tables = []
                sound = sound + count
                held = held + len(kept)
                tables.append(kept)
        except pa.ArrowInvalid:
            # Arrow's message quotes the row, which is a patient's.
            fault = f"a row after the first {sound:,} is not well formed"
            raise InputError(f"{path}: {fault}. Use the file as downloaded.") from None
    yield pa.concat_tables(tables)
