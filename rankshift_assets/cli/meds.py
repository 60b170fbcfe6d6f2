"""`meds-predictions`."""

from pathlib import Path

import pyarrow.parquet

from rankshift_assets.api import load_results
from rankshift_assets.engine.files import atomic_write
from rankshift_assets.errors import InputError
from rankshift_assets.pipeline.published import Damaged, damaged_files
from rankshift_assets.sources.meds.evaluation import for_evaluation


def predictions(folder: Path, to: Path) -> None:
    results = load_results(folder)
    if results.path and (damaged := {"predictions.parquet", "cohort.parquet"} & set(damaged_files(results.path))):
        raise Damaged(results.path / min(damaged))
    models = dict(for_evaluation(results.predictions, results.cohort))
    if to.exists() and (not to.is_dir() or any(to.iterdir())):
        raise InputError(f"{to} is not an empty folder. Choose another --to, so that no older file mixes with these.")
    to.mkdir(mode=0o700, parents=True, exist_ok=True)
    for name, table in models.items():
        with atomic_write(to / f"{name}.parquet") as draft:
            pyarrow.parquet.write_table(table, draft)
    synthetic = " They are synthetic." if results.summary["source"]["synthetic"] else ""
    print(f"Wrote {len(models):,} files to {to}. They hold patient rows.{synthetic}")
