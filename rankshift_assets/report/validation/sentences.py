"""An existing model's validation in words."""

from rankshift_assets.analysis import masking
from rankshift_assets.analysis.clinical.subgroups import FEW_EVENTS
from rankshift_assets.analysis.validation.judging import ModelValidation
from rankshift_assets.analysis.validation.model_facts import ModelFacts
from rankshift_assets.metrics import label
from rankshift_assets.report import points
from rankshift_assets.report.cautions import Caution, censoring_cautions, fault_in_words, outcomes_per_hundred
from rankshift_assets.report.cells import Number
from rankshift_assets.report.clinical_sentences import alert_sentences, subgroup_fault_text
from rankshift_assets.report.names import DisplayNames, proper
from rankshift_assets.report.sentences import first_named
from rankshift_assets.schemas import EXTERNAL, SMALLEST_COUNT

NOT_MONITORED = {
    "no_time": "There is no alarm, since the cases have no times.",
    "censored": "There is no alarm: some cases were censored before the horizon, and its false rate holds only where"
    " every outcome is known.",
    "incomplete": "There is no alarm, since too many outcomes are missing.",
}
MOST_STEPS = 3
DRIFTS = {
    "recoded": "look as if their unit or their codes had changed",
    "vanished": "are now missing for next to all cases",
}


def names_of(name: str) -> DisplayNames:
    """The command calls its one model `risk` or `model`, which would not read well in a sentence."""
    return DisplayNames([name], target=EXTERNAL, labels={name: "the model" if name in ("risk", "model") else name})


def _count(count: int) -> str:
    return "few" if masking.is_small(count) else f"{count:,}"


def _time(time: float | str) -> str:
    return time if isinstance(time, str) else f"{time:.12g}"


def _inputs_with(model: ModelFacts, *findings: str) -> list[str]:
    return [row.predictor for row in model.drift if row.finding in findings]


def damaged_inputs(model: ModelFacts) -> list[str]:
    """Return a text for each way in which inputs are clearly unlike training, such as a change of unit."""
    texts = []
    for finding, words in DRIFTS.items():
        if names := _inputs_with(model, finding):
            text = f"The values of {first_named(names)} {words}."
            for name, step in list((model.unit_steps or {}).items())[:MOST_STEPS]:
                if name in names:
                    text += f" '{name}' {step}."
            texts.append(text)
    return texts


def _why_not(found: ModelValidation) -> str:
    checks = found.checks
    if found.alarm:
        return found.alarm.in_words
    if checks and "no_better_than_chance" in checks.faults:
        return "it does not clearly rank them better than chance"
    if checks and checks.risks_are_off:
        return f"its risks are too {'high' if checks.observed_over_expected.estimate < 1 else 'low'}"
    if checks and checks.slope_is_off:
        return f"its risks are too {'extreme' if checks.slope.estimate < 1 else 'close together'}"
    if found.broke_its_promise or found.has_decayed:
        return f"it ranks them worse than {'its card says' if found.broke_its_promise else 'it did at first'}"
    return "it fails in the latest period" if found.fails_of_late else "acting on it brings no net benefit"


def headline(name: str, found: ModelValidation) -> str:
    names = names_of(name)
    if found.result == "does_not_hold":
        return f"{names.heading(name)} does not hold on these patients: {_why_not(found)}."
    if found.result == "holds":
        but = ", but not in every group" if found.details and found.details.subgroup_faults else ""
        return f"{names.heading(name)} holds on these patients{but}."
    why = {
        "too_few": "too few outcomes are known" if found.cases != 0 else "no case is left to judge it on",
        "incomplete": f"{found.share_lost:.0%} of the outcomes are missing",
        "unclear": "its risks look off, by no more than chance can explain",
    }
    return f"These data cannot say whether {names(name)} holds: {why[found.result]}."


def _faults(name: str, found: ModelValidation) -> list[tuple[str, str]]:
    checks = found.checks
    who = names_of(name).heading(name)
    texts = []
    if checks is None or found.result == "incomplete":
        return []
    if found.result != "too_few":
        texts += [(str(fault), f"{who} {fault_in_words(fault, checks)}") for fault in checks.faults]
    if found.broke_its_promise:
        promised = Number.of(found.model.promised["auroc"])
        text = f"Its AUROC is {Number.of(found.auroc)}, where its card gives {promised}."
        cause = "A narrower mix of patients can do that too."
        if damaged := _inputs_with(found.model, *DRIFTS):
            cause = f"The change in {first_named(damaged)} may be the cause."
        texts.append(("performance_fell", f"{text} {cause} Recalibrating cannot repair it."))
    if found.decay and found.has_decayed:
        before = Number.of(found.decay.before)
        after = Number.of(found.decay.after)
        texts.append(("performance_fell", f"Its AUROC fell from {before} to {after} in the latest cases."))
    # A fault of the whole shows in its parts too, and is said once.
    faulty = [period.period for period in found.periods if period.has_fault]
    if faulty and len(found.periods) > 1 and not checks.risks_are_off:
        texts.append(("period_fault", f"It clearly fails in {first_named(faulty[::-1])}."))
    in_groups = found.details and subgroup_fault_text(found.details, name, names_of(name)(name))
    if in_groups and not checks.risks_are_off:
        texts.append(("subgroup_fault", in_groups))
    return texts


def cautions(name: str, found: ModelValidation) -> list[Caution]:
    texts = _faults(name, found)
    if found.alarm:
        text = f"For {names_of(name)(name)}, {found.alarm.in_words}."
        if len(scored := [period for period in found.periods if period.auroc]) > 1:
            latest = Number.of(scored[-1].observed_over_expected, ".2f")
            text += f" The latest O/E, of {scored[-1].period}, is {latest}; the overall figures include earlier cases."
        if found.alarm.direction == "too_high":
            text += " A model that prompts a useful treatment seems to predict too much, so ask that first."
        texts.insert(0, ("alarm", text))
    advice = "Mend the data first, since every figure rests on them."
    texts = [("input_drift", f"{text} {advice}") for text in damaged_inputs(found.model)] + texts
    if found.model.is_export and found.model.learnt_until is None:
        text = "Its study had no times, so it may have learnt from these cases. If it did, every figure is too good."
        texts.append(("may_have_learnt", text))
    if found.details:
        texts += [(caution.kind, caution.text) for caution in censoring_cautions(found.details.sicker_leavers)]
    texts += [("of_its_study", text) for text in found.model.cautions]
    return [Caution(kind=kind, algorithm=name, text=text) for kind, text in texts]


def on_whom(found: ModelValidation) -> list[str]:
    model = found.model
    cases = f"Under {SMALLEST_COUNT}" if found.cases is None else f"{found.cases:,}"
    seen = "" if found.positives is None else f", of which {found.positives:,} were seen to have the outcome"
    text = [f"{cases} cases count{seen}."]
    if found.pending:
        text.append(
            f"Another {_count(found.pending)} are pending: their outcomes are not known, or they are so recent that"
            " only the quick outcomes would be."
        )
    if model.learnt_from and model.learnt_until is not None:
        text.append(
            f"The {_count(model.learnt_from)} up to {_time(model.learnt_until)} are left out, since the model learnt"
            " from that time."
        )
    if model.without_risk:
        text.append(f"Another {_count(model.without_risk)} have no risk, so nothing is known of its worth for them.")
    if found.result == "incomplete":
        text.append("The known outcomes may not be typical, so do not rely on the figures. Fill in the others.")
    if found.result == "too_few" or found.cases_needed:
        needed = f"To pass a model, {FEW_EVENTS} cases with the outcome and {FEW_EVENTS} without are needed"
        if found.cases_needed:
            needed += f", which takes {'about' if found.checks else 'at least'} {found.cases_needed:,} cases"
        text.append(f"{needed}.")
    return text


def how_well(found: ModelValidation) -> list[str]:
    if not (found.checks and found.details):
        return []
    slope = f"The calibration slope is {Number.of(found.slope, '.2f')}, and should be 1."
    text = [f"Its AUROC is {Number.of(found.auroc)}.", outcomes_per_hundred(found.checks), slope]
    return text + alert_sentences(found.details, found.checks)


def monitoring(found: ModelValidation) -> list[str]:
    if found.not_monitored and not found.alarm:
        return [NOT_MONITORED[found.not_monitored]]
    monitor = found.monitor
    alarm = found.alarm
    return [
        f"{alarm.in_words.capitalize()}." if alarm else "No alarm has been raised.",
        f"A model whose odds are right to within a factor of {monitor.tolerance:g} raises it in at most"
        f" {monitor.level:.0%} of runs of {monitor.cases:,} cases, and more often over more. It does not see a model"
        " that ranks worse at a steady O/E, so read the AUROC too.",
    ]


def advice(name: str, found: ModelValidation) -> list[str]:
    """Say whether to keep, recalibrate or replace a model, in a study that also trains."""
    if not (compared := found.retraining):
        return []
    who = names_of(name)(name)
    rival = proper(compared.algorithm)
    lead = compared.lead[compared.metric]
    gap = Number(100 * lead.estimate, "+.1f", 100 * lead.low, 100 * lead.high)
    opening = {"keep": f"Keep {who}.", "recalibrate": f"Recalibrate {who}.", "replace": f"Replace {who} by {rival}."}
    text = [
        opening[compared.advice],
        f"On the same patients, {rival} leads it by {gap} points of {label(compared.metric)}, against a margin of"
        f" {points.exactly(compared.margin)}. That flatters {rival} a little, as they helped to choose it.",
    ]
    if compared.advice != "replace" and lead.high > compared.margin:
        text.append("A lead past the margin is not ruled out.")
    if compared.advice == "keep" and found.result != "holds":
        text[0] = f"Neither retraining nor recalibrating clearly beats keeping {who}, but heed its warnings."
    return text
