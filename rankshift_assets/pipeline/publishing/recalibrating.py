"""Recalibrates an exported model on new cases with outcomes, and writes the result as a new export."""

import datetime as dt
import itertools
import shutil
import uuid
from pathlib import Path

import pandas as pd

from rankshift_assets.analysis.clinical.alerts import threshold_for
from rankshift_assets.analysis.monitoring.stream import scores_with_new_outcomes
from rankshift_assets.analysis.shift.backtest import Recalibration
from rankshift_assets.analysis.shift.periods import FEWEST_COMPARED
from rankshift_assets.analysis.validation.judging import MOST_LOST
from rankshift_assets.analysis.validation.model_facts import ModelFacts
from rankshift_assets.config.loading import validated
from rankshift_assets.deployed.check_cases import made_up_cases, write_checks
from rankshift_assets.deployed.disclosure import bare_lineage
from rankshift_assets.deployed.model import ExportedModel
from rankshift_assets.deployed.onnx_file import with_recalibration
from rankshift_assets.deployed.recipe import CODE, ONNX, RecalibrationRecord, Recipe
from rankshift_assets.deployed.runtime import OnnxModel
from rankshift_assets.deployed.writing import require_the_same
from rankshift_assets.designs.sizes import period_in_words
from rankshift_assets.engine.records import Manifest
from rankshift_assets.engine.results import Json
from rankshift_assets.engine.scratch import scratch_folder
from rankshift_assets.engine.step import Workspace
from rankshift_assets.errors import InputError
from rankshift_assets.pipeline.graph import Graph
from rankshift_assets.pipeline.project import Project
from rankshift_assets.pipeline.publishing.exporting import require_empty, write_model
from rankshift_assets.pipeline.publishing.results import read_model_lineage
from rankshift_assets.pipeline.steps.existing import refuse_late_outcomes
from rankshift_assets.pipeline.validation_study import validation_study
from rankshift_assets.report.card.findings import cautions_after_recalibration
from rankshift_assets.report.validation.sentences import damaged_inputs
from rankshift_assets.sources.censoring import can_be_scored
from rankshift_assets.sources.cohort import AttritionRow
from rankshift_assets.sources.eras import last_bound


def _too_few(attrition: list[AttritionRow]) -> str:
    """Return the message for too few cases. It names the first rule, if any, that excluded over half of the cases."""
    text = (
        f"Recalibrating needs {FEWEST_COMPARED} cases with the outcome and {FEWEST_COMPARED} without, and better"
        " 100. They must be later than those that the model learnt from, and their outcomes must have arrived."
    )
    for before, after in itertools.pairwise(attrition):
        if after.cases < before.cases / 2:
            return f"{text} Most cases failed this rule: {after.step}."
    return text


def _scored_cases(study_keys: Json) -> tuple[pd.DataFrame, ModelFacts, list[Manifest]]:
    """Score new cases as a validation would. Return the eligible cases, facts about the model, and the lineage."""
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
        refuse_late_outcomes([scoring], store)
        rows = scoring.cases(Workspace(entries, scratch, project.connect))
        if "encounter_id" in rows:
            # Scores that share an event would count it many times, and make a chance slope look certain.
            rows = scores_with_new_outcomes(rows, scoring.horizon_hours)
        if rows.empty or not can_be_scored(rows, FEWEST_COMPARED):
            raise InputError(_too_few(cohort.attrition))
        return rows, entries[scoring].result, store.lineage([scoring])


def _recalibrated_recipe(parent: Recipe, cases: pd.DataFrame) -> Recipe:
    """Return the parent's recipe with a recalibration fitted to `cases`, and its alert threshold chosen again."""
    line = Recalibration.fit(cases)
    alert = parent.alert
    has_times = "time" in cases
    if alert:
        threshold = threshold_for(alert.aim, alert.target, cases.assign(risk=line(cases["risk"])))
        alert = alert.model_copy(update={"threshold": float(threshold)})
    record = RecalibrationRecord(line=line, cases=len(cases), period=period_in_words(cases) if has_times else None)
    training = {"is_tested": False, "until": last_bound(cases) if has_times else None}
    changes = {
        "stored_id": None,
        "origin": parent.origin.model_copy(update={"date": dt.date.today().isoformat(), "parent": parent.id}),
        "recalibrations": [*parent.recalibrations, record],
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
    duplicates: str | None = None,
    outcome_delay: float | None = None,
    encounter: str | None = None,
    event_time: str | None = None,
    horizon_hours: float | None = None,
    accept_drift: bool = False,
) -> Recipe:
    """Recalibrate the model in `folder` on `cases`, write the new model to `to`, and return its recipe.

    Cases that the model was trained on, and cases whose outcome is not yet known, are left out.
    """
    require_empty(to)
    if to.resolve().is_relative_to(folder.resolve()):
        raise InputError(f"--to: {to} lies in the model's folder. Choose another place.")
    parent = ExportedModel(folder)
    earlier_steps = read_model_lineage(folder).steps
    rows, facts, steps = _scored_cases(
        validation_study(
            cases,
            name="recalibration",
            model=folder,
            measurements=measurements,
            duplicates=duplicates,
            outcome_delay=outcome_delay,
            encounter=encounter,
            event_time=event_time,
            horizon_hours=horizon_hours,
        )
    )
    damaged = damaged_inputs(facts)
    if damaged and not accept_drift:
        raise InputError(
            f"{' '.join(damaged)} Recalibrating would only hide that. Give them as in training, in the same units and"
            " codes. If they are right as they are, pass --accept-drift."
        )
    recipe = _recalibrated_recipe(parent.recipe, rows).model_copy(update={"profiles": parent.profiles})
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
