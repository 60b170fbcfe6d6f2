"""The warnings that stand beside the headline."""

from typing import cast

from rankshift_assets.analysis.clinical.evaluation import Clinical
from rankshift_assets.analysis.clinical.leavers import SickerLeavers
from rankshift_assets.analysis.clinical.performance_checks import Fault, PerformanceChecks
from rankshift_assets.analysis.selection.recommendation import Findings, WarningFlag
from rankshift_assets.analysis.selection.verdict import Verdict
from rankshift_assets.engine.results import Result
from rankshift_assets.metrics import label
from rankshift_assets.report import points
from rankshift_assets.report.cells import Number
from rankshift_assets.report.clinical_sentences import percent, subgroup_fault_text
from rankshift_assets.report.names import TESTED, names_in
from rankshift_assets.report.sentences import first_named, listed

ERA_NAMES = {"train": "the training era", "validation": "the validation era", "test": "the test era"}


class Caution(WarningFlag):
    text: str


class Leaks(Result):
    """What the study lets in that may not have been known when the prediction is made."""

    vouched: list[str]
    """The predictors under `known_in_time`."""
    known: list[str]
    """A sentence for each leaking setting."""

    @property
    def cautions(self) -> list[Caution]:
        rows = [Caution(kind="known_leak", text=text) for text in self.known]
        if self.vouched:
            text = (
                f"The study vouches for {listed([repr(name) for name in self.vouched])} as known when the prediction is"
                " made (known_in_time), which turns off the check for leaks there. If that is wrong, every score here"
                " is too good, and the model will fail in use."
            )
            rows.append(Caution(kind="vouched_predictor", text=text))
        return rows


def censoring_cautions(leavers: SickerLeavers | None) -> list[Caution]:
    """Return the warning that those who left follow-up were much sicker than those who stayed, if they were."""
    if not leavers:
        return []
    opening = f"In {ERA_NAMES.get(leavers.within, leavers.within)}, those" if leavers.within else "Those"
    text = (
        f"{opening} who left follow-up before the horizon were much sicker than those who stayed: their mean predicted"
        f" risk was {_risk(leavers.risk_of_leavers)}, against {_risk(leavers.risk_of_stayers)}. Is leaving a competing"
        " event, such as death from another cause? If so, declare it under 'source.outcome.competing', because the"
        " figures here suppose that those who left could still have the outcome. If not, the weights correct only for"
        " what the predicted risk shows of their illness."
    )
    return [Caution(kind="sicker_leavers", text=text)]


def _risk(risk: float) -> str:
    return f"{100 * risk:.3g}%" if risk < 0.01 else f"{risk:.1%}"


def outcomes_per_hundred(fitness: PerformanceChecks) -> str:
    ratio = fitness.observed_over_expected
    if not ratio.high < float("inf"):
        return "It gave next to no patient any risk."
    count = Number(100 * ratio.estimate, ",.0f", 100 * ratio.low, 100 * ratio.high)
    return f"For every 100 outcomes that it predicted, {count} happened."


def miscalibration(fitness: PerformanceChecks, *, with_advice: bool = True) -> str:
    found = []
    if fitness.risks_are_off:
        way = "high" if fitness.observed_over_expected.estimate < 1 else "low"
        found.append(f"gives risks that are too {way}. {outcomes_per_hundred(fitness)}")
    if fitness.slope_is_off:
        way = "too extreme" if fitness.slope.estimate < 1 else "too close together"
        slope = f"the calibration slope is {Number.of(fitness.slope, '.2f')}, and should be 1"
        found.append(f"Its risks are also {way}: {slope}." if found else f"gives risks that are {way}: {slope}.")
    if with_advice:
        found.append("Recalibrate it before anyone acts on a risk.")
    return " ".join(found)


def fault_in_words(fault: Fault, fitness: PerformanceChecks) -> str:
    """What follows the algorithm's name."""
    match fault:
        case "no_better_than_chance":
            how = "cannot be told from" if fitness.auroc.low <= 0.5 else "is hardly better than"
            return f"{how} chance. Its AUROC is {Number.of(fitness.auroc)}, and a coin's is 0.5."
        case "miscalibrated":
            return miscalibration(fitness)
        case "no_net_benefit":
            cuts = listed([percent(cut) for cut in fitness.added_benefit], "or")
            return f"brings no net benefit. Acting on a risk above {cuts} hardly beats treating all, or none."
        case "worse_than_reference":
            beaten = (
                f"{each.score} (AUROC {each.model:.3f} against {each.reference:.3f})" for each in fitness.beaten_by
            )
            return f"is worse than the existing score {listed(list(beaten))}, on the patients who have that score."
        case "performance_fell":
            assert fitness.own_change is not None
            change = points.change_in_words(fitness.own_change)
            return f"does worse than the random split promised. On new patients its AUROC {change}."


def _text(flag: WarningFlag, found: Findings, verdict: Verdict) -> str:
    if flag.algorithm:
        name = names_in(found, verdict)(flag.algorithm)
        fitness = next(each for each in found.fitness if each.algorithm == flag.algorithm)
        who = name if flag.algorithm == found.recommended else f"the random split's pick, {name},"
        return f"On {TESTED[verdict.target]}, {who} {fault_in_words(cast(Fault, flag.kind), fitness)}"
    if flag.kind == "prevalence_moved" and (prevalence := found.prevalence):
        return (
            f"The outcome became {'more' if prevalence.after > prevalence.before else 'less'} common: from"
            f" {prevalence.before:.1%} of the earlier cases to {prevalence.after:.1%} of the latest. Risks may be off,"
            " and may move again."
        )
    if flag.kind == "needs_recent_cases" and (recent := found.needs_recent_cases):
        return (
            f"The checks of fitness are of {names_in(found, verdict)(found.recommended)} as the split by time trained"
            f" it, with an AUROC of {found.fitness[0].auroc.estimate:.3f} on the latest patients. Trained on all"
            f" earlier cases it reached {Number.of(recent.auroc)}, and the recommendation rests on that fit. Export it"
            " without --tested, and validate it on new cases before anyone acts on it."
        )
    if flag.kind == "predictor_vanished":
        return (
            f"The models learnt from {first_named(found.vanished)}, which the latest patients mostly lack:"
            " the values are missing, have new codes, or no longer vary."
        )
    if flag.kind == "periods_disagree":
        return (
            "On the latest patients alone, picking on a random split surely costs more than the margin: at least"
            f" {points.at_least(verdict.by_period[-1].regret.lower)} points. The verdict does not show this, as it"
            " also allows for the earlier periods and their trend."
        )
    return (
        f"The margin of {points.exactly(verdict.margin)} is large here: the best {label(verdict.metric)} is only"
        f" {100 * max(found.lead_over_chance, 0):.2g} points better than chance. So being within the margin says"
        " little."
    )


def cautions(found: Findings, verdict: Verdict, clinical: Clinical) -> list[Caution]:
    """Each warning of the findings in words, and that of the subgroups in which the recommended algorithm fails."""
    rows = [Caution(**dict(flag), text=_text(flag, found, verdict)) for flag in found.flags(verdict)]
    if text := subgroup_fault_text(clinical, found.recommended, names_in(found, verdict)(found.recommended)):
        rows.append(Caution(kind="subgroup_fault", algorithm=found.recommended, text=text))
    return rows + censoring_cautions(clinical.sicker_leavers)
