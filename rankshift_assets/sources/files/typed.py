"""Opens the tables whose columns already have types: Parquet files, folders of Parquet files, and data frames."""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import pandas as pd
import pyarrow as pa
import pyarrow.dataset
import pyarrow.parquet

from rankshift_assets.errors import InputError
from rankshift_assets.sources.files.sheet import Batch, Opener, Sheet, numbered

BATCH_ROWS = 250_000


@dataclass(frozen=True)
class ParquetFolder:
    """The Parquet files of one table. A subfolder named `year=2019` gives its rows that column."""

    path: Path
    files: tuple[Path, ...]

    @classmethod
    def at(cls, path: Path) -> "ParquetFolder":
        """Find the Parquet files under `path`, except those with a file or folder name that begins with "." or "_"."""

        def is_data(file: Path) -> bool:
            return file.is_file() and not any(part.startswith((".", "_")) for part in file.relative_to(path).parts)

        files = tuple(filter(is_data, sorted(path.rglob("*.parquet"))))
        if not files:
            raise InputError(f"{path} is a folder with no Parquet file in it. Name the table's file.")
        return cls(path, files)

    def dataset(self) -> pyarrow.dataset.Dataset:
        """Open the files as one dataset with all their columns. Raise an InputError if their types conflict."""
        files = list(map(str, self.files))
        options = {"format": "parquet", "partitioning": "hive", "partition_base_dir": str(self.path)}
        dataset = pyarrow.dataset.dataset(files, **options)
        schemas = [part.physical_schema for part in dataset.get_fragments()]
        try:
            schema = pa.unify_schemas([*schemas, dataset.schema], promote_options="permissive")
        except pa.ArrowException as error:
            raise InputError(f"{self.path}: its files are not of one table. {error}.") from None
        return pyarrow.dataset.dataset(files, schema, **options)


def _unnested_names(schema: pa.Schema) -> list[str]:
    return [field.name for field in schema if not pa.types.is_nested(field.type)]


def open_parquet(opener: Opener) -> Sheet:
    with opener() as file:
        parquet_file = pyarrow.parquet.ParquetFile(file)
        header = _unnested_names(parquet_file.schema_arrow)
        rows = parquet_file.metadata.num_rows

    def batches(positions: list[int]) -> Iterator[Batch]:
        names = [header[position] for position in positions]
        with opener() as file:
            record_batches = pyarrow.parquet.ParquetFile(file, pre_buffer=False).iter_batches(BATCH_ROWS, columns=names)
            yield from numbered(batch.select(names) for batch in record_batches)

    return Sheet(header, batches, rows)


def open_folder(folder: ParquetFolder) -> Sheet:
    dataset = folder.dataset()
    header = _unnested_names(dataset.schema)

    def batches(positions: list[int]) -> Iterator[Batch]:
        names = [header[position] for position in positions]
        return numbered(dataset.to_batches(names, batch_size=BATCH_ROWS, batch_readahead=1, fragment_readahead=1))

    return Sheet(header, batches, dataset.count_rows())


def as_arrow(column: pd.Series) -> pa.Array:
    """Convert a column to Arrow. Mixed objects, and pandas's own types such as periods, become text."""
    try:
        array = pa.array(column)
    except (pa.ArrowException, OverflowError):
        return pa.array(column.astype("str"))
    arrow_type = array.type.value_type if pa.types.is_dictionary(array.type) else array.type
    return pa.array(column.astype("str")) if isinstance(arrow_type, pa.BaseExtensionType) else array


def with_named_index(frame: pd.DataFrame) -> pd.DataFrame:
    """Turn each named level of the frame's index into a column, unless a column already has that name."""
    return frame.reset_index([level for level in frame.index.names if level and level not in frame.columns])


def open_frame(frame: pd.DataFrame) -> Sheet:
    def batches(positions: list[int]) -> Iterator[Batch]:
        yield pd.RangeIndex(1, len(frame) + 1).to_numpy(), [as_arrow(frame.iloc[:, position]) for position in positions]

    return Sheet(list(map(str, frame.columns)), batches, len(frame))
