"""The section on whether recalibrating or refitting the recommended model over time would have improved its risks.

The backtest behind the section uses one seed, so its scores are not the study's scores, and the text gives only gains.
"""

import math

from rankshift_assets.analysis.clinical.calibration import RISKS_OFF, deviates_from_one
from rankshift_assets.analysis.clinical.performance_checks import PerformanceChecks
from rankshift_assets.analysis.shift.backtest import STRATEGIES
from rankshift_assets.analysis.shift.updating import LEAST_GAIN, Strategy, Updating
from rankshift_assets.report import differences
from rankshift_assets.report.cells import Named, Number, Table
from rankshift_assets.report.names import proper
from rankshift_assets.report.results import Comparison, StudySummary
from rankshift_assets.report.section import Section
from rankshift_assets.report.sentences import listed, not_worked_out, told_apart

TITLE = "Would updating have helped?"
PHRASES = {
    "never": "leaving it as it was",
    "recalibrate": "recalibrating its risks",
    "refit": "refitting it on all earlier patients",
    "window": "refitting it on recent patients alone",
}
"""How a sentence refers to each strategy for updating a model."""
LABELS = {"never": "Never update", "recalibrate": "Recalibrate", "refit": "Refit on all", "window": "Refit on recent"}
"""How a table names each strategy for updating a model."""
NEGLIGIBLE_GAIN = 0.01
"""The report says outright that updating the model would not have helped only if the upper confidence bound of the gain
is at most this share of the model's Brier score."""


def _answer(name: str, never: Strategy, advised: Strategy) -> str:
    """Return the finding on whether the model `name` should have been updated, and in which way."""
    if advised is never:
        if never.regret.upper <= NEGLIGIBLE_GAIN * never.brier.estimate:
            return f"No: updating {name} would hardly have improved its risks."
        return f"Not clearly: no way of updating {name} gave a clear gain that is large enough to matter."
    if advised.gain.low <= 0:
        return (
            f"Yes: {name} should have been updated. The simplest way that was not clearly worse than another is"
            f" {PHRASES[advised.strategy]}, although its own gain is uncertain."
        )
    further = "" if advised.strategy == STRATEGIES[-1] else ", and nothing more elaborate did clearly better"
    return f"Yes: {name} would have given better risks after {PHRASES[advised.strategy]}{further}."


def _against_the_answer(advised: Strategy, checks: PerformanceChecks) -> list[str]:
    """Return a text on why the backtest of updating and the check of calibration seem to disagree, if they do.

    They do if a miscalibrated model is best never updated, or if a model that passed the check is best updated.
    """
    is_miscalibrated = "miscalibrated" in checks.faults
    if is_miscalibrated and advised.strategy == "never":
        return [
            "The warning to recalibrate still stands: its risks are off on the latest patients. An update could use"
            " only the outcomes that were known beforehand, and those were not enough to correct the risks."
        ]
    if not is_miscalibrated and advised.strategy != "never":
        return ["Its miscalibration is too small for a warning, but can still be corrected."]
    return []


def _length_of_delay(updating: Updating) -> str:
    if updating.delay_in_days:
        return "1 day" if updating.delay == 1 else f"{updating.delay:g} days"
    return f"a delay of {updating.delay:g}, in the units of the study's time"


def _gain(never: Strategy, advised: Strategy) -> str:
    """Return a sentence on how much updating lowers the Brier score: in percent, unless that score is close to zero."""
    brier = never.brier.estimate
    gain = advised.gain
    error = "its Brier score"
    if advised is not never:
        if max(-gain.low, gain.high) >= brier:
            return f"That lowers {error} by {Number.of(gain, '.2g')}."
        return f"That lowers {error} by {Number(gain.estimate / brier, '.1%', gain.low / brier, gain.high / brier)}."
    if not never.regret.upper:
        return f"No update lowered {error}."
    if never.regret.upper >= brier:
        return f"The data set no useful bound on the gain, as {error} is already smaller than their noise."
    largest_share = math.ceil(1000 * never.regret.upper / brier) / 1000
    if never.regret.estimate <= 0:
        return f"No update lowered {error}, although a gain of up to {largest_share:.1%} is not ruled out."
    return f"Updating would have lowered {error} by at most {largest_share:.1%}."


def _sentences(updating: Updating, never: Strategy, advised: Strategy) -> list[str]:
    text = [_gain(never, advised)]
    last_ratio = advised.by_period[-1].observed_over_expected
    if deviates_from_one(last_ratio, *RISKS_OFF):
        opening = "But" if advised is never else "Even so,"
        direction = "high" if last_ratio.estimate < 1 else "low"
        text.append(
            f"{opening} in the last period its risks were too {direction}. An update cannot follow a change before its"
            " outcomes are known, so recalibrate on the latest patients before use."
        )
    tried = {row.strategy for row in updating.strategies}
    if not_tried := [PHRASES[strategy] for strategy in STRATEGIES if strategy not in tried]:
        text.append(f"There were too few cases to try {listed(not_tried, 'or')}.")
    if not updating.delay:
        text.append("Outcomes were assumed to be known at once, which favours updating (see analysis.outcome_delay).")
    return text


def _strategy_cell(row: Strategy) -> Named:
    return Named(row.strategy, LABELS[row.strategy])


def _gap_cell(row: Strategy) -> Number:
    """Return a strategy's gap to the best Brier score, with at least the four decimals of the gain beside it."""
    return differences.gap_cell(row.regret, 0, least_decimals=4) if row.regret.upper else Number(0, "g")


def _gains_table(updating: Updating, never: Strategy) -> Table:
    rows = []
    for row in updating.strategies:
        if row.strategy == updating.recommended:
            advice = "recommended"
        else:
            advice = "clearly worse" if row.clearly_beaten else "not clearly better"
        ratio_change = row.observed_over_expected.estimate - never.observed_over_expected.estimate
        rows.append(
            {
                "Strategy": _strategy_cell(row),
                "Gain in Brier score": Number(0, "g") if row is never else differences.signed_cell(row.gain),
                "Gap to the best": _gap_cell(row),
                "Change in AUROC": Number(row.auroc.estimate - never.auroc.estimate, "+z.3f"),
                "Change in O/E": Number(ratio_change, "+z.2f"),
                "Advice": advice,
            }
        )
    title = f"{proper.heading(updating.algorithm)} (first seed) on the latest patients, against never updating"
    note = (
        "The gain is the fall in the Brier score, with its 95% interval. The advice rests on the gap to the best"
        " strategy, which has a 90% interval."
    )
    return Table(title, rows, note)


def _net_benefit_table(updating: Updating) -> Table:
    rows = []
    for row in updating.strategies:
        cells = {f"At {threshold}": Number.of(benefit) for threshold, benefit in row.net_benefit.items()}
        rows.append({"Strategy": _strategy_cell(row), **cells})
    return Table("Net benefit of each way to update, from one seed", rows)


def _periods_table(updating: Updating) -> Table:
    period_names = told_apart([period.period for period in updating.periods])
    rows = []
    for position, period in enumerate(updating.periods):
        for row in updating.strategies:
            scores = row.by_period[position]
            rows.append(
                {
                    "Period": period_names[position],
                    "Strategy": _strategy_cell(row),
                    "Cases learnt from": period.learnt_from.get(row.strategy),
                    "Brier score": Number(scores.brier.estimate, ".4f"),
                    "AUROC": Number.of(scores.auroc),
                    "O/E": Number.of(scores.observed_over_expected, ".2f"),
                }
            )
    return Table("Updating period by period, from one seed", rows)


def _methods(updating: Updating) -> str:
    periods = (
        f"each of {len(updating.periods)} periods of the test era" if len(updating.periods) > 1 else "the test era"
    )
    known = f"after {_length_of_delay(updating)}" if updating.delay else "at once"
    return (
        f"Updating of the recommended algorithm (first seed) was simulated before {periods}, with outcomes known"
        f" {known}. The strategies were no update; recalibration of the intercept, and of the slope if p < 0.05; and"
        " refitting with the same hyperparameters on all earlier cases, or on their latest third. The simplest"
        " strategy was recommended whose Brier score no other lowered"
        f" by {LEAST_GAIN:.1%} or more with one-sided 95% confidence, paired by patient."
    )


def section(updating: Updating, checks: PerformanceChecks | None = None) -> Section:
    """Return the section on updating. `checks` holds the faults that the study's answer found in the same algorithm."""
    if not updating.recommended:
        return Section(TITLE, not_worked_out(updating))
    strategies = {row.strategy: row for row in updating.strategies}
    never = strategies["never"]
    advised = strategies[updating.recommended]
    answer = [_answer(proper(updating.algorithm), never, advised)]
    if checks:
        answer += _against_the_answer(advised, checks)
    return Section(
        TITLE,
        " ".join(answer),
        _sentences(updating, never, advised),
        tables={"updating_strategies": _gains_table(updating, never)},
        files={
            "updating_net_benefit": _net_benefit_table(updating),
            "updating_periods": _periods_table(updating),
        },
        methods=_methods(updating),
    )


def of_comparison(comparison: Comparison, study: StudySummary) -> Section | None:
    """Return the section on updating the recommended model, or None if the study did not backtest updating."""
    if not comparison.updating:
        return None
    return section(comparison.updating, comparison.recommendation.fitness[0])
