"""The headline on one existing model: whether it holds and why, what to do, and how sure that is."""

from rankshift_assets.analysis.clinical.calibration import RISKS_OFF, SLOPE_OFF
from rankshift_assets.analysis.clinical.subgroups import FEW_EVENTS, LEAST_AUROC, SubgroupFault
from rankshift_assets.analysis.metrics.bootstrap import Interval
from rankshift_assets.analysis.monitoring.changes import Change
from rankshift_assets.analysis.monitoring.episodes import ChangeKind
from rankshift_assets.analysis.monitoring.judgement import RANKING_FAULTS, DataProblem, Doubt, ModelFault
from rankshift_assets.analysis.monitoring.stream import Time
from rankshift_assets.analysis.validation.judging import ModelValidation
from rankshift_assets.analysis.validation.model_facts import ModelFacts
from rankshift_assets.report.names import TESTED, DisplayNames, capital, proper
from rankshift_assets.report.sentences import first_named
from rankshift_assets.report.validation import inputs, times
from rankshift_assets.schemas import EXTERNAL

COMMAND_NAMES = ("risk", "score", "model")
"""The placeholder names that `rankshift validate` gives to the model that it judges. A report calls a model with such a
name "the model"."""
FAULTS: dict[ModelFault, str] = {
    "ranks_worse": "it ranks patients worse than it did",
    "ranks_poorly": "it ranks patients hardly better than chance",
    "below_its_card": "it ranks patients far worse than its card says",
    "ranks_poorly_in_a_group": "in a large group of patients it ranks hardly better than chance",
    "too_low": "its risks are too low",
    "too_high": "its risks are too high",
    "too_extreme": "its risks are too extreme",
    "too_close_together": "its risks are too close together",
}
ONGOING: dict[ChangeKind, str] = {
    "too_low": "its risks have been too low",
    "too_high": "its risks have been too high",
    "ranks_worse": "it has ranked patients worse",
}
UNPROVEN: dict[Doubt, str] = {
    "auroc": f"AUROC reaches below the accepted {LEAST_AUROC:g}",
    "observed_over_expected": f"observed/expected reaches past the accepted {1 / RISKS_OFF[0]:.2g} to {RISKS_OFF[0]:g}",
    "slope": f"calibration slope reaches past the accepted {1 / SLOPE_OFF[0]:.2g} to {SLOPE_OFF[0]:g}",
}
"""For each figure that can leave a model's result unclear, the end of a sentence on the limit that it may be past."""
CHECKS: dict[DataProblem, str] = {
    "table_shrank": "Check the data: find out where the rows went.",
    "scores_stopped": "Check the data: find out why the scores stopped.",
    "scores_stuck": "Check the data: find out why the scores are stuck at one value.",
    "outcomes_stopped": "Check the data: find out why the outcomes stopped.",
    "late_outcomes": "Check the data: state how many days outcomes take to be recorded, as 'outcome_delay'.",
    "outcomes_missing": "Check the data: fill in the missing outcomes.",
    "new_categories": "Check the data: if a category was renamed, restore its old name in the file or under 'derive'.",
}


def names_of(name: str) -> DisplayNames:
    """Return the object that gives the model `name` its wording in a report: "the model" for a placeholder name."""
    return DisplayNames([name], target=EXTERNAL, labels={name: "the model" if name in COMMAND_NAMES else name})


def patients_of(validation: ModelValidation) -> str:
    """Return the words for the patients whom a model's calibration, alerts and subgroups were measured on."""
    since = validation.current_since
    if _weighs_long_encounters_more(validation):
        scores = "all scores" if since is None else f"all scores since {times.named(since)}"
        return f"{scores} (in which long encounters weigh more)"
    return TESTED[EXTERNAL] if since is None else f"the patients since {times.named(since)}"


def _weighs_long_encounters_more(validation: ModelValidation) -> bool:
    """Return whether the table is a log in which every score of an encounter repeats the encounter's one outcome."""
    return validation.encounters is not None and validation.model.horizon_hours is None


def failing_groups(validation: ModelValidation) -> list[SubgroupFault]:
    """Return the subgroups and sites in which a model clearly fails, each with the metric that shows it.

    If every repeated score of an encounter has the encounter's one outcome, long stays distort calibration, so only a
    poor AUROC counts.
    """
    faults = validation.details.subgroup_faults if validation.details else []
    if _weighs_long_encounters_more(validation):
        return [fault for fault in faults if fault.metric == "auroc"]
    return faults


def new_categories(model: ModelFacts) -> str:
    """Return the clause that names the predictors in which many cases have a category that the model did not learn."""
    predictors = first_named([f"'{name}'" for name in model.with_new_categories])
    return f"many cases have a category of {predictors} that the model never saw in training"


def _has_learnt_from_most(validation: ModelValidation) -> bool:
    """Return whether a model has no figures, and most cases were left out because the model had learnt from them."""
    model = validation.model
    counts = [1 if count is None else count for count in (model.learnt_from, model.of_known_patients)]
    return not validation.auroc and sum(counts) > (1 if validation.cases is None else validation.cases)


def lack_of_outcomes(validation: ModelValidation) -> str:
    """Return the clause that a model has no cases to be judged on, or too few with a known outcome."""
    return "no case is left to judge it on" if validation.cases == 0 else "too few outcomes are known"


def why_too_few(validation: ModelValidation) -> str:
    """Return a clause on why a model has too few cases to be judged, such as that it learnt from them."""
    model = validation.model
    if not _has_learnt_from_most(validation):
        return lack_of_outcomes(validation)
    if model.learnt_from == 0 or model.learnt_until is None:
        return f"it learnt from the patients of {'all' if validation.cases == 0 else 'most of'} these cases"
    later = "no later case has" if validation.cases == 0 else "too few later cases have"
    return f"it learnt from the cases up to {times.named(model.learnt_until)}, and {later} a known outcome"


def ongoing(change: Change) -> str:
    """Return a clause on an active change, such as "its risks have been too low since about 2024-03-01"."""
    if change.before is None:
        return f"{ONGOING[change.kind]} from the start"
    return f"{ONGOING[change.kind]} since about {times.named(change.since)}"


def stuck_scores(since: Time) -> str:
    """Return the clause that says since when a model's scores have been stuck at one value."""
    return f"nearly every case has had the same score since {times.named(since)}"


def data_problem(problem: DataProblem, validation: ModelValidation) -> str:
    """Return a clause on one reason for which the data cannot be trusted."""
    if problem == "table_shrank":
        assert validation.earlier_table
        rows = f"{validation.table.rows:,}" if validation.table else "very few"
        return f"the table shrank from {validation.earlier_table.rows:,} rows to {rows} since the last run"
    if problem == "scores_stopped":
        assert validation.scores_stopped is not None
        return f"most cases have had no score since {times.named(validation.scores_stopped)}"
    if problem == "scores_stuck":
        assert validation.model.scores_stuck is not None
        return stuck_scores(validation.model.scores_stuck)
    if problem == "outcomes_stopped":
        return "most of the latest cases have no outcome, although the stated delay has passed"
    if problem == "late_outcomes":
        return "the latest outcomes seem not to be recorded yet"
    if problem == "outcomes_missing":
        share = "over a tenth" if validation.share_lost is None else f"{validation.share_lost:.0%}"
        return f"{share} of the outcomes are missing"
    if problem == "new_categories":
        return new_categories(validation.model)
    return inputs.gravest_fault(validation.model)


def _fault(fault: ModelFault, validation: ModelValidation) -> str:
    for change in validation.active_changes:
        if change.kind == fault:
            return ongoing(change)
    if fault == "ranks_poorly_in_a_group" and validation.details:
        poor = [group for group in validation.details.subgroup_faults if group.metric == "auroc"]
        groups = first_named([f"'{group.subgroup}: {group.level}'" for group in poor])
        return f"in {groups} it ranks patients hardly better than chance"
    return FAULTS[fault]


def _may_be(ratio: Interval | None, limit: float, *, under: str, over: str) -> str:
    """Return a clause on how a model's risks may be off, given a ratio that should be within a factor `limit` of 1.

    `under` describes the risks if the ratio is too small, and `over` if it is too large.
    """
    if ratio and ratio.high < limit:
        return f"its risks may be {under}"
    if ratio and ratio.low > 1 / limit:
        return f"its risks may be {over}"
    return f"its risks may be {under} or {over}"


def _doubt(validation: ModelValidation) -> str:
    """Return a clause on why it is unclear whether a model holds, such as that its risks may be too high."""
    current = validation.current
    doubt = validation.doubts[0]
    if doubt == "early_sign":
        return f"the latest cases suggest that {FAULTS[validation.early_signs[0]]}, but they are too few to be sure"
    if doubt == "few_since_change":
        return "too few outcomes are known since it recovered"
    if doubt == "auroc":
        return "it may rank patients poorly"
    if doubt == "observed_over_expected":
        return _may_be(current.observed_over_expected, RISKS_OFF[0], under="too high", over="too low")
    if not current.slope:
        return "its risks have no calibration slope"
    return _may_be(current.slope, SLOPE_OFF[0], under="too extreme", over="too close together")


def finding(name: str, validation: ModelValidation) -> str:
    """Return the words on whether a model holds, with the weightiest reason. A fault in the data comes first."""
    names = names_of(name)
    opening = names.heading(name)
    if validation.advice == "check_data":
        problem = f"{capital(data_problem(validation.data_problems[0], validation))}."
        if validation.result != "does_not_hold":
            return f"{problem} So these data cannot say whether {names(name)} holds."
        opening = f"{problem} On these data {names(name)}"
    if validation.result == "holds":
        again = " again" if validation.changes else ""
        if failing_groups(validation):
            return f"{names.heading(name)} holds{again} on these patients as a whole, but not in every group."
        return f"{names.heading(name)} holds{again} on these patients."
    if validation.result == "does_not_hold":
        reasons = [_fault(validation.faults[0], validation)]
        reasons += [ongoing(change) for change in validation.active_changes if change.kind != validation.faults[0]]
        return f"{opening} does not hold: {', and '.join(reasons)}."
    if validation.result == "incomplete":
        reason = data_problem(validation.data_problems[0], validation)
    elif validation.result == "too_few":
        reason = why_too_few(validation)
    else:
        reason = _doubt(validation)
    return f"These data cannot say whether {names(name)} holds: {reason}."


def advice(validation: ModelValidation) -> str:
    """Return the sentence that gives the one thing to do about a model.

    If the model fails on data that lack some of its inputs, a second sentence limits the advice to such data.
    """
    action = _action(validation)
    lacking = validation.model.lacking
    if not lacking or validation.advice not in ("recalibrate", "retrain"):
        return action
    return f"{action} That advice is only for use without the inputs that these data lack."


def _action(validation: ModelValidation) -> str:
    if validation.advice == "check_data":
        problem = validation.data_problems[0]
        late = validation.model.late_outcomes
        if problem == "late_outcomes" and late and late.stated_delay is not None:
            return "Check the data: the stated 'outcome_delay' seems too short."
        if problem == "inputs_damaged":
            return f"Check the data: {inputs.gravest_remedy(validation.model)}."
        return CHECKS[problem]
    if validation.advice == "retrain":
        if validation.retraining and validation.retraining.is_clearly_better:
            return f"Retrain it: {proper(validation.retraining.algorithm)} ranks the same patients clearly better."
        if not RANKING_FAULTS.intersection(validation.faults):
            return "Retrain it: it may also rank patients worse, which recalibrating cannot repair."
        if not validation.model.is_probability:
            return "Retrain or replace it."
        return "Retrain it: recalibrating cannot repair a ranking."
    if validation.advice == "recalibrate":
        since = validation.current_since
        if since is None:
            return "Recalibrate it."
        return f"Recalibrate it on the cases since about {times.named(since)}."
    if _has_learnt_from_most(validation):
        return "Validate it on cases that it has not learnt from."
    if not validation.auroc:
        return "Validate it again once more cases with known outcomes can be counted."
    return "Keep it." if validation.result == "holds" else "Keep it for now, and validate it again on more cases."


def scope(validation: ModelValidation) -> str:
    """Return the sentence that says which model was judged, and up to when."""
    model = validation.model
    subject = "the model"
    if model.id:
        subject = f"the export {model.id}"
    elif model.column:
        subject = f"the column '{model.column}'"
    if model.parent:
        subject += f", recalibrated from {model.parent},"
    if model.live_version:
        subject = f"version '{model.live_version}' of {subject}"
    if validation.judged_until is not None:
        until = times.last_named(validation.judged_until, model.years_per_time)
        return f"This judges {subject} on the cases up to {until}."
    return f"This judges {subject.removesuffix(',')}."


def headline(name: str, validation: ModelValidation) -> str:
    """Return the sentences that say whether one model holds, and what to do about it."""
    return f"{finding(name, validation)} {advice(validation)}"


def certainty(validation: ModelValidation) -> str:
    """Return a sentence on how sure the finding on a model is."""
    if validation.result == "holds":
        faults = f"an AUROC under {LEAST_AUROC:g}"
        if validation.model.is_probability:
            faults += ", and any large miscalibration"
        return f"The 95% intervals rule out {faults}."
    if validation.result == "does_not_hold":
        but = ", but faulty data may be its cause" if validation.data_problems else ""
        return f"The fault is too clear to put down to chance{but}."
    if validation.result == "too_few":
        return needed_to_pass(validation)
    if validation.result == "incomplete" or validation.data_problems:
        return "Do not rely on the figures until the data are mended."
    doubt = validation.doubts[0]
    if doubt in UNPROVEN and (doubt != "slope" or validation.current.slope):
        return f"No fault is proven, but the interval of its {UNPROVEN[doubt]}."
    return "No fault is proven, but one cannot be ruled out."


def needed_to_pass(validation: ModelValidation) -> str:
    """Return a sentence on how many outcomes, and so how many more cases, it takes to find that a model holds."""
    needed = f"To pass a model, {FEW_EVENTS} cases with the outcome and {FEW_EVENTS} without are needed"
    if validation.current_since is not None:
        needed += " since its last change"
    more = validation.more_cases_needed
    if not more:
        return f"{needed}."
    unit = "score" if validation.encounters else "case"
    if more > 1:
        unit += "s"
    return f"{needed}, which takes {'about' if validation.current.auroc else 'at least'} {more:,} more {unit}."
