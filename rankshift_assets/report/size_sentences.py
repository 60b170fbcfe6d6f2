"""What the number of training cases does, in words."""

from rankshift_assets.analysis.metrics.bootstrap import Interval
from rankshift_assets.analysis.selection.learning_curve import TrainingSize
from rankshift_assets.analysis.shift.performance_change import PerformanceChange
from rankshift_assets.metrics import label
from rankshift_assets.report.names import DisplayNames

WOULD_MORE_HELP = {
    "help": "More cases would still help {name}.",
    "add_little": "More cases would add little to {name}.",
    "unclear": "These data cannot say whether more cases would help {name}.",
}


def signed_points(change: Interval) -> str:
    decimals = 1 if max(abs(change.low), abs(change.high)) >= 0.005 else 2
    estimate, low, high = (f"{100 * each:+z.{decimals}f}" for each in (change.estimate, change.low, change.high))
    return f"{estimate} points (95% interval {low} to {high})"


def would_more_cases_help(size: TrainingSize, algorithm: str, metric: str, names: DisplayNames) -> list[str]:
    effects = next(row for row in size.algorithms if row.algorithm == algorithm)
    return [
        WOULD_MORE_HELP[effects.more_cases].format(name=names(algorithm)),
        f"If its learning curve goes on as it began, twice as many cases of the same kind would change its"
        f" {label(metric)} by {signed_points(effects.from_doubling)}.",
    ]


def owed_to_size(change: PerformanceChange, size: TrainingSize | None) -> list[str]:
    """Say how much of a change between the two designs their training sizes explain. It follows that change."""
    if not size or not change.from_size:
        return []
    return [
        f"Training on {size.compared:,} cases in place of the random split's {size.random:,} would by itself change"
        f" that score by {signed_points(change.from_size)}."
    ]
