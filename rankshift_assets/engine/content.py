"""Digests of what files hold, whichever library wrote them."""

import hashlib
import json
from pathlib import Path

import pandas as pd


def frame_digest(frame: pd.DataFrame) -> str:
    """Of the columns' names, kinds and values, in their order."""
    whole = hashlib.sha256(json.dumps([[name, column.dtype.kind] for name, column in frame.items()]).encode())
    for _, column in frame.items():
        whole.update(pd.util.hash_pandas_object(column, index=False).to_numpy().tobytes())
    return whole.hexdigest()


def file_digest(path: Path) -> str:
    if path.suffix == ".parquet":
        return frame_digest(pd.read_parquet(path))
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
