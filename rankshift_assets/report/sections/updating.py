"""The section on whether recalibrating or refitting the recommended model over time would have improved its risks.

The backtest behind the section uses one seed, so its scores are not the study's scores, and the text gives only gains.
"""

import math
from typing import TYPE_CHECKING

from rankshift_assets.analysis.clinical.calibration import RISKS_OFF, deviates_from_one
from rankshift_assets.analysis.clinical.performance_checks import PerformanceChecks
from rankshift_assets.analysis.shift.backtest import STRATEGIES
from rankshift_assets.analysis.shift.updating import LEAST_GAIN, Strategy, Updating
from rankshift_assets.report.cells import Named, Number, Table
from rankshift_assets.report.names import proper
from rankshift_assets.report.results import Comparison, StudySummary
from rankshift_assets.report.section import Drawing, Section
from rankshift_assets.report.sentences import listed, not_worked_out, told_apart
from rankshift_assets.schemas import TEMPORAL

if TYPE_CHECKING:
    from matplotlib.figure import Figure

TITLE = "Would updating have helped?"
PHRASES = {
    "never": "leaving it as it was",
    "recalibrate": "recalibrating its risks",
    "refit": "refitting it on all earlier patients",
    "window": "refitting it on recent patients alone",
}
"""How a sentence refers to each strategy for updating a model."""
LABELS = {"never": "Never update", "recalibrate": "Recalibrate", "refit": "Refit on all", "window": "Refit on recent"}
"""How a table or a figure names each strategy for updating a model."""
NEGLIGIBLE_GAIN = 0.01
"""The report says outright that updating the model would not have helped only if the upper confidence bound of the gain
is at most this share of the model's Brier score."""


def _answer(name: str, never: Strategy, advised: Strategy) -> str:
    """Return the finding on whether the model `name` should have been updated, and in which way."""
    if advised is never:
        if never.regret.upper <= NEGLIGIBLE_GAIN * never.brier.estimate:
            return f"No: updating {name} would have gained next to nothing over {PHRASES['never']}."
        return f"Not clearly: no way of updating {name} showed a gain that is both sure and large enough to matter."
    if advised.gain.low <= 0:
        return (
            f"Yes: {name} should not have been left as it was. Of the ways to update it, {PHRASES[advised.strategy]} is"
            " the simplest that was not clearly beaten, though its own gain is unsure."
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
            "The warning to recalibrate still stands: its risks are off on the latest patients. This replay could use"
            " only outcomes that were known beforehand, and those did not clearly mend them."
        ]
    if not is_miscalibrated and advised.strategy != "never":
        return ["The answer has no warning about its risks, as that takes a large error; a smaller one can be mended."]
    return []


def _delay(updating: Updating) -> str:
    """Return a sentence on how long after a case its outcome was assumed to be available for updating."""
    if not updating.delay:
        return "Outcomes were taken as known at once, which flatters updating (see analysis.outcome_delay)."
    unit = "day(s)" if updating.delay_in_days else "unit(s) of the study's time"
    return f"Each outcome was taken to be known after {updating.delay:g} {unit}."


def _gain(never: Strategy, advised: Strategy) -> str:
    """Return a sentence on how much updating lowers the Brier score: in percent, unless that score is close to zero."""
    brier = never.brier.estimate
    gain = advised.gain
    error = "the error of its risks (the Brier score)"
    if advised is not never:
        if max(-gain.low, gain.high) >= brier:
            return f"That lowers {error} by {Number.of(gain, '.2g')}."
        return f"That lowers {error} by {Number(gain.estimate / brier, '.1%', gain.low / brier, gain.high / brier)}."
    if not never.regret.upper:
        return f"No update lowered {error}."
    if never.regret.upper >= brier:
        return f"The data set no useful bound on the gain, as {error} is already smaller than their noise."
    largest_share = math.ceil(1000 * never.regret.upper / brier) / 1000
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
    if len(updating.periods) > 1:
        text.append(f"The test era was replayed in {len(updating.periods)} periods, with an update before each.")
    else:
        text.append("The test era is one period, so there was one update, before it began.")
    tried = {row.strategy for row in updating.strategies}
    if not_tried := [PHRASES[strategy] for strategy in STRATEGIES if strategy not in tried]:
        text.append(f"There were too few cases to try {listed(not_tried, 'or')}.")
    return [*text, _delay(updating)]


def _strategy_cell(row: Strategy) -> Named:
    return Named(row.strategy, LABELS[row.strategy])


def _gains_table(updating: Updating, never: Strategy) -> Table:
    rows = []
    for row in updating.strategies:
        if row.strategy == updating.recommended:
            advice = "recommended"
        else:
            advice = "beaten" if row.clearly_beaten else "not needed"
        ratio_change = row.observed_over_expected.estimate - never.observed_over_expected.estimate
        rows.append(
            {
                "Strategy": _strategy_cell(row),
                "Gain in Brier score": Number.of(row.gain, "+.4f"),
                "Change in AUROC": Number(row.auroc.estimate - never.auroc.estimate, "+.3f"),
                "Change in O/E": Number(ratio_change, "+.2f"),
                "Advice": advice,
            }
        )
    note = (
        "Against never updating, from one seed. A strategy is beaten if another's Brier score is surely lower, and by"
        f" {LEAST_GAIN:.1%} or more."
    )
    return Table("The gain from each way to update", rows, note)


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


def _draw_gains(updating: Updating) -> "Figure":
    """Draw how much each strategy for updating lowered the Brier score, compared with never updating."""
    from rankshift_assets.report.rows import Rows
    from rankshift_assets.report.style import DESIGNS, HIGHLIGHT, legend, title_of

    strategies = [row.strategy for row in updating.strategies]
    advised_position = strategies.index(str(updating.recommended))
    labels = [LABELS[strategy] for strategy in strategies]
    labels[advised_position] += "\n(advised)"
    rows = Rows.of(labels, ["Gain in Brier score, points"], 0.25)
    rows.shade(advised_position, HIGHLIGHT)
    gains = [row.gain for row in updating.strategies]
    in_points = [Number(100 * gain.estimate, "g", 100 * gain.low, 100 * gain.high) for gain in gains]
    rows.whiskers(0, in_points, DESIGNS[TEMPORAL])
    rows.rule(0, 0)
    legend(rows.figure, {}, f"{title_of(proper.heading(updating.algorithm), 3.2)},\nfirst seed")
    return rows.figure


def _methods(updating: Updating) -> str:
    return (
        f"Updating of the recommended algorithm was replayed over the test era in {len(updating.periods)} period(s),"
        f" from outcomes known before each began (delay {updating.delay:g}): never (the temporal design's first seed);"
        " recalibrating the intercept, and the slope if p < 0.05; and refitting with the same hyperparameters on all"
        " the past, or on its latest third. The simplest strategy was recommended whose Brier score no other lowered"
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
    caption = "The gain over never updating in the test era, with 95% intervals. Further right is better."
    return Section(
        TITLE,
        " ".join(answer),
        _sentences(updating, never, advised),
        figures={"updating": Drawing(caption, lambda: _draw_gains(updating))},
        files={
            "updating_strategies": _gains_table(updating, never),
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
