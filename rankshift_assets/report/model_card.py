"""The card of an exported model: what it is, what was validated, and what was not."""

import re
from dataclasses import dataclass

from rankshift_assets.analysis.metrics.bootstrap import Interval
from rankshift_assets.analysis.shift.updating import Updating
from rankshift_assets.report.cautions import Caution
from rankshift_assets.report.clinical_sentences import subgroup_fault_text
from rankshift_assets.report.results import StudyResults
from rankshift_assets.report.sections.updating import section as updating_section

LEAKS = ("known_leak", "vouched_predictor")
SHARING = """\
## Before you share or open it

- The folder holds no table of patients. Categories and signals that fewer than 10 patients had are not named, and
  medians, ranges and the built-in trees' thresholds come from values that were pooled in groups of 10 patients or more.
- That is not anonymity. A tree's leaf can rest on one or two patients' outcomes, and risks can hint at who was in
  training. A class of your own may keep whole rows. The study's rules are copied as you wrote them. Treat the folder
  as the data's agreement asks.
- `model.joblib` is a pickle, and opening one runs code. Open only a folder whose source you trust.
"""


@dataclass(frozen=True)
class ExportSummary:
    algorithm: str
    is_tested: bool
    period: str | None
    """None in a study without eras."""
    cases: int
    recalibrated_on: int
    inputs: list[str]
    signals: list[str]
    members: tuple[str, ...]
    updating: Updating | None
    """The backtest of this algorithm, if there is one."""


def _plain(text: str) -> str:
    """Escape Markdown, so that users' names stay text."""
    return re.sub(r"([\\`*\[\]<>|&]|(?<!\w)_|_(?!\w))", r"\\\1", " ".join(text.split()))


def _range(found: Interval) -> str:
    return f"{found.estimate:.3f} ({found.low:.3f} to {found.high:.3f})"


def leak_warnings(results: StudyResults) -> list[str]:
    """Return the study's warnings that a predictor may not have been known in time. They hold for every algorithm."""
    return [each.text for each in results.answer.warnings if each.kind in LEAKS]


def warnings_of(results: StudyResults, algorithm: str) -> list[Caution]:
    """Return the study's warnings of one algorithm. Every algorithm's subgroups are checked."""
    found = [each for each in results.answer.warnings if each.algorithm == algorithm and each.kind != "subgroup_fault"]
    if text := subgroup_fault_text(results, algorithm, results.names(algorithm)):
        found.append(Caution(kind="subgroup_fault", algorithm=algorithm, text=text))
    return found


def _status(model: ExportSummary) -> str:
    fitted = f"It was trained on {model.cases:,} cases" + (f" of {model.period}" if model.period else "")
    if model.is_tested:
        design = "split by time" if model.period else "first fold of sites"
        return f"**This is a model that was tested:** the first seed of the {design}. {fitted}."
    recalibrated = (
        f", and recalibrated on {model.recalibrated_on:,} of the latest others" if model.recalibrated_on else ""
    )
    left = "later patients" if model.period else "other sites"
    return (
        f"**This model itself has not been validated.** {fitted}{recalibrated}, so no {left} are left to test"
        " it on. It has the hyperparameters of tested models. Check it on new patients before relying on it."
    )


def _validated(results: StudyResults, model: ExportSummary) -> str:
    clinical = next(row for row in results.clinical if (row.design, row.algorithm) == (results.target, model.algorithm))
    rows = {
        "AUROC": clinical.auroc,
        "AUPRC": clinical.auprc,
        "Brier score": clinical.brier,
        "Observed over expected outcomes": clinical.observed_over_expected,
        "Calibration slope": clinical.slope,
    }
    tested = next(
        size for size in [*results.splits, *results.held_out] if (size.design, size.split) == (results.target, "test")
    )
    eras = results.study.eras or {"train": "other sites", "test": "sites that they had never seen"}
    return (
        f"These figures are the mean over the seeds of models trained on {eras['train']}, and tested on"
        f" {tested.cases:,} cases of {eras['test']}, of which {tested.positives:,} were seen to have the"
        " outcome."
        f"{'' if model.is_tested else ' They are not figures of the model in this folder.'}"
        " The algorithm was chosen with these cases' help, so expect a little less.\n\n"
        "| Measure | Value (95% interval) |\n|---|---|\n"
        + "\n".join(f"| {name} | {_range(found)} |" for name, found in rows.items() if found)
    )


def _advice(results: StudyResults, model: ExportSummary) -> list[str]:
    answer, name = results.answer, results.names(model.algorithm)
    checks_of_it = next((each for each in answer.fitness if each.algorithm == model.algorithm), None)
    lines = [answer.headline]
    if model.algorithm != answer.recommended:
        standing = (
            "The data could not tell the two apart"
            if model.algorithm in answer.as_good
            else f"It found {name} clearly behind"
        )
        lines = [f"The study recommends {results.names(answer.recommended)}, and not {name}. {standing}."]
    if not checks_of_it:
        lines.append(f"The study did not check whether {name} is fit for use. Judge that by the figures above.")
    lines += [each.text for each in warnings_of(results, model.algorithm)]
    lines += [each.text for each in answer.warnings if each.algorithm is None and each.kind not in LEAKS]
    if model.recalibrated_on:
        lines.append("That is of the tested models. This one has been recalibrated, but not tested since.")
    if model.updating and model.updating.recommended:
        backtest = updating_section(model.updating, checks_of_it)
        lines.append(" ".join(["Would updating have helped?", backtest.answer, *backtest.sentences]))
    if results.cohort and (checks := [each.check.replace("_", " ") for each in results.cohort.warnings]):
        # Their findings can name a rare signal or count a few patients.
        lines.append(f"These checks of the data gave warnings, which the study's report lists: {', '.join(checks)}.")
    return lines


def model_card(results: StudyResults, model: ExportSummary) -> str:
    synthetic = "**Synthetic data: it learnt from made-up patients, and says nothing about real ones.**\n\n"
    signals = f"\n\nSignals: {_plain(', '.join(model.signals))}." if model.signals else ""
    members = (
        f"\n\nIts risk is the mean of those of {_plain(', '.join(map(results.names, model.members)))}."
        if model.members
        else ""
    )
    leaks = "".join(f"**Warning:** {_plain(text)}\n\n" for text in leak_warnings(results))
    points = "\n".join(f"- {_plain(line)}" for line in _advice(results, model))
    return f"""\
# {_plain(results.names.heading(model.algorithm))}, from the study {_plain(results.study.name)}

{synthetic if results.source.synthetic else ""}{leaks}{_status(model)}

## What it predicts

{_plain(results.study.description)}

Predictors of a case: {_plain(", ".join(model.inputs)) or "none"}.{signals}{members}

## What was validated

{_validated(results, model)}

## What the study advises

{points}

## Use

```sh
rankshift predict FOLDER CASES --to risks.csv
```

`recipe.json` holds the rules that turn raw files into predictors, and the libraries' versions. `lineage.json`
traces the study's results to the checksums of release {_plain(results.source.release)}.

{SHARING}"""
