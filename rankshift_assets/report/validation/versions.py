"""What the report says of a log in which the model's version changed: which version is live, and how the others did."""

from rankshift_assets.analysis.validation.judging import ModelValidation
from rankshift_assets.analysis.validation.model_facts import ModelFacts
from rankshift_assets.analysis.validation.versions import VersionFigures
from rankshift_assets.engine.results import Json
from rankshift_assets.report.cells import Named, Number, Table
from rankshift_assets.report.section import Section
from rankshift_assets.report.small_groups import MASKED, TOO_FEW, joined, masking_note

METHODS = (
    "Only the live version of the model was judged: the one that gave the latest scores or, if several did, the one of"
    " them that began last."
)


def on_whom(model: ModelFacts) -> list[str]:
    """Return the sentence that names the version that was judged, or nothing if the table has no column of versions."""
    if model.live_version is None:
        return []
    text = f"Only the scores of the live version, '{model.live_version}', count."
    others = [figures for figures in model.versions if figures.version != model.live_version]
    if not others:
        return [f"All of them are of version '{model.live_version}'."] if model.versions else [text]
    return [f"{text} The report shows the other {'versions' if len(others) > 1 else 'version'} as history."]


def of_all(model: ModelFacts) -> str:
    """Return " of all versions", to follow a count that is not of the live version alone, if the table has others."""
    has_others = any(figures.version != model.live_version for figures in model.versions)
    return " of all versions" if has_others else ""


def _row(figures: VersionFigures, live_version: str) -> Json:
    row: Json = {
        "Version": figures.version,
        "State": "live" if figures.version == live_version else "history",
        "Cases": MASKED if figures.cases is None else figures.cases,
    }
    for column, time in {"From": figures.first, "To": figures.last}.items():
        row[column] = f"{time:.12g}" if isinstance(time, float) else time
    row["AUROC"] = Number.of(figures.auroc, ".2f") if figures.auroc else Named("", TOO_FEW)
    if figures.observed_over_expected:
        row["O/E"] = Number.of(figures.observed_over_expected, ".2f")
    return row


def section(name: str, validation: ModelValidation) -> Section | None:
    """Return the section on a model's versions, or None if no version but the live one has cases."""
    live_version = validation.model.live_version
    versions = validation.model.versions
    if live_version is None or all(figures.version == live_version for figures in versions):
        return None
    rows = [_row(figures, live_version) for figures in versions]
    note = joined("The times are those of each version's first and last case with a known outcome.", masking_note(rows))
    return Section(
        "How did its other versions do?",
        f"Version '{live_version}' is live, and the rest of this report is about that version alone.",
        ["The versions scored different patients, so a difference between them may come from the patients."],
        tables={"versions": Table("Each version on the patients whom it scored, with 95% intervals", rows, note)},
        methods=METHODS,
    )
