"""The sentences and the warnings that follow the headline on an existing model."""

from rankshift_assets.analysis import masking
from rankshift_assets.analysis.clinical.subgroups import FEW_EVENTS
from rankshift_assets.analysis.validation.judging import ModelValidation
from rankshift_assets.analysis.validation.model_facts import ModelFacts
from rankshift_assets.metrics import label
from rankshift_assets.report import points
from rankshift_assets.report.cautions import Caution, alert_cautions, censoring_cautions, fault_in_words
from rankshift_assets.report.cells import Number
from rankshift_assets.report.clinical_sentences import alert_sentences, subgroup_fault_text
from rankshift_assets.report.names import capital, proper
from rankshift_assets.report.sentences import first_named
from rankshift_assets.report.validation import encounters, external, times, versions
from rankshift_assets.report.validation import points as point_scores
from rankshift_assets.report.validation.headline import FAULTS, data_problem, failing_groups, names_of, patients_of
from rankshift_assets.schemas import SMALLEST_COUNT

MOST_STEPS = 3
"""The most inputs that one warning describes as seeming to be in another unit than in training."""
DRIFTS = {
    "recoded": "look as if their unit or their codes had changed",
    "vanished": "are now missing for next to all cases",
}


def _count(count: int | None) -> str:
    return "few" if count is None or masking.is_small(count) else f"{count:,}"


def damaged_inputs(model: ModelFacts) -> list[str]:
    """Return a text for each way in which inputs are clearly unlike training, such as a change of unit."""
    texts = []
    for finding, words in DRIFTS.items():
        if names := [row.predictor for row in model.drift if row.finding == finding]:
            text = f"The values of {first_named(names)} {words}."
            for name, step in list((model.unit_steps or {}).items())[:MOST_STEPS]:
                if name in names:
                    text += f" '{name}' {step}."
            texts.append(text)
    return texts


def _data_warnings(validation: ModelValidation) -> list[tuple[str, str]]:
    """Return the kind and the text of each warning about the data."""
    problems = validation.data_problems
    warnings = [("input_drift", f"{text} Every figure rests on them.") for text in damaged_inputs(validation.model)]
    table = validation.table
    if "table_shrank" in problems:
        text = capital(data_problem("table_shrank", validation))
        warnings.append(("table_shrank", f"{text}. A change may have gone with the lost rows."))
    elif table and table.was_once_larger:
        text = f"The table has {table.rows:,} rows, and once had {table.most_rows:,}. Only its present rows are judged."
        warnings.append(("table_was_larger", text))
    for problem in problems:
        if problem in ("scores_stopped", "outcomes_stopped"):
            text = capital(data_problem(problem, validation))
            warnings.append((problem, f"{text}. So the figures say little about the model as it is now."))
    if "scores_stuck" in problems:
        text = capital(data_problem("scores_stuck", validation))
        text += ". Those cases are left out, so the figures say little about the model as it is now."
        warnings.append(("scores_stuck", text))
    if late := validation.model.late_outcomes:
        text = f"{late.in_words} Those cases were not watched for changes. {late.what_to_state}"
        warnings.append(("late_outcomes", text))
    if validation.encounters and not validation.model.has_event_times:
        warnings.append(("no_event_times", encounters.no_event_times(validation.model)))
    if "outcomes_missing" in problems:
        text = capital(data_problem("outcomes_missing", validation))
        warnings.append(
            ("outcomes_missing", f"{text}. The known ones may not be typical, so do not rely on the figures.")
        )
    return warnings


def _model_warnings(name: str, validation: ModelValidation) -> list[tuple[str, str]]:
    """Return the kind and the text of each warning about the model that its headline does not give in full."""
    names = names_of(name)
    faults = validation.faults
    warnings = []
    if "below_its_card" in faults:
        card = Number.of(validation.model.promised["auroc"])
        text = f"Its AUROC is {Number.of(validation.current.auroc)}, where its card gives {card}."
        if validation.model.lacking:
            text += " The inputs that these data lack may be the cause."
        elif not damaged_inputs(validation.model):
            text += " A narrower mix of patients can do that too."
        warnings.append(("performance_fell", text))
    active_kinds = [change.kind for change in validation.active_changes]
    for fault in faults[1:]:
        # A model that ranks worse has risks that are too extreme as a consequence, so that is no further fault.
        is_consequence = fault == "too_extreme" and validation.advice == "retrain"
        if fault not in (*active_kinds, "below_its_card", "ranks_poorly_in_a_group") and not is_consequence:
            warnings.append((fault, f"Also, {FAULTS[fault]}."))
    if "too_high" in faults:
        text = "If alerts lead to treatment that prevents the outcome, even right risks will look too high."
        warnings.append(("treatment_effect", text))
    checks = validation.checks
    if checks and validation.result not in ("too_few", "incomplete"):
        for check in checks.faults:
            if check in ("no_net_benefit", "worse_than_reference"):
                warnings.append((check, f"{names.heading(name)} {fault_in_words(check, checks)}"))
    # A fault in all the patients shows in most groups too, which is not worth a warning of its own.
    groups = failing_groups(validation)
    if "too_low" in faults or "too_high" in faults:
        groups = [group for group in groups if group.metric == "auroc"]
    if "ranks_worse" in faults or "ranks_poorly" in faults:
        groups = []
    if validation.details:
        details = validation.details.model_copy(update={"subgroup_faults": groups})
        if group_text := subgroup_fault_text(details, name, names(name), patients_of(validation)):
            warnings.append(("subgroup_fault", group_text))
    return warnings


def cautions(name: str, validation: ModelValidation) -> list[Caution]:
    """Return the warnings on one existing model, with those about its data first."""
    model = validation.model
    warnings = _data_warnings(validation) + _model_warnings(name, validation)
    warnings += external.warnings(model)
    if model.is_export and model.learnt_until is None and model.trained_on is None:
        text = "Its study had no times, so it may have learnt from these cases. If it did, every figure is too good."
        warnings.append(("may_have_learnt", text))
    if validation.details:
        warnings += [(caution.kind, caution.text) for caution in censoring_cautions(validation.details.sicker_leavers)]
    warnings += [("of_its_study", text) for text in model.cautions]
    of_alerts = alert_cautions(validation.details, name) if validation.details else []
    return [Caution(kind=kind, algorithm=name, text=text) for kind, text in warnings] + of_alerts


def on_whom(validation: ModelValidation) -> list[str]:
    """Return sentences on which cases count, which were left out, and how many more are needed."""
    model = validation.model
    unit = "scores" if validation.encounters else "cases"
    cases = f"Under {SMALLEST_COUNT}" if validation.cases is None else f"{validation.cases:,}"
    seen = "" if validation.positives is None else f", of which {validation.positives:,} were seen to have the outcome"
    text = [f"{cases} cases count{seen}.", *encounters.on_whom(validation), *versions.on_whom(model)]
    if validation.pending != 0:
        text.append(
            f"Another {_count(validation.pending)} {unit}{versions.of_all(model)} are pending: their outcomes are not"
            " known, or they are so recent that only the quick outcomes would be."
        )
    if model.learnt_from != 0 and model.learnt_until is not None:
        text.append(
            f"The {_count(model.learnt_from)} {unit} up to {times.plain(model.learnt_until)} are left out, since the"
            " model learnt from that time."
        )
    text += external.on_whom(model)
    if model.without_risk != 0:
        noun = "risk" if model.is_probability else "score"
        count = _count(model.without_risk)
        text.append(f"Another {count} cases have no {noun}, so nothing is known of its worth for them.")
    if validation.result == "too_few" or validation.cases_needed:
        needed = f"To pass a model, {FEW_EVENTS} cases with the outcome and {FEW_EVENTS} without are needed"
        if validation.cases_needed:
            needed += f", which takes {'about' if validation.auroc else 'at least'} {validation.cases_needed:,} {unit}"
        text.append(f"{needed}.")
    return text


def current_cases(validation: ModelValidation) -> str | None:
    """Return a sentence on which cases the present figures are of, or None if they are of all the cases that count."""
    since = times.since(validation.current_since)
    if validation.encounters:
        hours = validation.model.horizon_hours
        later = "" if hours is None else f", and then one every {hours:g} hours"
        return f"It is judged{since} on each encounter's first score{later}, so that no outcome counts twice."
    if not since:
        return None
    count = "" if validation.current.cases is None else f"{validation.current.cases:,} "
    return f"These figures are of the {count}known outcomes{since}, when it last changed."


def how_well(validation: ModelValidation) -> list[str]:
    """Return sentences on a model's figures since its last change."""
    current = validation.current
    if not current.auroc:
        return []
    text = [f"Its AUROC is {Number.of(current.auroc)}."]
    if ratio := current.observed_over_expected:
        count = Number(100 * ratio.estimate, ",.0f", 100 * ratio.low, 100 * ratio.high)
        text.append(f"For every 100 outcomes that it predicted, {count} happened.")
    if current.slope:
        text.append(f"The calibration slope is {Number.of(current.slope, '.2f')}, and should be 1.")
    elif current.has_constant_risks:
        text.append("Its risks are nearly the same for everyone, so they have no calibration slope.")
    if current.auroc.high < 0.5 and not validation.model.is_probability:
        text.append("So lower scores go with the outcome. If that is meant, reverse the score's sign under 'derive'.")
    if not validation.model.is_probability:
        text.append("The score is no probability, so only its ranking and its alerts are judged.")
    if which_cases := current_cases(validation):
        text.append(which_cases)
    if validation.encounters:
        text += encounters.alert_sentences(validation)
    elif validation.details and validation.checks:
        text += alert_sentences(validation.details, validation.checks)
    elif validation.details:
        text += point_scores.alert_sentences(validation.details)
    return text


def against_retraining(validation: ModelValidation) -> list[str]:
    """Return sentences on how a newly trained algorithm compares with the model, in a study that also trains."""
    retraining = validation.retraining
    if not retraining:
        return []
    rival = proper(retraining.algorithm)
    lead = retraining.lead[retraining.metric]
    gap = Number(100 * lead.estimate, "+.1f", 100 * lead.low, 100 * lead.high)
    text = [
        f"On the same patients, {rival} leads it by {gap} points of {label(retraining.metric)}, against a margin of"
        f" {points.exactly(retraining.margin)}. That flatters {rival} a little, as they helped to choose it."
    ]
    if not retraining.is_clearly_better and lead.high > retraining.margin:
        text.append("A lead past the margin is not ruled out.")
    return text
