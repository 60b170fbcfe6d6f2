"""From format 2 to format 3. What was stored in format 1 has been brought to format 2 before it comes here.

A change is one function that edits its argument in place, and is named in the tuple for its kind of file, at the end of
this module. The changes of a tuple run in order. Stored numbers stay as they are, and what format 2 did not work out
becomes null or empty.
"""

import copy
import hashlib
import json
from collections.abc import Callable, Iterable
from typing import Any

Json = dict[str, Any]
Change = Callable[[Json], None]


def _changed(stored: Json, changes: Iterable[Change]) -> Json:
    new = copy.deepcopy(stored)
    for change in changes:
        change(new)
    return new


def results(stored: Json) -> Json:
    """Migrate results.json of a study, of a comparison or of a validation."""
    new = _changed(stored, RESULTS_CHANGES + (STUDY_CHANGES if "verdict" in stored else ()))
    if validations := new.get("validation"):
        new["validation"] = {name: _changed(model, VALIDATION_CHANGES) for name, model in validations.items()}
    return new | {"format": 3}


def record(stored: Json) -> Json:
    """Return a step's manifest, or the lineage.json that lists such manifests, converted from format 2 to format 3."""
    new = stored | {"format": 3}
    if "steps" in stored:
        new["steps"] = [record(step) for step in stored["steps"]]
    elif stored.get("summary") and stored["asset"] in SUMMARY_CHANGES:
        new["summary"] = _changed(stored["summary"], SUMMARY_CHANGES[stored["asset"]])
    return new


def recipe(stored: Json) -> Json:
    """Migrate recipe.json of an exported model."""
    return _changed(stored, RECIPE_CHANGES) | {"format": 3}


def _keep_model_id(recipe: Json) -> None:
    """Store in `stored_id` the id that the model had in format 2, which was a digest of its recipe.

    Migrating the recipe would change that digest, by which cards, validations and recalibrated models name the model.
    """
    recipe["stored_id"] = hashlib.sha256(json.dumps(recipe, sort_keys=True).encode()).hexdigest()[:24]


def _add_no_checksums(recipe: Json) -> None:
    """An export of format 2 holds no checksums of its own files."""
    recipe["sha256"] = None


def _name_censoring_method(cohort: Json) -> None:
    """Record that format 2 used Kaplan-Meier weights, if the cohort had censored cases, as its effective sizes show."""
    if any(era.get("effective_cases") is not None for era in cohort.get("eras", ())):
        cohort["censoring_method"] = "kaplan_meier"


def _without_first_screen(results: Json) -> None:
    """Add empty values for the answer's title and key figures, which format 2 lacked. Each warning had one text."""
    if answer := results.get("answer"):
        answer.update(title="", made_on=None, notices=[], certainty="", key_figures=[])
        for warning in answer["warnings"]:
            warning.update(detail="", is_minor=False)


def _name_censoring_method_of_results(results: Json) -> None:
    _name_censoring_method(results.get("cohort") or {})


def _without_learning_curves(results: Json) -> None:
    """Add empty values for the learning curves and what follows from them, which format 2 did not compute."""
    results["learning_curve"] = []
    if answer := results["answer"]:
        answer["training_size"] = None
        answer["needs_recent_cases"] = None
        own_changes = [checks["own_change"] for checks in answer["fitness"] if checks.get("own_change")]
        for change in [*answer["average_change"].values(), *own_changes]:
            change["from_size"] = None


def _weigh_periods_by_positives(results: Json) -> None:
    """Add the weight that each period had in a verdict of format 2, which was its share of all the positives."""
    results["verdict"]["trend_allowance"] = None
    periods = results["verdict"]["by_period"]
    if len(periods) == 1:
        periods[0]["weight"] = 1.0
        return
    total = sum(period["positives"] for period in periods)
    for period in periods:
        period["weight"] = period["positives"] / total


def _without_chances_of_trials(results: Json) -> None:
    for search in results["tuning"]:
        search["chances"] = []


def _mark_as_tuned_with_defaults(results: Json) -> None:
    """Record that every algorithm was tuned in its usual form and without class weights, as format 2 always did.

    Its score was the mean of its seeds' scores.
    """
    results["seed_scoring"] = "mean_score"
    for search in results["tuning"]:
        search.update(params_given=False, class_weights=False, variant=None, static_predictors=True)


def _keep_standing_alarm(model: Json) -> None:
    """Bring one model's validation from format 2, which had a single alarm and no dated changes, to format 3.

    `method` becomes `standing_alarm`, `alarm` is kept, and the fields that format 2 lacked are left empty.
    """
    model["method"] = "standing_alarm"
    model["model"]["is_probability"] = True
    for key in ("changes", "early_signs", "faults", "doubts", "data_problems"):
        model[key] = []
    for key in ("current_since", "judged_until", "scores_stopped", "table", "earlier_table"):
        model[key] = None
    model["current"] = {name: model.get(name) for name in ("cases", "auroc", "observed_over_expected", "slope")}
    model["current"]["has_constant_risks"] = False


def _move_advice(model: Json) -> None:
    """Move `retraining.advice` to `advice`. Format 2 gave no advice in a study that trains nothing."""
    model["advice"] = None
    if retraining := model.get("retraining"):
        advice = retraining.pop("advice")
        retraining["is_clearly_better"] = advice == "replace"
        model["advice"] = "retrain" if advice == "replace" else advice


def _mask_few_left_out(model: Json) -> None:
    """Replace by null each count from 1 to 9 of the cases that a validation left out, and a share that reveals one."""
    for holder, key in ((model, "pending"), (model["model"], "learnt_from"), (model["model"], "without_risk")):
        if 0 < holder.get(key, 0) < 10:
            holder[key] = None
    if model.get("pending", 0) is None:
        model["share_lost"] = None


def _without_workloads(clinical: Json) -> None:
    """Add empty lists for thresholds by workload and subgroups without alerts, which format 2 did not look for."""
    clinical["alerts_by_workload"] = []
    clinical["subgroups_without_alerts"] = []


def _details_without_workloads(model: Json) -> None:
    if model.get("details"):
        _without_workloads(model["details"])


RESULTS_CHANGES: tuple[Change, ...] = (_name_censoring_method_of_results, _without_first_screen)
"""The changes to every results.json. They run first."""

STUDY_CHANGES: tuple[Change, ...] = (
    _without_learning_curves,
    _weigh_periods_by_positives,
    _without_chances_of_trials,
    _mark_as_tuned_with_defaults,
    _without_workloads,
)
"""The changes to the results.json of a study that compares algorithms. Its `answer` is None in the earliest files."""

VALIDATION_CHANGES: tuple[Change, ...] = (
    _keep_standing_alarm,
    _move_advice,
    _mask_few_left_out,
    _details_without_workloads,
)
"""The changes to each existing model's entry, `validation.<name>`, in a results.json."""

SUMMARY_CHANGES: dict[str, tuple[Change, ...]] = {"cohort_description": (_name_censoring_method,)}
"""The changes to the `summary` in a step's manifest, by the key of the step's asset."""

RECIPE_CHANGES: tuple[Change, ...] = (_keep_model_id, _add_no_checksums)
"""The changes to an exported model's recipe.json. `_keep_model_id` is first, as it needs the unchanged recipe."""
