"""`export` and `predict`."""

import sys
import tempfile
from pathlib import Path

from rankshift_assets.errors import InputError


def _warn(texts: list[str]) -> None:
    for text in texts:
        print(f"Warning: {text}", file=sys.stderr)


def export(study: Path, out: Path, to: Path, algorithm: str | None, *, tested: bool) -> None:
    from rankshift_assets.deployed.model import read_recipe
    from rankshift_assets.deployed.recipe import CARD
    from rankshift_assets.pipeline import exporting
    from rankshift_assets.pipeline.project import Project
    from rankshift_assets.study.loading import load_study

    model = exporting.export(Project(load_study(study), out), to, algorithm, tested=tested)
    _warn(read_recipe(to).warnings)
    made = "fitted anew and recalibrated" if model.recalibrated_on else "fitted anew"
    status = "It is a model that was tested." if tested else f"It was {made}, and is itself not validated."
    print(f"Wrote {model.algorithm}, trained on {model.cases:,} cases of {model.period}. {status} Read {to / CARD}.")


def predict(folder: Path, cases: Path, measurements: Path | None, to: Path, *, overwrite: bool = False) -> None:
    from rankshift_assets.deployed.model import load_model

    if to.suffix.lower() not in (".csv", ".parquet") or not to.parent.is_dir():
        raise InputError("--to: name a .csv or a .parquet file, in a folder that exists.")
    if to.exists() and any(path and path.exists() and to.samefile(path) for path in (cases, measurements)):
        raise InputError(f"--to: {to} is an input, and would be lost.")
    if to.exists() and not overwrite:
        raise InputError(f"--to: {to} exists. Choose another name, or pass --overwrite to replace it.")
    scored = load_model(folder).score(cases, measurements)
    risks = scored.risks.assign(data="synthetic") if scored.risks.attrs["synthetic"] else scored.risks
    with tempfile.TemporaryDirectory(dir=to.parent) as scratch:
        (draft := Path(scratch, to.name)).touch(0o600)
        if to.suffix.lower() == ".parquet":
            risks.to_parquet(draft, index=False)
        else:
            ids = risks["case_id"].astype("str")
            is_formula = ids.str.match(r"[=+@-]") & ~ids.str.fullmatch(r"-\d+")
            risks.assign(case_id=ids.mask(is_formula, "'" + ids)).to_csv(draft, index=False)
        draft.replace(to)
    _warn(scored.warnings)
    print(f"Wrote {risks['risk'].count():,} risks to {to}.")
