"""Warnings and refusals where new cases are unlike those that a model was trained on."""

import pandas as pd

from rankshift_assets.analysis.shift.drift import TrainingProfile
from rankshift_assets.errors import InputError
from rankshift_assets.sources.cells.words import folded
from rankshift_assets.sources.interface import FittedSchema, NewCases

MOST_NAMED, FEWEST_OF_A_BATCH = 10, 20


def _plain(text: pd.Series) -> pd.Series:
    return folded(text.astype("str").str.normalize("NFKC").str.removesuffix("."))


def as_in_training(column: pd.Series, categories: pd.Index) -> pd.Series:
    """Respell categories as in training, where only one differs by letter case, a full stop, or as 1 does from 1.0."""
    spelling = pd.Series(categories, _plain(pd.Series(categories)))
    alike = _plain(column).map(spelling[~spelling.index.duplicated(keep=False)]).astype("str")
    return column.where(column.isin(categories) | alike.isna(), alike)


def refuse_renamed_signals(new: NewCases, learnt: FittedSchema, usual: list[TrainingProfile]) -> None:
    """Refuse measurements that lack a signal of the model, and have an unknown one that may be it.

    Where training had other signals too, only a usual signal that a whole batch lacks tells so.
    """
    absent = new.absent_signals
    if learnt.other_signals:
        known = {each.predictor: each.known for each in usual}
        is_batch = len(new.static) >= FEWEST_OF_A_BATCH
        absent = [name for name in absent if is_batch and known.get(f"{name}_mean", 0) > 0.5]
    if absent:
        raise InputError(
            f"measurements: there is no {' or '.join(map(repr, absent[:MOST_NAMED]))}, and there are signals that the"
            " model does not know. If a signal has a new name, give it its old one. If not, take out the rows of the"
            " unknown signals."
        )


def _listed(opening: str, found: dict[str, str]) -> list[str]:
    named = ", ".join(f"{name} ({text})" for name, text in list(found.items())[:MOST_NAMED])
    more = f", and {len(found) - MOST_NAMED:,} more" if len(found) > MOST_NAMED else ""
    return [f"{opening}: {named}{more}."] if found else []


def _nearly_empty(features: pd.DataFrame, usual: list[TrainingProfile]) -> list[str]:
    expected = [each.predictor for each in usual if each.known > 0.5]
    if count := (features[expected].isna().sum(axis=1) > len(expected) / 2).sum():
        return [f"Cases that lack most of the usual predictors, so that their risks rest on little: {count:,}."]
    return []


def drift_warnings(features: pd.DataFrame, usual: list[TrainingProfile], categories: dict[str, pd.Index]) -> list[str]:
    """Return warnings on the predictors that are unlike training. They give counts, and never a value."""
    unseen, far, coverage = {}, {}, {}
    for each in usual:
        name, column = each.predictor, features[each.predictor]
        if name in categories and (count := (~column.fillna("").isin(categories[name])).sum()):
            unseen[name] = f"{count:,}"
        if count := each.out_of_range(column):
            far[name] = f"{count:,}"
        if each.coverage_changed(column):
            coverage[name] = f"{each.known:.0%} in training, {column.notna().mean():.0%} now"
    return [
        *_listed("Cases with a category that training did not see, or saw too rarely to learn", unseen),
        *_listed("Cases with a value far outside training, where a unit may have changed", far),
        *_listed("The share of cases that have a value has changed", coverage),
        *_nearly_empty(features, usual),
    ]
