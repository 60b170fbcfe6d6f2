"""The `validate` and `recalibrate` commands."""

from pathlib import Path
from typing import Any

from rankshift_assets.cli.study_keys import IN_THE_MODELS_STUDY, saying_where_keys_go
from rankshift_assets.config.loading import as_yaml, validated
from rankshift_assets.engine.files import atomic_write, set_aside
from rankshift_assets.engine.results import digest
from rankshift_assets.operations.written_model import WrittenModel
from rankshift_assets.pipeline.publishing.folder import StudyFolder
from rankshift_assets.pipeline.validation_study import validation_study

KEYS_WITH_OPTIONS = (
    "outcome",
    "time",
    "time_zone",
    "id",
    "patient",
    "encounter",
    "site",
    "duplicates",
    "measurements",
    "missing",
)


def _signed(keys: str) -> str:
    """Return a study file's text under a comment that holds the text's checksum, so that a later edit can be seen."""
    return f"# Written by `rankshift validate` ({digest(keys)}). To change it, work on a copy.\n{keys}"


def validate(cases: Path, out: Path, name: str, **options: Any) -> None:
    """Write a study file that validates a model on `cases`, and run it. A study file that was edited is set aside."""
    from rankshift_assets.cli.run import run

    keys = validation_study(cases, name=name, **options)
    with saying_where_keys_go(KEYS_WITH_OPTIONS, "It belongs in a study file, for `rankshift run`."):
        folder = StudyFolder(out, validated(keys, Path.cwd(), "validate").name)
    folder.require_no_training()
    folder.create()
    file = folder.path / "study.yaml"
    text = _signed(as_yaml(keys))
    before = file.read_text(encoding="utf-8", errors="replace") if file.exists() else text
    if before != _signed(before.partition("\n")[2]):
        set_aside([file], folder.path)
    with atomic_write(file) as draft:
        draft.write_text(text, encoding="utf-8")
    advice = (
        f"Correct the data, or copy {file}, set the key under 'source' there, and give the copy to `rankshift run`."
    )
    if options.get("model"):
        advice += " Apart from `missing` and `derive`, the model's inputs follow the keys of the study that made it."
    how_to_watch = (
        f"To watch the model as the table grows, copy {file} to watch.yaml, change the copy's 'name', and run:"
        f" rankshift ui watch.yaml --out {out}"
    )
    with saying_where_keys_go(KEYS_WITH_OPTIONS, advice):
        run(file, out, closing=lambda _: print(how_to_watch))


def recalibrate(model: Path, cases: Path, to: Path, out: Path = Path("results"), **options: Any) -> None:
    """Write to `to` a copy of an exported model that is recalibrated on `cases`, and print what changed.

    The new model is recorded in the Dagster history under `out`, if there is one.
    """
    from rankshift_assets.cli.deploying import warn
    from rankshift_assets.orchestration.recalibrations import record_recalibration
    from rankshift_assets.pipeline.publishing.recalibrating import recalibrate

    with saying_where_keys_go(
        ["outcome", "time", "id", "patient", "encounter", "duplicates", "measurements", "missing"], IN_THE_MODELS_STUDY
    ):
        recipe = recalibrate(model, cases, to, **options)
    record_recalibration(out, to, recipe)
    written = WrittenModel.recalibrated(recipe, to)
    warn(written.warnings)
    print(written.summary)
