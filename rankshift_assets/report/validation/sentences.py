"""The sentences and the warnings that follow the headline on an existing model."""

from rankshift_assets.analysis import masking
from rankshift_assets.analysis.monitoring.judgement import INPUT_PROBLEMS, DataProblem
from rankshift_assets.analysis.validation.judging import ModelValidation
from rankshift_assets.deployed.recipe import FITTED_ON_SYNTHETIC, MAY_ONLY_LOOK_TOO_HIGH
from rankshift_assets.metrics import label
from rankshift_assets.report import differences
from rankshift_assets.report.cautions import (
    Caution,
    alert_cautions,
    censoring_cautions,
    failing_groups_in_brief,
    fault_in_brief,
    fault_in_words,
)
from rankshift_assets.report.cells import Number
from rankshift_assets.report.clinical_sentences import faults_of_their_own, subgroup_fault_text
from rankshift_assets.report.names import capital, proper
from rankshift_assets.report.sentences import first_named
from rankshift_assets.report.validation import encounters, external, times, versions
from rankshift_assets.report.validation.headline import (
    FAULTS,
    data_problem,
    failing_groups,
    names_of,
    needed_to_pass,
    new_categories,
    patients_of,
)
from rankshift_assets.report.validation.inputs import damage_in_brief, damaged_inputs
from rankshift_assets.schemas import SMALLEST_COUNT

CONSEQUENCES: dict[DataProblem, str] = {
    "table_shrank": "A change may have gone with the lost rows.",
    "scores_stopped": "So the figures say little about the model as it is now.",
    "outcomes_stopped": "So the figures say little about the model as it is now.",
    "scores_stuck": "Those cases are left out, so the figures say little about the model as it is now.",
    "outcomes_missing": "The known ones may not be typical, so do not rely on the figures.",
}


def _count(count: int | None) -> str:
    return "few" if count is None or masking.is_small(count) else f"{count:,}"


def _of_new_categories(validation: ModelValidation) -> list[Caution]:
    """Return a warning if many cases have a category that the model did not learn, minor if the headline says so."""
    if not validation.model.with_new_categories:
        return []
    text = f"{capital(new_categories(validation.model))}."
    name = validation.model.with_new_categories[0]
    detail = (
        f"{text} Their risks may be wrong, and more cases will not mend that. If a category was renamed, restore its"
        " old name, which the model's card lists, in the files that the model scores. To do so for this report alone,"
        f" add this line under 'derive' in the study file: {name}: replace(\"{name}\", 'new name', 'old name'). If the"
        " category is really new, retrain the model to learn it."
    )
    is_in_headline = validation.data_problems[:1] == ["new_categories"]
    return [Caution(kind="new_categories", text=text, detail=detail, is_minor=is_in_headline)]


def _of_damaged_inputs(validation: ModelValidation) -> list[Caution]:
    """Return a warning for each kind of damage to the inputs, and one on the inputs that the study's rules repair."""
    model = validation.model
    warnings: list[Caution] = []
    for text, detail in zip(damage_in_brief(model), damaged_inputs(model), strict=True):
        is_in_headline = not warnings and validation.data_problems[:1] == ["inputs_damaged"]
        evidence = detail.removeprefix(text).strip() if is_in_headline and model.unit_steps else ""
        warnings.append(
            Caution(
                kind="input_drift",
                text=evidence or text,
                detail=f"{detail} The risks of those cases may be wrong.",
                is_minor=is_in_headline and not evidence,
            )
        )
    if model.repaired:
        names = first_named([f"'{name}'" for name in model.repaired])
        text = f"This study repairs {names} under 'derive', which 'predict' does not."
        detail = f"{text} The figures apply only if the files that the model scores get the same repair."
        warnings.append(Caution(kind="repaired_inputs", text=text, detail=detail))
    return warnings


def _of_data_problem(problem: DataProblem, validation: ModelValidation) -> Caution:
    """Return the warning on one reason for which the data cannot be trusted. It is minor if the headline gives it."""
    text = f"{capital(data_problem(problem, validation))}."
    late = validation.model.late_outcomes
    if problem == "late_outcomes" and late:
        detail = f"{late.in_words} Those cases were not watched for changes. {late.what_to_state}"
    else:
        detail = f"{text} {CONSEQUENCES[problem]}"
    is_in_headline = problem == validation.data_problems[0]
    return Caution(kind=problem, text=text, detail=detail, is_minor=is_in_headline)


def _data_warnings(validation: ModelValidation) -> list[Caution]:
    problems = [problem for problem in validation.data_problems if problem not in INPUT_PROBLEMS]
    warnings = _of_damaged_inputs(validation) + _of_new_categories(validation)
    warnings += [_of_data_problem(problem, validation) for problem in problems]
    table = validation.table
    if table and table.was_once_larger and "table_shrank" not in problems:
        text = f"The table has {table.rows:,} rows, and once had {table.most_rows:,}."
        warnings.append(Caution(kind="table_was_larger", text=text, detail=f"{text} Only its present rows are judged."))
    if validation.encounters and not validation.model.has_event_times:
        text = "The log has no event times, so scores made after the event may flatter it."
        warnings.append(Caution(kind="no_event_times", text=text, detail=encounters.no_event_times(validation.model)))
    return warnings


def _below_its_card(validation: ModelValidation) -> Caution:
    promised = validation.model.promised["auroc"]
    detail = f"Its AUROC is {Number.of(validation.current.auroc)}, where its card gives {Number.of(promised)}."
    if validation.model.lacking:
        detail += " The inputs that these data lack may be the cause."
    elif not damaged_inputs(validation.model):
        detail += " A narrower mix of patients can do that too."
    text = f"Its AUROC is far below the {promised.estimate:.3f} on its card."
    return Caution(kind="performance_fell", text=text, detail=detail)


def _of_failing_groups(name: str, validation: ModelValidation) -> list[Caution]:
    """Return a warning on the groups in which a model fails, unless a fault in all the patients explains them."""
    faults = validation.faults
    distinct = faults_of_their_own(validation.details, name) if validation.details else []
    groups = [group for group in failing_groups(validation) if group in distinct]
    if "too_low" in faults or "too_high" in faults:
        groups = [group for group in groups if group.metric == "auroc"]
    if not (validation.details and groups) or "ranks_worse" in faults or "ranks_poorly" in faults:
        return []
    details = validation.details.model_copy(update={"subgroup_faults": groups})
    detail = subgroup_fault_text(details, name, names_of(name)(name), patients_of(validation))
    is_in_headline = faults[:1] == ["ranks_poorly_in_a_group"] and all(group.metric == "auroc" for group in groups)
    text = failing_groups_in_brief(groups)
    return [Caution(kind="subgroup_fault", text=text, detail=detail or "", is_minor=is_in_headline)]


def _model_warnings(name: str, validation: ModelValidation) -> list[Caution]:
    """Return each warning about the model that its headline does not give in full."""
    faults = validation.faults
    warnings = []
    if "below_its_card" in faults:
        warnings.append(_below_its_card(validation))
    active_kinds = [change.kind for change in validation.active_changes]
    for fault in faults[1:]:
        # A model that ranks worse has risks that are too extreme as a consequence, so that is no further fault.
        is_consequence = fault == "too_extreme" and validation.advice == "retrain"
        if fault not in (*active_kinds, "below_its_card", "ranks_poorly_in_a_group") and not is_consequence:
            warnings.append(Caution(kind=fault, text=f"Also, {FAULTS[fault]}."))
    auroc = validation.current.auroc
    if auroc and auroc.high < 0.5 and not validation.model.is_probability:
        text = "Lower scores go with the outcome. If that is meant, reverse the score's sign under 'derive'."
        warnings.append(Caution(kind="ranks_poorly", text=text))
    if "too_high" in faults:
        warnings.append(Caution(kind="treatment_effect", text=MAY_ONLY_LOOK_TOO_HIGH))
    checks = validation.checks
    if checks and validation.result not in ("too_few", "incomplete"):
        for check in checks.faults:
            if check in ("no_net_benefit", "worse_than_reference"):
                detail = f"{names_of(name).heading(name)} {fault_in_words(check, checks)}"
                warnings.append(Caution(kind=check, text=f"The model {fault_in_brief(check, checks)}", detail=detail))
    return warnings + _of_failing_groups(name, validation)


def _of_its_study(warning: str) -> Caution:
    """Return a warning from a model's card, with its first sentence as the short text.

    The one on synthetic training data is minor, since a notice above the answer says the same.
    """
    first_sentence = warning.partition(". ")[0].removesuffix(".")
    is_in_notice = warning == FITTED_ON_SYNTHETIC
    return Caution(kind="of_its_study", text=f"{first_sentence}.", detail=warning, is_minor=is_in_notice)


def cautions(name: str, validation: ModelValidation, *, is_alone: bool = True) -> list[Caution]:
    """Return the warnings on one existing model. Unless the report is on it alone, each starts with its `name`."""
    model = validation.model
    warnings = _data_warnings(validation) + _model_warnings(name, validation) + external.warnings(model)
    if validation.details:
        warnings += alert_cautions(validation.details, name)
        warnings += censoring_cautions(validation.details.sicker_leavers)
    warnings += [_of_its_study(warning) for warning in model.cautions]
    prefix = "" if is_alone else f"{name}: "
    return [
        warning.model_copy(
            update={"algorithm": name, "text": prefix + warning.text, "detail": prefix + warning.in_full}
        )
        for warning in warnings
    ]


def on_whom(validation: ModelValidation) -> list[str]:
    """Return sentences on which cases count, which were left out, and how many more are needed."""
    model = validation.model
    unit = "scores" if validation.encounters else "cases"
    cases = f"Under {SMALLEST_COUNT}" if validation.cases is None else f"{validation.cases:,}"
    seen = "" if validation.positives is None else f", of which {validation.positives:,} were seen to have the outcome"
    text = [f"{cases} cases count{seen}.", *encounters.on_whom(validation), *versions.on_whom(model)]
    if validation.pending != 0:
        text.append(
            f"Another {_count(validation.pending)} {unit}{versions.of_all(model)} are left out, because their"
            " outcomes are blank or because they are so recent that only the quick outcomes would be known."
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
    if validation.cases_needed and validation.result != "too_few":
        text.append(needed_to_pass(validation))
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
    cases = f"{count}cases with a known outcome{since}"
    return f"The key figures are of the {cases}, the estimated time of its last change."


def about_the_figures(validation: ModelValidation) -> list[str]:
    """Return sentences on what a model's present figures lack, and on which cases those figures are of."""
    current = validation.current
    if not current.auroc:
        return []
    text = []
    if current.has_constant_risks:
        text.append("Its risks are nearly the same for everyone, so they have no calibration slope.")
    if not validation.model.is_probability:
        text.append("The score is no probability, so only its ranking and its alerts are judged.")
    if which_cases := current_cases(validation):
        text.append(which_cases)
    return text


def against_retraining(validation: ModelValidation) -> list[str]:
    """Return sentences on how a newly trained algorithm compares with the model, in a study that also trains."""
    retraining = validation.retraining
    if not retraining:
        return []
    rival = proper(retraining.algorithm)
    lead = retraining.lead[retraining.metric]
    text = [
        f"On the same patients, {rival} leads it by {differences.signed(lead)} in {label(retraining.metric)}, against a"
        f" margin of {differences.exactly(retraining.margin)}. That flatters {rival} a little, as they helped to choose"
        " it."
    ]
    if not retraining.is_clearly_better and lead.high > retraining.margin:
        text.append("A lead past the margin is not ruled out.")
    return text
