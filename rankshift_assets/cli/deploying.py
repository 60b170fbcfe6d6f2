"""`export`, `predict` and `meds-predictions`."""

import sys
from pathlib import Path

import pyarrow.parquet

from rankshift_assets.api import load_results
from rankshift_assets.engine.files import atomic_write, sha256
from rankshift_assets.errors import InputError
from rankshift_assets.pipeline.publishing.results import Damaged, damaged_files
from rankshift_assets.sources.meds.evaluation import for_evaluation


def _warn(texts: list[str]) -> None:
    for text in texts:
        print(f"Warning: {text}", file=sys.stderr)


def export(study: Path, out: Path, to: Path, algorithm: str | None, *, tested: bool) -> None:
    from rankshift_assets.config.loading import load_study
    from rankshift_assets.deployed.model import read_recipe
    from rankshift_assets.deployed.recipe import CARD, CODE, MEMBERS
    from rankshift_assets.learners.user_data import left_out
    from rankshift_assets.pipeline.project import Project
    from rankshift_assets.pipeline.publishing import exporting

    model = exporting.export(Project(load_study(study), out), to, algorithm, tested=tested)
    recipe = read_recipe(to)
    _warn(recipe.warnings)
    own_classes = {to: recipe.own_class} | {to / MEMBERS / each.algorithm: each.own_class for each in recipe.members}
    _warn([text for folder, own in own_classes.items() if own for text in left_out(own.data, folder / CODE)])
    made = "fitted anew and recalibrated" if model.recalibrated_on else "fitted anew"
    status = "It is a model that was tested." if tested else f"It was {made}, and is itself not validated."
    cases = f"{model.cases:,} cases" + (f" of {model.period}" if model.period else "")
    print(f"Wrote {model.algorithm}, trained on {cases}. {status} Read {to / CARD}.")


def _is_source_file(path: Path, folder: Path) -> bool:
    """Return whether the model's study read this file, by its checksum, or by its name if it has changed since."""
    from rankshift_assets.pipeline.publishing.results import read_lineage

    steps = read_lineage(folder)["steps"]
    files = [file for step in steps if step["asset"] == "release" for file in step["summary"]["files"]]
    names, checksums = {Path(file["file"]).name for file in files}, {file["sha256"] for file in files}
    return path.name in names or sha256(path) in checksums


def _check_replaceable(to: Path, folder: Path, inputs: list[Path], *, overwrite: bool) -> None:
    def is_within(path: Path) -> bool:
        return path.exists() and any(path.samefile(each) for each in (to, *to.resolve().parents))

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


def predict(folder: Path, cases: Path, measurements: Path | None, to: Path, *, overwrite: bool = False) -> None:
    from rankshift_assets.deployed.model import load_model

    if to.suffix.lower() not in (".csv", ".parquet") or not to.parent.is_dir():
        raise InputError("--to: name a .csv or a .parquet file, in a folder that exists.")
    if to.exists():
        _check_replaceable(to, folder, [path for path in (cases, measurements) if path], overwrite=overwrite)
    scored = load_model(folder).score(cases, measurements)
    risks = scored.risks.assign(data="synthetic") if scored.risks.attrs["synthetic"] else scored.risks
    with atomic_write(to) as draft:
        if to.suffix.lower() == ".parquet":
            risks.to_parquet(draft, index=False)
        else:
            ids = risks["case_id"].astype("str")
            is_formula = ids.str.match(r"[=+@-]") & ~ids.str.fullmatch(r"-\d+")
            risks.assign(case_id=ids.mask(is_formula, "'" + ids)).to_csv(draft, index=False)
    _warn(scored.warnings)
    print(f"Wrote {risks['risk'].count():,} risks to {to}.")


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
