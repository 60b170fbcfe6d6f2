"""Digests of what files hold, whichever library wrote them."""

import hashlib
import json
from pathlib import Path

import pandas as pd

from rankshift_assets.engine.files import sha256


def frame_digest(frame: pd.DataFrame) -> str:
    """Of the columns' names, kinds and values, in their order."""
    whole = hashlib.sha256(json.dumps([[name, column.dtype.kind] for name, column in frame.items()]).encode())
    for _, column in frame.items():
        whole.update(pd.util.hash_pandas_object(column, index=False).to_numpy().tobytes())
    return whole.hexdigest()


def file_digest(path: Path) -> str:
    return frame_digest(pd.read_parquet(path)) if path.suffix == ".parquet" else sha256(path)
