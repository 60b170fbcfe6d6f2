"""The section on whether updating the model would have helped."""

import math
from typing import TYPE_CHECKING

from rankshift_assets.analysis.fitness import RISKS_OFF, is_off
from rankshift_assets.analysis.replay import STRATEGIES
from rankshift_assets.analysis.updating import LEAST_GAIN, Strategy, Updating
from rankshift_assets.report.cells import Number, Table
from rankshift_assets.report.section import Drawing, Section
from rankshift_assets.report.sentences import listed

if TYPE_CHECKING:
    from matplotlib.figure import Figure

TITLE = "Would updating have helped?"
DOING = {
    "never": "leaving it as it was",
    "recalibrate": "recalibrating its risks",
    "refit": "refitting it on all earlier patients",
    "window": "refitting it on recent patients alone",
}
WORTH_SAYING = 0.01
"""Of the Brier score: unless the data rule out such a gain, the answer is not a plain no."""


def _per_hundred(strategy: Strategy) -> Number:
    return Number(100 * strategy.observed_over_expected.estimate, ",.0f")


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


def _delay(updating: Updating) -> str:
    if not updating.delay:
        return "Outcomes were taken as known at once, which flatters updating (see analysis.outcome_delay)."
    unit = "day(s)" if updating.delay_in_days else "unit(s) of the study's time"
    return f"Each outcome was taken to be known after {updating.delay:g} {unit}."


def _sentences(updating: Updating, never: Strategy, advised: Strategy) -> list[str]:
    if advised is never:
        most = math.ceil(1000 * never.regret.upper / never.brier.estimate) / 1000 if never.brier.estimate else 0
        text = [f"Updating would have lowered the error of its risks (the Brier score) by at most {most:.1%}."]
    else:
        error = never.brier.estimate
        gain = Number(advised.gain.estimate / error, "z.1%", advised.gain.low / error, advised.gain.high / error)
        text = [
            f"That lowers the error of its risks (the Brier score) by {gain}.",
            f"For every 100 outcomes predicted, {_per_hundred(advised)} would have happened, against"
            f" {_per_hundred(never)} with no update.",
        ]
    if is_off(last := advised.by_period[-1].observed_over_expected, *RISKS_OFF):
        text.append(
            f"{'But' if advised is never else 'Even so,'} in the last period its risks were too"
            f" {'high' if last.estimate < 1 else 'low'} (O/E {Number.of(last, '.2f')}). An update cannot follow a"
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


def _strategies(updating: Updating) -> Table:
    rows = [
        {
            "Strategy": row.strategy,
            "Brier score": Number.of(row.brier, ".4f"),
            "Gain over never": None if row.strategy == "never" else Number.of(row.gain, "+z.4f"),
            "AUROC": Number.of(row.auroc),
            "AUPRC": Number(row.auprc.estimate),
            "O/E": Number.of(row.observed_over_expected, ".2f"),
            "Advice": "recommended"
            if row.strategy == updating.recommended
            else "beaten"
            if row.clearly_beaten
            else "not needed",
        }
        for row in updating.strategies
    ]
    note = (
        "Means over the periods, from one seed. A strategy is beaten if another's Brier score is surely lower, and by"
        f" {LEAST_GAIN:.1%} or more. All are scored on the same patients, so read the gain, and not the overlap."
    )
    return Table("The ways to update, the simplest first", rows, note)


def _net_benefit(updating: Updating) -> Table:
    rows = [
        {"Strategy": row.strategy} | {f"At {cut}": Number.of(benefit) for cut, benefit in row.net_benefit.items()}
        for row in updating.strategies
    ]
    return Table("Net benefit of each way to update", rows)


def _periods(updating: Updating) -> Table:
    rows = [
        {
            "Period": period.period,
            "Strategy": row.strategy,
            "Cases learnt from": period.learnt_from.get(row.strategy),
            "Brier score": Number(row.by_period[at].brier.estimate, ".4f"),
            "AUROC": Number.of(row.by_period[at].auroc),
            "O/E": Number.of(row.by_period[at].observed_over_expected, ".2f"),
        }
        for at, period in enumerate(updating.periods)
        for row in updating.strategies
    ]
    return Table("Updating, period by period", rows if len(updating.periods) > 1 else [])


def strategies(updating: Updating) -> "Figure":
    from matplotlib.figure import Figure

    from rankshift_assets.report.style import GREY, WIDTH, looks, whisker

    rows, look = updating.strategies, looks(list(STRATEGIES))
    figure = Figure((WIDTH, 1.1 + 0.3 * len(rows)))
    gain, ratio, auroc = figure.subplots(1, 3, sharey=True)
    for at, row in enumerate(rows):
        for axes, found in ((gain, row.gain), (ratio, row.observed_over_expected), (auroc, row.auroc)):
            whisker(axes, at, found, look[row.strategy])
    gain.axvline(0, color=GREY, linewidth=0.8)
    ratio.axvline(1, color=GREY, linewidth=0.8)
    gain.set(xlabel="Gain in Brier score over never", ylim=(len(rows) - 0.5, -0.5))
    gain.locator_params(axis="x", nbins=4)
    ratio.set(xlabel="Observed over expected")
    auroc.set(xlabel="AUROC")
    names = [f"{row.strategy}{' (recommended)' if row.strategy == updating.recommended else ''}" for row in rows]
    gain.set_yticks(range(len(rows)), names)
    return figure


def _methods(updating: Updating) -> str:
    return (
        f"Updating of the recommended algorithm was replayed over the test era in {len(updating.periods)} period(s),"
        f" from outcomes known before each began (delay {updating.delay:g}): never (the temporal design's first seed);"
        " recalibrating the intercept, and the slope if p < 0.05; and refitting with the same hyperparameters on all"
        " the past, or on its latest third. The simplest strategy was recommended whose Brier score no other lowered"
        f" by {LEAST_GAIN:.1%} or more with one-sided 95% confidence, paired by patient."
    )


def section(updating: Updating) -> Section:
    if not updating.recommended:
        return Section(TITLE, f"This was not worked out: {updating.not_made}.")
    named = {row.strategy: row for row in updating.strategies}
    never, advised = named["never"], named[updating.recommended]
    caption = f"{updating.algorithm} on the test era under each way to update it, with 95% intervals."
    return Section(
        TITLE,
        _answer(updating.algorithm, never, advised),
        _sentences(updating, never, advised),
        {"updating": Drawing(caption, lambda: strategies(updating))},
        {
            "updating_strategies": _strategies(updating),
            "updating_net_benefit": _net_benefit(updating),
            "updating_periods": _periods(updating),
        },
        _methods(updating),
    )
