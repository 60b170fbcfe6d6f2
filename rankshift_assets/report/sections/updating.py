"""The section on whether updating would have helped. It gives gains alone, as its levels are those of one seed."""

import math
from typing import TYPE_CHECKING

from rankshift_assets.analysis.clinical.calibration import RISKS_OFF, deviates_from_one
from rankshift_assets.analysis.clinical.performance_checks import PerformanceChecks
from rankshift_assets.analysis.shift.backtest import STRATEGIES
from rankshift_assets.analysis.shift.updating import LEAST_GAIN, Strategy, Updating
from rankshift_assets.report.cells import Named, Number, Table
from rankshift_assets.report.names import proper
from rankshift_assets.report.section import Drawing, Section
from rankshift_assets.report.sentences import listed, not_worked_out, told_apart
from rankshift_assets.schemas import TEMPORAL

if TYPE_CHECKING:
    from matplotlib.figure import Figure

TITLE = "Would updating have helped?"
DOING = {
    "never": "leaving it as it was",
    "recalibrate": "recalibrating its risks",
    "refit": "refitting it on all earlier patients",
    "window": "refitting it on recent patients alone",
}
WAYS = {"never": "Never update", "recalibrate": "Recalibrate", "refit": "Refit on all", "window": "Refit on recent"}
WORTH_SAYING = 0.01
"""Of the Brier score: unless the data rule out such a gain, the answer is not a plain no."""


def _answer(name: str, never: Strategy, advised: Strategy) -> str:
    if advised is never:
        if never.regret.upper <= WORTH_SAYING * never.brier.estimate:
            return f"No: updating {name} would have gained next to nothing over {DOING['never']}."
        return f"Not clearly: no way of updating {name} showed a gain that is both sure and large enough to matter."
    if advised.gain.low <= 0:
        return (
            f"Yes: {name} should not have been left as it was. Of the ways to update it, {DOING[advised.strategy]} is"
            " the simplest that was not clearly beaten, though its own gain is unsure."
        )
    further = "" if advised.strategy == STRATEGIES[-1] else ", and nothing more elaborate did clearly better"
    return f"Yes: {name} would have given better risks after {DOING[advised.strategy]}{further}."


def _against_the_answer(advised: Strategy, tested: PerformanceChecks) -> list[str]:
    """Explain why the backtest and the answer's warning about the risks seem to disagree, if they do."""
    if "miscalibrated" in tested.faults and advised.strategy == "never":
        return [
            "The warning to recalibrate still stands: its risks are off on the latest patients. This replay could use"
            " only outcomes that were known beforehand, and those did not clearly mend them."
        ]
    if "miscalibrated" not in tested.faults and advised.strategy != "never":
        return ["The answer has no warning about its risks, as that takes a large error; a smaller one can be mended."]
    return []


def _delay(updating: Updating) -> str:
    if not updating.delay:
        return "Outcomes were taken as known at once, which flatters updating (see analysis.outcome_delay)."
    unit = "day(s)" if updating.delay_in_days else "unit(s) of the study's time"
    return f"Each outcome was taken to be known after {updating.delay:g} {unit}."


def _gain(never: Strategy, advised: Strategy) -> str:
    """Say what updating gained, as a share of the Brier score unless that score is too near 0 to divide by."""
    error = never.brier.estimate
    gain = advised.gain
    what = "the error of its risks (the Brier score)"
    if advised is not never:
        if max(-gain.low, gain.high) >= error:
            return f"That lowers {what} by {Number.of(gain, '.2g')}."
        return f"That lowers {what} by {Number(gain.estimate / error, '.1%', gain.low / error, gain.high / error)}."
    if not never.regret.upper:
        return f"No update lowered {what}."
    if never.regret.upper >= error:
        return f"The data set no useful bound on the gain, as {what} is already smaller than their noise."
    return f"Updating would have lowered {what} by at most {math.ceil(1000 * never.regret.upper / error) / 1000:.1%}."


def _sentences(updating: Updating, never: Strategy, advised: Strategy) -> list[str]:
    text = [_gain(never, advised)]
    if deviates_from_one(last := advised.by_period[-1].observed_over_expected, *RISKS_OFF):
        text.append(
            f"{'But' if advised is never else 'Even so,'} in the last period its risks were too"
            f" {'high' if last.estimate < 1 else 'low'}. An update cannot follow a"
            " change before its outcomes are known, so recalibrate on the latest patients before use."
        )
    count = len(updating.periods)
    text.append(
        f"The test era was replayed in {count} periods, with an update before each."
        if count > 1
        else "The test era is one period, so there was one update, before it began."
    )
    if absent := [DOING[name] for name in STRATEGIES if name not in {row.strategy for row in updating.strategies}]:
        text.append(f"There were too few cases to try {listed(absent, 'or')}.")
    return [*text, _delay(updating)]


def _strategies(updating: Updating, never: Strategy) -> Table:
    rows = [
        {
            "Strategy": Named(row.strategy, WAYS[row.strategy]),
            "Gain in Brier score": Number.of(row.gain, "+.4f"),
            "Change in AUROC": Number(row.auroc.estimate - never.auroc.estimate, "+.3f"),
            "Change in O/E": Number(
                row.observed_over_expected.estimate - never.observed_over_expected.estimate, "+.2f"
            ),
            "Advice": "recommended"
            if row.strategy == updating.recommended
            else "beaten"
            if row.clearly_beaten
            else "not needed",
        }
        for row in updating.strategies
    ]
    note = (
        "Against never updating, from one seed. A strategy is beaten if another's Brier score is surely lower, and by"
        f" {LEAST_GAIN:.1%} or more."
    )
    return Table("The gain from each way to update", rows, note)


def _net_benefit(updating: Updating) -> Table:
    rows = [
        {"Strategy": Named(row.strategy, WAYS[row.strategy])}
        | {f"At {cut}": Number.of(benefit) for cut, benefit in row.net_benefit.items()}
        for row in updating.strategies
    ]
    return Table("Net benefit of each way to update, from one seed", rows)


def _periods(updating: Updating) -> Table:
    times = told_apart([period.period for period in updating.periods])
    rows = [
        {
            "Period": time,
            "Strategy": Named(row.strategy, WAYS[row.strategy]),
            "Cases learnt from": period.learnt_from.get(row.strategy),
            "Brier score": Number(row.by_period[at].brier.estimate, ".4f"),
            "AUROC": Number.of(row.by_period[at].auroc),
            "O/E": Number.of(row.by_period[at].observed_over_expected, ".2f"),
        }
        for at, (time, period) in enumerate(zip(times, updating.periods, strict=True))
        for row in updating.strategies
    ]
    return Table("Updating period by period, from one seed", rows)


def strategies(updating: Updating) -> "Figure":
    """Draw each strategy's gain over never updating."""
    from rankshift_assets.report.rows import Rows
    from rankshift_assets.report.style import DESIGNS, HIGHLIGHT, legend, title_of

    found = updating.strategies
    keys = [row.strategy for row in updating.strategies]
    labels = [f"{WAYS[key]}\n(advised)" if key == updating.recommended else WAYS[key] for key in keys]
    rows = Rows.of(labels, ["Gain in Brier score, points"], 0.25)
    rows.shade(keys.index(str(updating.recommended)), HIGHLIGHT)
    gains = [Number(100 * row.gain.estimate, "g", 100 * row.gain.low, 100 * row.gain.high) for row in found]
    rows.whiskers(0, gains, DESIGNS[TEMPORAL])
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


def section(updating: Updating, tested: PerformanceChecks | None = None) -> Section:
    """Return the section. `tested` is what the answer says of the same algorithm."""
    if not updating.recommended:
        return Section(TITLE, not_worked_out(updating))
    named = {row.strategy: row for row in updating.strategies}
    name = proper(updating.algorithm)
    never = named["never"]
    advised = named[updating.recommended]
    answer = [_answer(name, never, advised)]
    sentences = _sentences(updating, never, advised)
    if tested:
        answer += _against_the_answer(advised, tested)
    caption = "The gain over never updating in the test era, with 95% intervals. Further right is better."
    return Section(
        TITLE,
        " ".join(answer),
        sentences,
        figures={"updating": Drawing(caption, lambda: strategies(updating))},
        methods=_methods(updating),
        files={
            "updating_strategies": _strategies(updating, never),
            "updating_net_benefit": _net_benefit(updating),
            "updating_periods": _periods(updating),
        },
    )
