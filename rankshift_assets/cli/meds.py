"""The command `meds-predictions`, which writes a study's test predictions for the package meds-evaluation."""

from pathlib import Path

import pyarrow.parquet

from rankshift_assets.api.results import load_results
from rankshift_assets.engine.files import atomic_write
from rankshift_assets.engine.scratch import removed_on_termination
from rankshift_assets.errors import InputError
from rankshift_assets.pipeline.publishing.results import Damaged, damaged_files
from rankshift_assets.sources.meds.evaluation import for_evaluation


def predictions(folder: Path, to: Path) -> None:
    """Write the test predictions of a MEDS study's results to the folder `to`, as files for meds-evaluation."""
    results = load_results(folder)
    if results.path:
        damaged = damaged_files(results.path)
        for name in ("cohort.parquet", "predictions.parquet"):
            if name in damaged:
                raise Damaged(results.path / name)
    models = dict(for_evaluation(results.predictions, results.cohort))
    if to.exists() and (not to.is_dir() or any(to.iterdir())):
        raise InputError(f"{to} is not an empty folder. Choose another --to, so that no older file mixes with these.")
    to.mkdir(mode=0o700, parents=True, exist_ok=True)
    for name, table in models.items():
        with atomic_write(to / f"{name}.parquet") as draft, removed_on_termination(draft.parent):
            pyarrow.parquet.write_table(table, draft)
    synthetic = " They are synthetic." if results.summary["source"]["synthetic"] else ""
    print(f"Wrote {len(models):,} files to {to}. They hold patient rows.{synthetic}")
