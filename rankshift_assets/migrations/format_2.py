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
    """Migrate a lineage or a manifest. The steps of an exported model's lineage may have no summary."""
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
    """Keep the id by which cards, validations and recalibrated models name this model: its digest in format 2."""
    recipe["stored_id"] = hashlib.sha256(json.dumps(recipe, sort_keys=True).encode()).hexdigest()[:24]


def _add_no_checksums(recipe: Json) -> None:
    """An export of format 2 holds no checksums of its own files."""
    recipe["sha256"] = None


def _name_censoring_method(cohort: Json) -> None:
    """Format 2 weighted by Kaplan-Meier. A description of a cohort has effective sizes only if a case was censored."""
    if any(era.get("effective_cases") is not None for era in cohort.get("eras", ())):
        cohort["censoring_method"] = "kaplan_meier"


def _name_censoring_method_of_results(results: Json) -> None:
    _name_censoring_method(results.get("cohort") or {})


def _without_learning_curves(results: Json) -> None:
    """Format 2 judged every model at the size at which it was trained."""
    results["learning_curve"] = []
    if answer := results["answer"]:
        answer["training_size"] = None
        answer["needs_recent_cases"] = None
        own_changes = [checks["own_change"] for checks in answer["fitness"] if checks.get("own_change")]
        for change in [*answer["average_change"].values(), *own_changes]:
            change["from_size"] = None


def _weigh_periods_by_positives(results: Json) -> None:
    """Format 2 weighted each period by its positives alone, and knew no trend. A lone period may not have its count."""
    results["verdict"]["trend_allowance"] = None
    periods = results["verdict"]["by_period"]
    for period in periods:
        period["weight"] = period["positives"] / sum(each["positives"] for each in periods) if periods[1:] else 1.0


def _without_chances_of_trials(results: Json) -> None:
    for search in results["tuning"]:
        search["chances"] = []


RESULTS_CHANGES: tuple[Change, ...] = (_name_censoring_method_of_results,)
"""Each gets the whole of any results.json, before the changes below."""

STUDY_CHANGES: tuple[Change, ...] = (_without_learning_curves, _weigh_periods_by_positives, _without_chances_of_trials)
"""Each gets the whole results.json of a study or a comparison. Its `answer` is None if the first release stored it."""

VALIDATION_CHANGES: tuple[Change, ...] = ()
"""Each gets one `validation.<name>` of results.json, whether or not the study also trained."""

SUMMARY_CHANGES: dict[str, tuple[Change, ...]] = {"cohort_description": (_name_censoring_method,)}
"""By asset. Each gets the `summary` of that asset's manifest, in the store or in a lineage."""

RECIPE_CHANGES: tuple[Change, ...] = (_keep_model_id, _add_no_checksums)
"""Each gets the whole recipe.json. `_keep_model_id` stays first, because it needs the recipe as it was stored."""
