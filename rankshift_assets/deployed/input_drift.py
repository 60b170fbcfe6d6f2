"""Refusals, warnings and each row's flags, where new cases are unlike those that a model was trained on."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from rankshift_assets.analysis.shift.batch_drift import (
    BEYOND_DOUBT,
    FEWEST_OF_A_BATCH,
    NO_CHANCE,
    BatchDrift,
    InputDrift,
    TrainingProfile,
)
from rankshift_assets.deployed.inputs import ModelInputs
from rankshift_assets.features.groups import PredictorGroup
from rankshift_assets.schemas import SMALLEST_COUNT
from rankshift_assets.sources.cells.words import folded
from rankshift_assets.sources.interface import FittedSchema, NewCases
from rankshift_assets.sources.units import find_unit_change, is_vouched

MOST_NAMED = 10
MOST_EXTREME = 0.1
"""With a larger share of a number's values far outside training, some of them seem to be in another unit."""


def _plain(text: pd.Series) -> pd.Series:
    return folded(text.astype("str").str.normalize("NFKC").str.removesuffix("."))


def as_in_training(texts: np.ndarray, levels: list[str]) -> np.ndarray:
    """Respell categories as in training, where only one differs by letter case, a full stop, or as 1 does from 1.0."""
    if not (unknown := set(texts) - {"", *levels}):
        return texts
    spelling = pd.Series(levels, _plain(pd.Series(levels, dtype="str")))
    others = pd.Series(list(unknown))
    alike = _plain(others).map(spelling[~spelling.index.duplicated(keep=False)]).set_axis(others).dropna().to_dict()
    return np.array([alike.get(text, text) for text in texts], object)


def _listed(opening: str, found: dict[str, str]) -> list[str]:
    named = ", ".join(f"{name} ({text})" for name, text in list(found.items())[:MOST_NAMED])
    more = f", and {len(found) - MOST_NAMED:,} more" if len(found) > MOST_NAMED else ""
    return [f"{opening}: {named}{more}."] if found else []


def renamed_signals(new: NewCases, learnt: FittedSchema, usual: list[TrainingProfile]) -> list[str]:
    """Return a reason to refuse measurements that lack a signal of the model, and have an unknown one that may be it.

    Where training had other signals too, only a usual signal that a whole batch lacks tells so.
    """
    absent = new.absent_signals
    if absent and learnt.other_signals:
        known = {each.predictor: each.known for each in usual}
        is_batch = len(new.static) >= FEWEST_OF_A_BATCH
        absent = [name for name in absent if is_batch and known.get(f"{name}_mean", 0) > 0.5]
    if not absent:
        return []
    return [
        f"measurements: there is no {' or '.join(map(repr, absent[:MOST_NAMED]))}, and there are signals that the"
        " model does not know. If a signal has a new name, give it its old one. If not, take out the rows of the"
        " unknown signals."
    ]


def reasons_to_refuse(drifts: list[BatchDrift]) -> list[str]:
    """Return what makes a batch clearly unlike training. One case never is."""
    units = {}
    codes = {}
    gone = {}
    for each in drifts:
        profile = each.profile
        count = f"{np.count_nonzero(each.unusual):,} of {each.known:,}"
        if each.has_vanished:
            gone[profile.predictor] = f"{profile.known:.0%} in training"
        elif each.is_recoded(BEYOND_DOUBT) and profile.usual:
            units[profile.predictor] = f"{count} outside {profile.usual[0]:.4g} to {profile.usual[1]:.4g}"
        elif each.is_recoded(BEYOND_DOUBT):
            codes[profile.predictor] = count
    return [
        *_listed("Most values are outside those of training, so a unit may have changed", units),
        *_listed("Many cases have a category that training did not see, so the codes may have changed", codes),
        *_listed("Next to no case has a value", gone),
    ]


def unit_steps(inputs: ModelInputs, time: pd.Series, learnt: FittedSchema, same_unit: Sequence[str]) -> dict[str, str]:
    """Describe, by input, each step in time for which a study would be refused. A signal is judged by its mean."""
    columns = {name: name for name in learnt.static} | {signal.name: f"{signal.name}_mean" for signal in learnt.signals}
    steps = {}
    for name, column in columns.items():
        values = inputs.columns.get(column)
        if values is None or values.dtype == object or is_vouched(name, same_unit):
            continue
        if change := find_unit_change(pd.Series(values), time.reset_index(drop=True)):
            steps[column] = change.in_words
    return steps


def summary_over_time(drift: BatchDrift, *, has_step: bool) -> InputDrift:
    """Summarise an input of cases that span some time, and so may be in another unit only in part."""
    summary = drift.summary()
    extreme = np.count_nonzero(drift.extreme)
    is_mixed = drift.profile.levels is None and extreme >= max(SMALLEST_COUNT, MOST_EXTREME * drift.known)
    if summary.finding != "vanished" and (has_step or is_mixed):
        return summary.model_copy(update={"finding": "recoded"})
    return summary


def _nearly_empty(drifts: list[BatchDrift]) -> list[str]:
    missing = [each.missing for each in drifts if each.profile.known > 0.5]
    if count := np.count_nonzero(np.sum(missing, axis=0) > len(missing) / 2):
        return [f"Cases that lack most of the usual predictors, so that their risks rest on little: {count:,}."]
    return []


def drift_warnings(drifts: list[BatchDrift]) -> list[str]:
    """Return warnings on the predictors that are unlike training. They give counts, and never a value."""
    unseen, far, coverage = (dict[str, str]() for _ in range(3))
    for each in drifts:
        profile = each.profile
        if count := np.count_nonzero(each.unusual if each.is_recoded(NO_CHANCE) else each.extreme):
            (far if profile.levels is None else unseen)[profile.predictor] = f"{count:,}"
        if each.coverage_changed:
            coverage[profile.predictor] = f"{profile.known:.0%} in training, {each.known / len(each.missing):.0%} now"
    return [
        *_listed("Cases with a category that training did not see, or saw too rarely to learn", unseen),
        *_listed("Cases with a value far outside training, where a unit may have changed", far),
        *_listed("The share of cases that have a value has changed", coverage),
        *_nearly_empty(drifts),
    ]


def row_flags(drifts: list[BatchDrift], groups: list[PredictorGroup], cases: int) -> np.ndarray:
    """Return a text for each case, such as "extreme: glucose; missing: age". It depends on that case alone.

    A value is flagged as missing only where most training cases had one.
    """
    group_of = {name: group.name for group in groups for name in group.columns}
    found: dict[str, np.ndarray] = {}
    for each in drifts:
        name = group_of.get(each.profile.predictor, each.profile.predictor)
        kinds = {"extreme" if each.profile.levels is None else "unknown category": each.extreme}
        for kind, rows in (kinds | ({"missing": each.missing} if each.profile.known > 0.5 else {})).items():
            if rows.any():
                found[f"{kind}: {name}"] = rows | found.get(f"{kind}: {name}", False)
    flags = np.full(cases, "", object)
    for text in sorted(found):
        flags[found[text]] += f"; {text}"
    return np.array([text.removeprefix("; ") for text in flags], object)
