"""Chooses the model to export: a fit that the study tested, or a refit that follows the study's updating advice."""

import uuid
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from rankshift_assets.analysis.clinical.alerts import threshold_for
from rankshift_assets.analysis.shift.recalibration import Recalibration
from rankshift_assets.analysis.shift.updating import FinalFit, Updating, final_fit
from rankshift_assets.deployed.check_cases import TOLERANCE
from rankshift_assets.deployed.recipe import Alert, RecalibrationRecord, Training
from rankshift_assets.designs.sizes import period_in_words
from rankshift_assets.engine.store import Store
from rankshift_assets.errors import InputError, nearest
from rankshift_assets.learners.algorithms import Algorithm
from rankshift_assets.pipeline.graph import Graph
from rankshift_assets.pipeline.project import Project
from rankshift_assets.pipeline.steps.ensemble import AnyFit, trained_for
from rankshift_assets.pipeline.steps.recommended import UpdatingStep, refitter_of, stored_model
from rankshift_assets.report.results import StudyResults
from rankshift_assets.sources.eras import last_bound
from rankshift_assets.training.refitting import AveragedModel, FittedModel, Predictors, Refitter


@dataclass(frozen=True)
class FinalModel:
    """The fitted model that an export will hold, with a description of its training and its updating backtest."""

    algorithm: Algorithm
    fit: FinalFit
    training: Training
    updating: Updating | None

    @property
    def members(self) -> tuple[FittedModel, ...]:
        model = self.fit.model
        return model.members if isinstance(model, AveragedModel) else (model,)

    @property
    def recalibrations(self) -> list[RecalibrationRecord]:
        cases = self.fit.held_out
        line = self.fit.recalibration
        return [RecalibrationRecord(line=line, cases=len(cases), period=period_in_words(cases))] if line else []

    def alert(self, results: StudyResults, predictors: Predictors) -> Alert | None:
        """Return the model's alert threshold, or None if the study has no alert.

        A refitted model gives other risks than the tested one, so its threshold is chosen again on its held-out cases.
        """
        alerts = results.require_comparison().clinical.chosen_alerts
        chosen = next((alert for alert in alerts if alert.algorithm == self.algorithm.name), None)
        if not chosen:
            return None
        threshold = chosen.threshold
        cases = self.fit.held_out
        line = self.fit.recalibration
        if not self.training.is_tested:
            risk = self.fit.model.risks(predictors.at(cases.index.to_numpy()))
            threshold = threshold_for(chosen.aim, chosen.target, cases.assign(risk=line(risk) if line else risk))
        return Alert(threshold=threshold, aim=chosen.aim, target=chosen.target)


def _tested_fit(graph: Graph, name: str) -> AnyFit:
    fits = {fit.algorithm.name: fit for fit in graph.tested_fits}
    if name.lower() not in fits:
        raise InputError(f"--algorithm: the study has no '{name}'. {nearest(name, fits)}")
    return fits[name.lower()]


def _as_tested(store: Store, fit: AnyFit, cohort: pd.DataFrame) -> FinalFit:
    split = cohort["case_id"].map(store.get(fit.splits).frame("splits").set_index("case_id")["split"])
    return FinalFit(stored_model(fit, store.get), cohort[split == "train"], cohort[split == "validation"])


def _recalibrated(fit: FinalFit, refitter: Refitter) -> FinalFit:
    """Return the fit with a recalibration that is learnt from its held-out cases."""
    cases = fit.held_out
    risk = fit.model.risks(refitter.predictors.at(cases.index.to_numpy()))
    return replace(fit, recalibration=Recalibration.fit(cases.assign(risk=risk)))


def _require_same_risks(store: Store, fit: AnyFit, cohort: pd.DataFrame) -> None:
    """Refuse to export if a stored model no longer gives the risks that the study stored for it.

    This catches a change to a data file that a user's class reads to predict, and that the study does not list.
    """
    stored = store.get(fit).frame("predictions")
    positions = pd.Index(cohort["case_id"]).get_indexer(stored["case_id"])
    risks = stored_model(fit, store.get).risks(refitter_of(fit, store.get).predictors.at(positions))
    if not np.allclose(risks, stored["risk"], rtol=0, atol=TOLERANCE):
        raise InputError(
            f"{fit.algorithm.name} no longer gives the risks that the study tested. If a file that it reads has"
            " changed, run the study again."
        )


def _updating(project: Project, graph: Graph, results: StudyResults, name: str, *, tested: bool) -> Updating | None:
    """Return the backtest of updating strategies for the algorithm `name`, or None if none is needed.

    A study backtests only one algorithm. The backtest of any other algorithm is run here, and stored.
    """
    updating = results.require_comparison().updating
    if updating is None or updating.algorithm == name:
        return updating
    if tested:
        return None
    step = next(step for step in graph.steps if isinstance(step, UpdatingStep))
    of_algorithm = replace(step, backtest=replace(step.backtest, algorithm=name))
    entries = project.folder.store.make_with_inputs([of_algorithm], str(uuid.uuid4()), project.connect)
    return entries[of_algorithm].result.updating


def final_model(project: Project, graph: Graph, results: StudyResults, name: str | None, *, tested: bool) -> FinalModel:
    """Return the model to export for the algorithm `name`, by default the recommended one, set to run on the CPU."""
    store = project.folder.store
    study = graph.study
    step = _tested_fit(graph, name or results.require_comparison().recommendation.recommended)
    updating = _updating(project, graph, results, step.algorithm.name, tested=tested)
    cohort = store.get(graph.data.cohort).frame("cohort")
    exported_names = step.algorithm.members or (step.algorithm.name,)
    if any(entry.may_read_unlisted_files and entry.name in exported_names for entry in study.algorithms or ()):
        _require_same_risks(store, step, cohort)
    advice = updating.recommended if updating else None
    class_weights = any(member.algorithm.class_weights for member in trained_for(step))
    if tested:
        fit = _as_tested(store, step, cohort)
    else:
        refitter = refitter_of(step, store.get)
        fit = final_fit(refitter, cohort, advice, study.designs.split_seed)
        if class_weights and not fit.recalibration:
            fit = _recalibrated(fit, refitter)
    period = None
    until = None
    if study.has_eras:
        period = period_in_words(fit.trained_on)
        until = last_bound(cohort[cohort["era"] != "test"] if tested else cohort, study.eras)
    training = Training(
        is_tested=tested, cases=len(fit.trained_on), period=period, until=until, class_weights=class_weights
    )
    final = FinalModel(step.algorithm, fit, training, updating)
    for member in final.members:
        member.fitted.learner.device = "cpu"
    return final
