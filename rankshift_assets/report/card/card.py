"""Writes an exported model's card from its recipe: what the model is, what was validated, and how to run it."""

from rankshift_assets.analysis.shift.batch_drift import TrainingProfile
from rankshift_assets.deployed.check_cases import TOLERANCE
from rankshift_assets.deployed.inputs import input_names
from rankshift_assets.deployed.recipe import NO_PROBABILITIES, ONNX, Alert, Recipe
from rankshift_assets.report.card.alert_change import alert_change
from rankshift_assets.report.card.equation import equation_in_words
from rankshift_assets.report.card.findings import FIGURES, OF_ANY_FIT
from rankshift_assets.report.card.markdown import code_block, plain, table
from rankshift_assets.report.card.status import status
from rankshift_assets.report.card.tables import tables_in_words, usual_values
from rankshift_assets.report.cells import Number
from rankshift_assets.report.names import proper
from rankshift_assets.sources.input_rules import InputRules

SYNTHETIC = "**Synthetic data: it learnt from made-up patients, and says nothing about real ones.**"
LEAST_RUNTIME = "1.17"
"""The oldest version of ONNX Runtime that has all the operators in an exported file."""
SCRIPT = f"""\
With onnxruntime and NumPy alone, this script scores the made-up cases of `check_cases.json`, and fails if the \
installation gives other risks. For a case of your own, put its values in their place, as in `{{"age": [[71]]}}`. The \
file itself flags nothing, and applies neither the study's `include` rules nor its `derive`.

```python
import json, os
os.environ["ORT_DISABLE_TELEMETRY"] = "1"  # or ONNX Runtime reports its use to its maker
import numpy as np, onnxruntime
model = onnxruntime.InferenceSession("model.onnx")
check = json.load(open("check_cases.json"))
types = {{"tensor(float)": np.float32, "tensor(string)": object, "tensor(bool)": bool}}
cases = {{each.name: np.array(check["inputs"][each.name], types[each.type]) for each in model.get_inputs()}}
(risk,) = model.run(["risk"], cases)
assert np.abs(risk - check["risk"]).max() <= {TOLERANCE:g}
print(risk)
```"""
SHARING = """\
- The folder holds no table of patients. Categories and signals that fewer than 10 patients had are not named, and
  medians, ranges and the built-in trees' thresholds come from values that were pooled in groups of 10 patients or more.
- That is not anonymity. A tree's leaf can rest on one or two patients' outcomes, and risks can hint at who was in
  training. A class of your own may keep whole rows. The study's rules are copied as you wrote them. Treat the folder
  as the data's agreement asks."""
PICKLED = """
- `model.joblib` is a pickle. Opening it runs code, and needs rankshift and the libraries that made it. Open only a
  folder whose source you trust."""


def _input_row(profile: TrainingProfile, name: str, rules: InputRules | None) -> list[str]:
    input_type = "float32" if profile.levels is None else "string"
    is_flag = rules is not None and rules.of(profile.predictor).is_flag
    return [name, input_type, "1 or 0" if is_flag else usual_values(profile), f"{profile.known:.0%}"]


def _inputs(recipe: Recipe) -> list[str]:
    names = input_names(recipe.inputs)
    profiles = {profile.predictor: profile for profile in recipe.profiles}
    rules = recipe.input_rules
    rows = [_input_row(profiles[name], input_name, rules) for name, input_name in names.items()]
    text = (
        'Each input has the shape (cases, 1). A missing number is NaN, and a missing category is "". Categories are'
        " spelt exactly as here; any other counts as a rare one. The usual range holds the middle 98% of the training"
        " cases, in the units of the study's data."
    )
    paragraphs = (
        [text, table(["Input", "Type", "Usual range, or categories", "Known in training"], rows)] if rows else []
    )
    paragraphs += [f"The predictor {name} is the input {plain(names[name])}." for name in names if names[name] != name]
    if recipe.learnt.signals:
        paragraphs.append(f"Signals count within a window of {recipe.window_hours} hours.")
    if recipe.channels:
        signal_profiles = [recipe.profiles_by_input.get(name) for name in recipe.channels]
        rows = [
            [str(position), name, usual_values(profile) if profile else ""]
            for position, (name, profile) in enumerate(zip(recipe.channels, signal_profiles, strict=True))
        ]
        paragraphs += [
            f"`values` (float32) and `mask` (bool) have the shape (cases, {recipe.window_hours}, {len(rows)}): each"
            " hour's mean of each signal, and whether there was a reading.",
            table(["Position", "Signal", "Usual range of a case's mean, or of its first value"], rows),
        ]
    return paragraphs


def _own_columns(rules: InputRules) -> list[str]:
    if rules.query is None:
        return [rules.own_columns]
    return [rules.own_columns, code_block(rules.query, "sql")]


def _alert(alert: Alert, recipe: Recipe) -> list[str]:
    aims = {
        "sensitivity": f"a sensitivity of {alert.target:.0%}",
        "alerts_per_1000": f"{alert.target:g} alerts in 1,000",
    }
    cases = "the cases that recalibrated it" if recipe.recalibrations else "its validation cases"
    if recipe.training.is_tested:
        cases = "the study's validation cases"
    reason = f"It was chosen for {aims[alert.aim]} on {cases}." if alert.aim in aims else "That threshold is fixed."
    rule = f"`predict` raises an alert where the risk is at least **{alert.threshold:g}**. {reason}"
    return [rule, alert_change(recipe)]


def _validated(recipe: Recipe) -> list[str]:
    tested = recipe.tested
    if not tested:
        return []
    caveat = "" if recipe.training.is_tested else " They are not figures of the model in this folder."
    if recipe.training.class_weights:
        caveat += " The tested models had class weights and no recalibration, which makes their risks too high."
    basis = "the mean over the seeds of"
    if tested.is_of_mean_risk:
        basis = "from several seeds of"
        caveat += " All but the slope are of the seeds' mean risk, which tends to score better than one model does."
    if not tested.not_recommended:
        caveat += " The study used these same cases to choose the algorithm, so expect a little less on new cases."
    return [
        f"These figures are {basis} models trained on {tested.trained_on}, and tested on"
        f" {tested.cases:,} cases of {tested.tested_on}, of which {tested.positives:,} were seen to have the outcome."
        f"{caveat}",
        table(
            ["Measure", "Value (95% interval)"],
            ([FIGURES[name], str(Number.of(interval))] for name, interval in tested.figures.items()),
        ),
    ]


def _advice(recipe: Recipe) -> list[str]:
    if not recipe.advice:
        return []
    findings = "\n".join(f"- {plain(line)}" for line in recipe.advice)
    if recipe.training.is_tested:
        return [findings]
    caveat = (
        "These findings are about the models that the study tested. The model in this folder was refitted or"
        " recalibrated afterwards, and may have other faults."
    )
    return [caveat, findings]


def _explanations(recipe: Recipe) -> str:
    limits = recipe.explained_risks
    if limits is None:
        return ""
    return (
        f"`predict --explain` explains any risk under {limits[0]:.3g} as {limits[0]:.3g}, and any risk over"
        f" {limits[1]:.3g} as {limits[1]:.3g}, because the model cannot tell such risks apart reliably."
    )


def _without_rankshift(recipe: Recipe) -> list[str]:
    needs = f"`{ONNX}` alone needs ONNX Runtime {LEAST_RUNTIME} or newer, on any system."
    if recipe.sha256:
        needs += f" Check each copy by its SHA-256, as check cases can miss a damaged file: `{recipe.sha256[ONNX]}`."
    return [needs, SCRIPT]


def _origin(recipe: Recipe) -> str:
    origin = recipe.origin
    results = "a study"
    if origin.results:
        results = f"the results `{origin.results}` of release {plain(origin.release or '')}"
    if origin.parent:
        return f"Recalibrated on {origin.date} from the model `{origin.parent}`, which came from {results}."
    return f"Exported on {origin.date} from {results}."


def model_card(recipe: Recipe) -> str:
    """Return the text of `MODEL_CARD.md`."""
    mean = f"Its risk is the mean of those of {plain(', '.join(map(proper, recipe.members)))}."
    command = "```sh\nrankshift predict FOLDER CASES --to risks.csv\n```"
    files = (
        "`recipe.json` holds the rules that turn raw files into these inputs. `lineage.json` traces the model to the"
        " checksums of its data. rankshift runs on Linux and macOS, and on Windows it needs WSL."
    )
    outcome = f"It predicts {plain(recipe.outcome)}." if recipe.outcome else ""
    rules = recipe.input_rules
    is_pickled = any(file.is_pickle for file in recipe.files)
    sections = {
        "What it predicts": [outcome, plain(recipe.description), mean if recipe.members else ""],
        "The study's own columns": _own_columns(rules) if rules else [],
        "What was validated": _validated(recipe),
        "What the study advises": _advice(recipe),
        "Its alert": _alert(recipe.alert, recipe) if recipe.alert else [],
        "On another hospital's data": tables_in_words(recipe, rules) if rules else [],
        "Inputs": _inputs(recipe),
        "The equation": equation_in_words(recipe.equation, recipe.recalibrations) if recipe.equation else [],
        "Use": [command, files, _explanations(recipe), *(_without_rankshift(recipe) if recipe.is_portable else [])],
        "Before you share it": [SHARING + (PICKLED if is_pickled else "")],
    }
    verdict, detail = status(recipe)
    paragraphs = [f"# {plain(proper.heading(recipe.algorithm))}, from the study {plain(recipe.study)}"]
    if recipe.synthetic:
        paragraphs.append(SYNTHETIC)
    paragraphs += [f"**Warning:** {plain(caution.text)}" for caution in recipe.cautions if caution.kind in OF_ANY_FIT]
    if not recipe.gives_probabilities:
        paragraphs.append(f"**Warning:** {NO_PROBABILITIES}")
    paragraphs += [f"**{verdict}** {detail}", _origin(recipe)]
    for title, texts in sections.items():
        body = [text for text in texts if text]
        if body:
            paragraphs += [f"## {title}", *body]
    return "\n\n".join(paragraphs) + "\n"
