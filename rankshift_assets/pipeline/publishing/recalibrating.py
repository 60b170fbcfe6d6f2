"""Recalibrates an exported model on new cases with outcomes, and writes the result as a new export."""

import datetime as dt
import itertools
import math
import shutil
import uuid
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

import pandas as pd

from rankshift_assets.analysis.clinical.alerts import ConfusionTable, aim_of, threshold_for
from rankshift_assets.analysis.clinical.calibration import RISKS_OFF
from rankshift_assets.analysis.monitoring.stream import scores_with_new_outcomes
from rankshift_assets.analysis.shift.periods import FEWEST_COMPARED
from rankshift_assets.analysis.shift.recalibration import Recalibration
from rankshift_assets.analysis.validation.judging import MOST_LOST, watch
from rankshift_assets.analysis.validation.model_facts import ModelFacts
from rankshift_assets.config.loading import validated
from rankshift_assets.config.study import AlertConfig
from rankshift_assets.deployed.check_cases import made_up_cases, write_checks
from rankshift_assets.deployed.disclosure import bare_lineage
from rankshift_assets.deployed.model import ExportedModel
from rankshift_assets.deployed.onnx_file import with_recalibration
from rankshift_assets.deployed.recipe import CODE, ONNX, Alert, AlertLoad, RecalibrationRecord, Recipe
from rankshift_assets.deployed.runtime import OnnxModel
from rankshift_assets.deployed.writing import require_the_same
from rankshift_assets.designs.sizes import period_in_words
from rankshift_assets.engine.records import Manifest, read_model_lineage
from rankshift_assets.engine.results import Json
from rankshift_assets.engine.scratch import scratch_folder
from rankshift_assets.engine.step import Workspace
from rankshift_assets.errors import InputError
from rankshift_assets.pipeline.graph import Graph
from rankshift_assets.pipeline.learnt_patients import LearntPatients
from rankshift_assets.pipeline.project import Project
from rankshift_assets.pipeline.publishing.exporting import require_empty, write_model
from rankshift_assets.pipeline.validation_study import validation_study
from rankshift_assets.report.card.findings import cautions_after_recalibration
from rankshift_assets.report.names import capital
from rankshift_assets.report.validation.headline import new_categories, stuck_scores
from rankshift_assets.report.validation.inputs import damaged_inputs
from rankshift_assets.sources.censoring import can_be_scored
from rankshift_assets.sources.cohort import AttritionRow
from rankshift_assets.sources.eras import last_bound

TOO_FEW_SINCE_A_CHANGE = (
    f"The model's performance changed so recently that fewer than {FEWEST_COMPARED} cases with the outcome, or without"
    " it, have come since. Earlier cases would give a wrong correction, so wait for more."
)


def _too_few(attrition: list[AttritionRow]) -> str:
    """Return the message for too few cases. It names the first rule, if any, that excluded over half of the cases."""
    text = (
        f"Recalibrating needs {FEWEST_COMPARED} cases with the outcome and {FEWEST_COMPARED} without, and better"
        " 100. They must be later than those that the model learnt from, or of other patients where it has no dates,"
        " and their outcomes must have arrived."
    )
    for before, after in itertools.pairwise(attrition):
        if after.cases < before.cases / 2:
            return f"{text} Most cases failed this rule: {after.step}."
    return text


@dataclass(frozen=True)
class ScoredCases:
    """The new cases that count for a recalibration, with the parent model's risks."""

    rows: pd.DataFrame
    facts: ModelFacts
    lineage: list[Manifest]
    source_kind: str
    is_synthetic: bool
    learnt: LearntPatients | None
    """The files that list the patients from whom the model being recalibrated has learnt. It is None unless the user
    gave the results of that model's study."""


def _scored_cases(study_keys: Json) -> ScoredCases:
    """Return new cases with an exported model's risks for them, or raise an `InputError` if they are unfit.

    `study_keys` are the settings of a study that validates the model on these cases. It is run in a temporary folder.
    """
    with scratch_folder() as scratch:
        project = Project(validated(study_keys, Path.cwd()), scratch)
        graph = Graph(project.snapshot())
        store = project.folder.store
        run_id = str(uuid.uuid4())
        assert graph.validation is not None
        (scoring,) = graph.validation.models
        entries = store.make_with_inputs([scoring], run_id, project.connect)
        cohort = entries[scoring.cohort].result
        if cohort.share_lost > MOST_LOST:
            raise InputError(f"{cohort.share_lost:.0%} of the outcomes are missing, so the others may not be typical.")
        facts = entries[scoring].result
        if facts.late_outcomes:
            raise InputError(facts.late_outcomes.refusal)
        if facts.scores_stuck is not None:
            raise InputError(f"The model cannot be recalibrated: {stuck_scores(facts.scores_stuck)}. Check its inputs.")
        rows = scoring.cases(Workspace(entries, scratch, project.connect))
        # Cases from before a change would pull the new risks back towards a time that is over.
        since = watch(rows, facts, graph.study.analysis.monitor, cohort.share_lost).current_since
        if since is not None:
            rows = rows[rows["time"] >= since]
        if "encounter_id" in rows:
            # Scores that share an event would count it many times, and make a chance slope look certain.
            rows = scores_with_new_outcomes(rows, scoring.horizon_hours)
        if rows.empty or not can_be_scored(rows, FEWEST_COMPARED):
            raise InputError(_too_few(cohort.attrition) if since is None else TOO_FEW_SINCE_A_CHANGE)
        assert scoring.model is not None
        return ScoredCases(
            rows,
            facts,
            store.lineage([scoring]),
            graph.study.source.kind,
            graph.release.synthetic,
            scoring.model.learnt,
        )


def _record(line: Recalibration, scored: ScoredCases) -> RecalibrationRecord:
    """Return the entry for a model's recipe that records a recalibration: its line, and the cases it was fitted on.

    The entry lets a later validation leave those cases out. If the user gave the study's results, the patients' ids are
    also written to a file beside those results.
    """
    cases = scored.rows
    has_times = "time" in cases
    observed = cases["weight"] @ cases["outcome"]
    expected = cases["weight"] @ cases["risk"]
    record = RecalibrationRecord(
        line=line,
        cases=len(cases),
        lowered_risks=True if expected > RISKS_OFF[1] * observed else None,
        period=period_in_words(cases) if has_times else None,
        lacking=[lacking.name for lacking in scored.facts.lacking] if scored.facts.lacking else None,
    )
    if scored.facts.trained_on is None:
        return record
    traces = {
        "source_kind": scored.source_kind,
        "until": last_bound(cases) if has_times and scored.source_kind == "tables" else None,
        "patients_file": scored.learnt.write_patients(cases["patient_id"]) if scored.learnt else None,
    }
    return record.model_copy(update=traces)


def _alert_load(alert: Alert | None, cases: pd.DataFrame) -> AlertLoad | None:
    """Return the rounded alert rate and sensitivity of the column `risk` at the alert's threshold, if there is one."""
    if alert is None:
        return None
    rates = ConfusionTable(cases).rates(alert.threshold)
    workload = rates.alerts_per_1000.estimate
    sensitivity = rates.sensitivity.estimate
    return AlertLoad(
        threshold=alert.threshold,
        alerts_per_1000=None if math.isnan(workload) else round(workload, 1 if workload < 10 else 0),
        sensitivity=None if math.isnan(sensitivity) else round(sensitivity, 2),
    )


def _new_alert(earlier: Alert | None, given: Mapping[str, float] | None, cases: pd.DataFrame) -> Alert | None:
    """Return the alert that meets the `given` aim, or else the `earlier` alert's aim, on the recalibrated `cases`."""
    if given is not None:
        aim, target = aim_of(AlertConfig.model_validate(dict(given)))
    elif earlier:
        aim = earlier.aim
        target = earlier.target
    else:
        return None
    return Alert(aim=aim, target=target, threshold=float(threshold_for(aim, target, cases)))


def _recalibrated_recipe(parent: Recipe, scored: ScoredCases, given_alert: Mapping[str, float] | None) -> Recipe:
    """Return the parent's recipe with a recalibration fitted to the cases, and its alert threshold chosen again."""
    cases = scored.rows
    line = Recalibration.fit(cases)
    recalibrated = cases.assign(risk=line(cases["risk"]))
    alert = _new_alert(parent.alert, given_alert, recalibrated)
    loads = {"alerts_before": _alert_load(parent.alert, cases), "alerts_after": _alert_load(alert, recalibrated)}
    training: Json = {"is_tested": False}
    if scored.facts.trained_on is None:
        training["until"] = last_bound(cases) if "time" in cases else None
    changes = {
        "stored_id": None,
        "origin": parent.origin.model_copy(update={"date": dt.date.today().isoformat(), "parent": parent.id}),
        "recalibrations": [*parent.recalibrations, _record(line, scored).model_copy(update=loads)],
        "synthetic": scored.is_synthetic,
        "training": parent.training.model_copy(update=training),
        "alert": alert,
        "cautions": cautions_after_recalibration(parent.cautions),
        "has_checks": True,
    }
    return parent.model_copy(update=changes)


def _copy_files(recipe: Recipe, source: Path, target: Path) -> None:
    """Copy a model's files and its user's modules. Data files beside the modules may hold patients, and stay behind."""
    for file in recipe.files:
        for path in [source / file.path, *((source / file.path).parent / CODE).rglob("*.py")]:
            copy = target / path.relative_to(source)
            copy.parent.mkdir(parents=True, exist_ok=True)
            shutil.copyfile(path, copy)


def recalibrate(
    folder: Path,
    cases: Path,
    to: Path,
    *,
    measurements: Path | None = None,
    extra_columns: Path | None = None,
    trained_on: str | Path | None = None,
    outcome: str | None = None,
    time: str | None = None,
    id: str | None = None,
    patient: str | None = None,
    duplicates: str | None = None,
    outcome_delay: float | None = None,
    encounter: str | None = None,
    event_time: str | None = None,
    horizon_hours: float | None = None,
    accept_drift: bool = False,
    accept_missing: bool = False,
    missing: str | Sequence[str] = (),
    alert: Mapping[str, float] | None = None,
) -> Recipe:
    """Recalibrate the model in `folder` on `cases`, write the new model to `to`, and return its recipe.

    Cases that the model was trained on, and cases whose outcome is not yet known, are left out. So are the cases from
    before the last change that a validation on `cases` would find. `alert` holds a threshold or an aim, which
    replaces the model's own.
    """
    require_empty(to)
    if to.resolve().is_relative_to(folder.resolve()):
        raise InputError(f"--to: {to} lies in the model's folder. Choose another place.")
    parent = ExportedModel(folder)
    earlier_steps = read_model_lineage(folder).steps
    scored = _scored_cases(
        validation_study(
            cases,
            name="recalibration",
            model=folder,
            measurements=measurements,
            extra_columns=extra_columns,
            trained_on=trained_on,
            accept_missing=accept_missing,
            missing=missing,
            alert=alert,
            outcome=outcome,
            time=time,
            id=id,
            patient=patient,
            duplicates=duplicates,
            outcome_delay=outcome_delay,
            encounter=encounter,
            event_time=event_time,
            horizon_hours=horizon_hours,
        )
    )
    steps = scored.lineage
    damaged = damaged_inputs(scored.facts)
    if scored.facts.with_new_categories:
        damaged.append(f"{capital(new_categories(scored.facts))}.")
    if damaged and not accept_drift:
        raise InputError(
            f"{' '.join(damaged)} Recalibrating would only hide that. Give them as in training, in the same units and"
            " codes. If they are right as they are, pass --accept-drift."
        )
    recipe = _recalibrated_recipe(parent.recipe, scored, alert).model_copy(update={"profiles": parent.profiles})
    line = recipe.recalibrations[-1].line
    made_up = made_up_cases(recipe)
    expected = line(parent.risks(made_up))
    lineage = [*earlier_steps, *bare_lineage(steps)]
    parent_fields = {"settings": {"model": steps[-1].settings["model"]}, "summary": {"parent": recipe.origin.parent}}
    lineage[-1] = lineage[-1].model_copy(update={"asset": "recalibration", **parent_fields})

    def write_files(draft: Path) -> None:
        _copy_files(recipe, folder, draft)
        if recipe.is_portable:
            content = with_recalibration((folder / ONNX).read_bytes(), line)
            (draft / ONNX).write_bytes(content)
            require_the_same(
                OnnxModel(content, recipe.inputs).risks(made_up), expected, f"{ONNX} differs from its parent"
            )
        write_checks(draft, recipe, made_up, expected)

    return write_model(to, recipe, lineage, write_files)
