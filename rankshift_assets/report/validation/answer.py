"""The answer of a study that only validates existing models, in words."""

from rankshift_assets.analysis.clinical.calibration import RISKS_OFF, SLOPE_OFF
from rankshift_assets.analysis.clinical.subgroups import LEAST_AUROC
from rankshift_assets.analysis.metrics.bootstrap import Interval
from rankshift_assets.analysis.validation.judging import ModelValidation
from rankshift_assets.report import key_figures
from rankshift_assets.report.answer import Answer, AnswerPart, KeyFigure
from rankshift_assets.report.cautions import gravest_first
from rankshift_assets.report.clinical_sentences import decimals_to_compare, main_alert
from rankshift_assets.report.validation import changes, encounters, points, sentences, times
from rankshift_assets.report.validation.headline import certainty, headline, names_of

OF_EVERY_SCORE = "AUROC over all scores"
MOST_COLUMNS = 3
"""The most models whose key figures the first screen shows. The most worrying come first."""
WORST_FIRST = ("does_not_hold", "incomplete", "unclear", "too_few", "holds")
"""The results that a validation can have, from the most to the least worrying."""


def worst_first(validations: dict[str, ModelValidation]) -> dict[str, ModelValidation]:
    """Return the validations by model name, reordered so that the models that failed come first."""
    names = sorted(validations, key=lambda name: WORST_FIRST.index(validations[name].result))
    return {name: validations[name] for name in names}


def _alerts(validation: ModelValidation) -> key_figures.Measures:
    """Return a model's alerts at its main threshold. A log has none, as its alerts are counted by encounter."""
    details = validation.details
    if not details or validation.encounters:
        return {}
    rates = main_alert(details, validation.checks) if validation.checks else points.main_rates(details)
    return key_figures.alerts(details, rates)


def _threshold_was_chosen_here(validation: ModelValidation) -> bool:
    """Return whether a model's alert threshold was chosen for its aim on the very cases on which it is judged."""
    chosen_alerts = validation.details.chosen_alerts if validation.details else []
    return any(alert.is_chosen_on_test_cases for alert in chosen_alerts)


def _against_limits(value: Interval | None, limits: list[float], *, least_decimals: int) -> tuple[Interval | None, str]:
    """Return a value with the format in which each end of its interval is printed on its true side of the `limits`."""
    ends = [value.low, value.high] if value else []
    decimals = max(decimals_to_compare(ends, limit, least_decimals) for limit in limits)
    return value, f".{decimals}f"


def _key_figures(name: str, validation: ModelValidation, *, is_alone: bool) -> list[KeyFigure]:
    """Return a model's figures since its last change. Beside other models its alerts are left out, to save room."""
    current = validation.current
    if not current.auroc:
        return []
    measures = {"AUROC": _against_limits(current.auroc, [LEAST_AUROC], least_decimals=3)}
    if validation.encounters:
        measures[OF_EVERY_SCORE] = _against_limits(validation.auroc_of_every_score, [LEAST_AUROC], least_decimals=3)
    ratios = {
        key_figures.OBSERVED_OVER_EXPECTED: (current.observed_over_expected, RISKS_OFF[0]),
        "Calibration slope (ideally 1)": (current.slope, SLOPE_OFF[0]),
    }
    for measure, (ratio, limit) in ratios.items():
        measures[measure] = _against_limits(ratio, [1 / limit, limit], least_decimals=2)
    if is_alone:
        measures |= _alerts(validation)
    return key_figures.of_model(names_of(name).heading(name) + times.since(validation.current_since), measures)


def _parts(name: str, validation: ModelValidation, *, is_alone: bool) -> list[AnswerPart]:
    subject = "it" if is_alone else names_of(name)(name)
    parts = [AnswerPart(title=f"Has {subject} changed over time?", sentences=changes.in_brief(validation))]
    if is_alone and (alerts := encounters.alert_sentences(validation)):
        question = encounters.TITLE if validation.model.has_event_times else encounters.TITLE_WITHOUT_EVENT_TIMES
        parts.append(AnswerPart(title=question, sentences=alerts))
    return parts


def answer_of(validations: dict[str, ModelValidation]) -> Answer:
    """Return the answer on whether each existing model holds, without its title. `validations` is keyed by name."""
    is_alone = len(validations) == 1
    headlines = []
    certainties = []
    parts = []
    figures = []
    warnings = []
    for position, (name, validation) in enumerate(worst_first(validations).items()):
        headlines.append(headline(name, validation))
        certainties.append(certainty(validation) if is_alone else f"{name}: {certainty(validation)}")
        parts += _parts(name, validation, is_alone=is_alone)
        if position < MOST_COLUMNS:
            figures += _key_figures(name, validation, is_alone=is_alone)
        warnings += sentences.cautions(name, validation, is_alone=is_alone)
    terms = key_figures.how_to_read(figures)
    if figures and any(validation.encounters for validation in validations.values()):
        terms += " Unless a row says otherwise, each outcome counts once."
    if is_alone and any(map(_threshold_was_chosen_here, validations.values())):
        terms += " The threshold was chosen on these same cases."
    return Answer(
        headline=" ".join(headlines),
        certainty=" ".join(certainties),
        parts=parts,
        key_figures=figures,
        terms=terms,
        warnings=gravest_first(warnings),
    )
