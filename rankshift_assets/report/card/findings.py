"""Collects a study's test scores, warnings and advice for one algorithm, to be recorded in its export."""

from rankshift_assets.analysis.description import DataWarning
from rankshift_assets.analysis.selection.sensitivity import Standing, standing_of
from rankshift_assets.analysis.shift.updating import Updating
from rankshift_assets.deployed.recipe import LEAKS, ModelCaution, TestedFigures
from rankshift_assets.metrics import STUDY_METRICS, heading
from rankshift_assets.report.cautions import Caution, alert_cautions
from rankshift_assets.report.clinical_sentences import subgroup_fault_text
from rankshift_assets.report.console_text import MOST_PROBLEMS
from rankshift_assets.report.results import StudyResults
from rankshift_assets.report.rivals import STANDINGS
from rankshift_assets.report.sections.updating import section as updating_section
from rankshift_assets.report.sentences import first_few, listed

FIGURES = {
    **{name: heading(name) for name in STUDY_METRICS},
    "observed_over_expected": "Observed over expected outcomes",
    "slope": "Calibration slope",
}
FAULTS = {
    "no_better_than_chance": "were hardly better than chance",
    "miscalibrated": "were miscalibrated",
    "no_net_benefit": "brought no net benefit",
    "worse_than_reference": "were worse than an existing score",
    "performance_fell": "did worse than on a random split",
    "subgroup_fault": "failed in a subgroup",
    "subgroup_without_alerts": "gave a subgroup with many outcomes almost no alerts",
}
CLEARLY_WORSE = "clearly_worse"
"""The kind of warning that an exported algorithm did clearly worse than the one that its study recommended."""
OF_ANY_FIT = (*LEAKS, CLEARLY_WORSE)
"""The kinds of warning that neither refitting nor recalibrating can remove. They head a model's card."""
QUOTED_CHECKS = ("rule_coverage", "earlier_admissions", "table_coverage")
"""The checks of the data whose findings never hold a small count or the name of a rare signal or category."""


def _warnings_of(results: StudyResults, algorithm: str) -> list[Caution]:
    """Return the study's warnings about one algorithm, such as poor calibration or failure in a subgroup.

    The warnings on subgroups are computed here, since the study's report gives them only for some algorithms.
    """
    warnings = [
        warning
        for warning in results.answer.warnings
        if warning.algorithm == algorithm and warning.kind not in ("subgroup_fault", "subgroup_without_alerts")
    ]
    comparison = results.require_comparison()
    class_weights = algorithm in comparison.with_class_weights
    text = subgroup_fault_text(comparison.clinical, algorithm, comparison.names(algorithm), class_weights=class_weights)
    if text:
        warnings.append(Caution(kind="subgroup_fault", algorithm=algorithm, text=text))
    return warnings + alert_cautions(comparison.clinical, algorithm)


def _standing(results: StudyResults, algorithm: str) -> Standing:
    comparison = results.require_comparison()
    return standing_of(algorithm, comparison.recommendation, comparison.verdict.margin)


def _not_recommended(results: StudyResults, algorithm: str) -> str | None:
    """Return sentences that name the recommended algorithm and compare `algorithm` with it, unless they are one."""
    comparison = results.require_comparison()
    recommended = comparison.recommendation.recommended
    if algorithm == recommended:
        return None
    standing = STANDINGS[_standing(results, algorithm)]
    return f"The study recommends {comparison.names(recommended)}. It found {comparison.names(algorithm)} {standing}."


def tested_figures(results: StudyResults, algorithm: str) -> TestedFigures:
    """Return the algorithm's scores on the test cases of the design on which the study's answer rests."""
    comparison = results.require_comparison()
    target = comparison.clinical.target
    clinical = comparison.clinical.measured(target)[algorithm]
    sizes = [*comparison.splits, *comparison.ranking.held_out]
    tested = next(size for size in sizes if (size.design, size.split) == (target, "test"))
    eras = results.study.eras or {"train": "other sites", "test": "sites that they had never seen"}
    return TestedFigures(
        trained_on=eras["train"],
        tested_on=eras["test"],
        cases=tested.cases,
        positives=tested.positives,
        is_of_mean_risk=comparison.scores_mean_risk,
        figures=clinical.by_metric
        | {"observed_over_expected": clinical.observed_over_expected, "slope": clinical.slope},
        not_recommended=_not_recommended(results, algorithm),
    )


def cautions(
    results: StudyResults, algorithm: str, *, is_tested: bool, class_weights: bool = False
) -> list[ModelCaution]:
    """Return the warnings that an exported model shows whenever it scores cases.

    A warning about leakage, or that the algorithm did clearly worse than the recommended one, applies to any fit. The
    size and direction of a fault, such as miscalibration, apply only to the fits that were tested, so a refitted
    model's warning names the fault without them.
    """
    of_any_fit = [
        ModelCaution(kind=warning.kind, text=warning.in_full)
        for warning in results.answer.warnings
        if warning.kind in LEAKS
    ]
    warnings = _warnings_of(results, algorithm)
    tested = tested_figures(results, algorithm)
    if tested.not_recommended and _standing(results, algorithm) == "clearly_behind":
        of_any_fit.append(ModelCaution(kind=CLEARLY_WORSE, text=tested.not_recommended))
    if is_tested:
        opening = f"Its study tested it on {tested.tested_on}, and warned:"
        of_this_fit = [ModelCaution(kind=warning.kind, text=f"{opening} {warning.in_full}") for warning in warnings]
        return of_any_fit + of_this_fit
    if not warnings:
        return of_any_fit
    faults = listed([FAULTS[warning.kind] for warning in warnings])
    text = (
        f"Earlier fits of this algorithm, trained on {tested.trained_on}, {faults} when tested on"
        f" {tested.tested_on}. This model was fitted anew and has not been tested, so it may err in the same way"
        " or in another."
    )
    if class_weights:
        text += " Those fits had class weights and, unlike this model, were not recalibrated."
    return [*of_any_fit, ModelCaution(kind="earlier_fits", text=text)]


def cautions_after_recalibration(before: list[ModelCaution]) -> list[ModelCaution]:
    """Return the warnings for a recalibrated model, given the warnings of the model that it was made from."""
    text = (
        "Its study warned of earlier fits of this algorithm, as the card says. Recalibrating repairs only the"
        " level and the spread of the risks."
    )
    of_any_fit = [caution for caution in before if caution.kind in OF_ANY_FIT]
    if any(caution.kind not in (*OF_ANY_FIT, "miscalibrated") for caution in before):
        return [*of_any_fit, ModelCaution(kind="earlier_fits", text=text)]
    return of_any_fit


def data_warnings_in_words(warnings: list[DataWarning]) -> list[str]:
    """Return sentences for a model's card on what the checks of the study's data found.

    Only the findings of `QUOTED_CHECKS` are given. If other checks warned too, a last sentence points to the report.
    """
    quoted = [warning for warning in warnings if warning.check in QUOTED_CHECKS]
    lines = [f"Of the study's data: {first_few(warning.problems, MOST_PROBLEMS)}." for warning in quoted]
    if len(quoted) < len(warnings):
        lines.append(
            "The study's report has warnings about the data that are not repeated here, since they might name a rare"
            " value or count a few patients."
        )
    return lines


def advice(results: StudyResults, algorithm: str, updating: Updating | None) -> list[str]:
    """Return the sentences for a model's card on what the study concluded about `algorithm`.

    They give the study's recommendation and its warnings. If `updating` holds a backtest of this algorithm, they also
    say whether refitting or recalibrating over time would have helped.
    """
    answer = results.answer
    comparison = results.require_comparison()
    recommendation = comparison.recommendation
    name = comparison.names(algorithm)
    performance_checks = next((checks for checks in recommendation.fitness if checks.algorithm == algorithm), None)
    lines = [_not_recommended(results, algorithm) or answer.headline]
    if not performance_checks:
        lines.append(f"The study did not check whether {name} is fit for use. Judge that by the figures above.")
    lines += [warning.in_full for warning in _warnings_of(results, algorithm)]
    lines += [warning.in_full for warning in answer.warnings if warning.algorithm is None and warning.kind not in LEAKS]
    if updating and updating.recommended:
        backtest = updating_section(updating, performance_checks)
        lines.append(" ".join(["Would updating have helped?", backtest.answer, *backtest.sentences]))
    if results.cohort:
        lines += data_warnings_in_words(results.cohort.warnings)
    return lines
