"""The commands `export`, which takes a model out of a study, and `predict`, which scores cases with that model."""

import sys
from collections.abc import Sequence
from pathlib import Path

import pandas as pd

from rankshift_assets.cli.study_keys import IN_THE_MODELS_STUDY, saying_where_keys_go
from rankshift_assets.deployed.model import NO_CAUSE, load_model
from rankshift_assets.engine.files import atomic_write, remove_dead_drafts, sha256
from rankshift_assets.engine.records import read_model_lineage
from rankshift_assets.engine.scratch import removed_on_termination
from rankshift_assets.errors import InputError
from rankshift_assets.report.card.status import status


def warn(texts: list[str]) -> None:
    """Print each text as a warning on standard error."""
    for text in texts:
        print(f"Warning: {text}", file=sys.stderr)


def export(study: Path, out: Path, to: Path, algorithm: str | None, *, tested: bool) -> None:
    """Export a study's model to the folder `to`, and record the export in Dagster's history."""
    from rankshift_assets.config.loading import load_study
    from rankshift_assets.operations.exporting import export_model
    from rankshift_assets.pipeline.project import Project

    written = export_model(Project(load_study(study), out), to, algorithm, tested=tested)
    warn(written.warnings)
    print(written.summary)


def _is_source_file(path: Path, folder: Path) -> bool:
    """Return whether a file has the name or the checksum of a data file that the model in `folder` was made from."""
    steps = read_model_lineage(folder).steps
    files = [file for step in steps if step.asset == "release" for file in step.summary["files"]]
    names = {Path(file["file"]).name for file in files}
    checksums = {file["sha256"] for file in files}
    return path.name in names or sha256(path) in checksums


def _check_replaceable(to: Path, folder: Path, inputs: list[Path], *, overwrite: bool) -> None:
    """Raise an `InputError` unless the existing file `to` may be replaced by the risks of the model in `folder`."""

    def is_within(path: Path) -> bool:
        """Return whether `to` is this path or lies inside it."""
        return path.exists() and any(path.samefile(candidate) for candidate in (to, *to.resolve().parents))

    if to.is_dir():
        raise InputError(f"--to: {to} is a folder. Choose another name.")
    if any(map(is_within, inputs)):
        raise InputError(f"--to: {to} is an input, and would be lost. Choose another name.")
    if is_within(folder):
        raise InputError(f"--to: {to} lies in the model's folder, and would be lost. Choose another name.")
    if _is_source_file(to, folder):
        raise InputError(f"--to: {to} is a source file of the model's study, and would be lost. Choose another name.")
    if not overwrite:
        raise InputError(f"--to: {to} exists. Choose another name, or pass --overwrite to replace it.")


def _write_csv(risks: pd.DataFrame, file: Path) -> None:
    """Write risks as CSV. A case id that a spreadsheet would take for a formula gets an apostrophe in front."""
    ids = risks["case_id"].astype("str")
    is_formula = ids.str.match(r"[=+@-]") & ~ids.str.fullmatch(r"-\d+")
    risks.assign(case_id=ids.mask(is_formula, "'" + ids)).to_csv(file, index=False)


def predict(
    folder: Path,
    cases: Path,
    measurements: Path | None,
    to: Path,
    *,
    extra_columns: Path | None = None,
    overwrite: bool = False,
    explain: bool = False,
    accept_drift: bool = False,
    accept_missing: bool = False,
    missing: Sequence[str] = (),
) -> None:
    """Score new cases with the exported model in `folder`, and write their risks to the file `to`."""
    if to.suffix.lower() not in (".csv", ".parquet") or not to.parent.is_dir():
        raise InputError("--to: name a .csv or a .parquet file, in a folder that exists.")
    if to.exists():
        _check_replaceable(
            to, folder, [path for path in (cases, measurements, extra_columns) if path], overwrite=overwrite
        )
    model = load_model(folder)
    with saying_where_keys_go(["missing", "measurements"], IN_THE_MODELS_STUDY):
        scored = model.score(
            cases,
            measurements,
            extra_columns=extra_columns,
            explain=explain,
            accept_drift=accept_drift,
            accept_missing=accept_missing,
            missing=missing,
        )
    risks = scored.risks.assign(data="synthetic") if scored.risks.attrs["synthetic"] else scored.risks
    remove_dead_drafts(to.parent)
    with atomic_write(to) as draft, removed_on_termination(draft.parent):
        if to.suffix.lower() == ".parquet":
            risks.to_parquet(draft, index=False)
        else:
            _write_csv(risks, draft)
    warn(scored.warnings)
    count = risks["risk"].count()
    sentences = [f"Wrote {count:,} {'risk' if count == 1 else 'risks'} to {to}.", *status(model.recipe)]
    if explain:
        sentences.append(NO_CAUSE)
    print(" ".join(sentences))
