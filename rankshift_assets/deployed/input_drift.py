"""Refusals, warnings and per-case flags for new cases that differ from a model's training cases."""

from collections.abc import Collection, Mapping, Sequence

import numpy as np
import pandas as pd

from rankshift_assets.analysis.shift.batch_drift import (
    BEYOND_DOUBT,
    FEWEST_OF_A_BATCH,
    NO_CHANCE,
    BatchDrift,
    SuspectedCode,
    TrainingProfile,
)
from rankshift_assets.deployed.inputs import ModelInputs
from rankshift_assets.features.groups import PredictorGroup
from rankshift_assets.sources.cells.words import folded
from rankshift_assets.sources.interface import FittedSchema, NewCases
from rankshift_assets.sources.units import find_unit_change, is_vouched

MOST_NAMED = 10
SELDOM_MISSING = 0.9
"""A case is flagged for lacking a predictor if at least this share of the training cases had a value."""
MANY_UNUSUAL = "Too many values are outside the usual range of training, so a unit may have changed"


def _normalised(text: pd.Series) -> pd.Series:
    return folded(text.astype("str").str.normalize("NFKC").str.removesuffix("."))


def as_in_training(texts: np.ndarray, levels: list[str]) -> np.ndarray:
    """Return the categories `texts`, respelt as the training categories `levels` where the match is unambiguous.

    Spellings match if they differ only in letter case, in a final full stop, or as 1 differs from 1.0.
    """
    unknown = pd.Series(list(set(texts) - {"", *levels}))
    if unknown.empty:
        return texts
    training_spelling = pd.Series(levels, _normalised(pd.Series(levels, dtype="str")))
    unambiguous = training_spelling[~training_spelling.index.duplicated(keep=False)]
    respelt = _normalised(unknown).map(unambiguous).set_axis(unknown).dropna().to_dict()
    return np.array([respelt.get(text, text) for text in texts], object)


def _listed(opening: str, details: dict[str, str]) -> list[str]:
    """Return ["<opening>: age (<detail>), sex (<detail>)."] for `details` by predictor, or [] if `details` is empty.

    Only the first few predictors are named, and the rest are counted.
    """
    if not details:
        return []
    named = ", ".join(f"{name} ({detail})" for name, detail in list(details.items())[:MOST_NAMED])
    if len(details) > MOST_NAMED:
        named += f", and {len(details) - MOST_NAMED:,} more"
    return [f"{opening}: {named}."]


def renamed_signals(new: NewCases, learnt: FittedSchema, profiles: list[TrainingProfile]) -> list[str]:
    """Return an error message, in a list, if a measurement that the model needs seems to come under a new name.

    The list is otherwise empty. The sign of a renaming is that one of the model's signals, such as heart rate, never
    occurs while an unknown signal does. If the training data also had signals that the model does not use, unknown ones
    are normal. An absent signal then counts only if most training cases had it and the new cases are many.
    """
    absent = new.absent_signals
    if absent and learnt.other_signals:
        known = {profile.predictor: profile.known for profile in profiles}
        is_batch = len(new.static) >= FEWEST_OF_A_BATCH
        absent = [name for name in absent if is_batch and known.get(f"{name}_mean", 0) > 0.5]
    if not absent:
        return []
    return [
        f"measurements: there is no {' or '.join(map(repr, absent[:MOST_NAMED]))}, and there are signals that the"
        " model does not know. If a signal has a new name, give it its old one. If not, take out the rows of the"
        " unknown signals."
    ]


def _unusual_count(drift: BatchDrift) -> str:
    """Return words such as "60 of 155 outside 4 to 550". A categorical predictor has no range, and gets "60 of 155"."""
    count = f"{np.count_nonzero(drift.unusual):,} of {drift.known:,}"
    usual = drift.profile.usual
    return f"{count} outside {usual[0]:.4g} to {usual[1]:.4g}" if usual else count


def reasons_to_refuse(drifts: list[BatchDrift], coded: Collection[str] = ()) -> list[str]:
    """Return error messages for predictors whose new values suggest another unit, other codes or a lost column.

    `drifts` compares each predictor's new values with its training values. A single case never gives a message.
    The `coded` predictors are left out, since a code for missing explains their unusual values.
    """
    changed_units = {}
    changed_codes = {}
    vanished = {}
    for drift in drifts:
        profile = drift.profile
        if profile.predictor in coded:
            continue
        if drift.has_vanished:
            vanished[profile.predictor] = f"{profile.known:.0%} in training"
        elif drift.is_recoded(BEYOND_DOUBT) and profile.usual:
            changed_units[profile.predictor] = _unusual_count(drift)
        elif drift.is_recoded(BEYOND_DOUBT):
            changed_codes[profile.predictor] = _unusual_count(drift)
    return [
        *_listed(MANY_UNUSUAL, changed_units),
        *_listed("Many cases have a category that training did not see, so the codes may have changed", changed_codes),
        *_listed("Next to no case has a value", vanished),
    ]


def other_unit_reasons(phrases: dict[str, str]) -> list[str]:
    """Return an error message for each model input that seems to be given in another unit than in training.

    `phrases` holds the evidence by the input's name, such as "has a median of about 90, where training had about 1".
    """
    return [f"'{name}' {phrase}. Give it in the unit on the model's card." for name, phrase in phrases.items()]


def outside_limits_warning(new: NewCases) -> list[str]:
    """Return a warning that counts, by input, the values which lay outside the limits of training."""
    counts = {name: f"{count.outside:,}" for name, count in sorted(new.outside_limits.items()) if count.outside}
    return _listed("Values outside the limits on the model's card, which count as missing; check their unit", counts)


def unit_steps(inputs: ModelInputs, time: pd.Series, learnt: FittedSchema, same_unit: Sequence[str]) -> dict[str, str]:
    """Return a description of each sudden jump over `time` that suggests a change of unit, by predictor column.

    A repeated measurement is judged by its mean in each case, or by its first value if the mean is no predictor.
    `same_unit` names the inputs whose unit the user has confirmed to be constant.
    """
    columns = {name: name for name in learnt.static}
    for signal in learnt.signals:
        columns[signal.name] = f"{signal.name}_{'mean' if 'mean' in signal.statistics else 'first'}"
    steps = {}
    for name, column in columns.items():
        values = inputs.columns.get(column)
        if values is None or values.dtype == object or is_vouched(name, same_unit):
            continue
        if change := find_unit_change(pd.Series(values), time.reset_index(drop=True)):
            steps[column] = change.in_words
    return steps


def suspected_codes(drifts: list[BatchDrift], true_values: Mapping[str, Sequence[float]]) -> dict[str, SuspectedCode]:
    """Return the likely codes for a missing value by predictor, among the predictors that `true_values` lists."""
    codes = {}
    for drift in drifts:
        name = drift.profile.predictor
        if name in true_values and (code := drift.suspected_code(true_values[name])):
            codes[name] = code
    return codes


def code_messages(codes: dict[str, SuspectedCode]) -> list[str]:
    """Return a message, in a list, that names the predictors with a likely code for missing and gives the remedy."""
    details = {}
    for name, code in codes.items():
        details[name] = f"{' or '.join(code.shown) or 'one value'} in {code.count:,} cases"
    shown = dict.fromkeys(text for code in codes.values() for text in code.shown)
    options = " ".join(f"--missing {text}" for text in shown) or "--missing with that value"
    remedy = (
        f"The model reads such a code as a measurement. If it means unknown, pass {options} (missing=[...] in Python),"
        " which applies to every column."
    )
    opening = "Many cases have the same value outside those of training, which is probably a code for missing"
    return [f"{text} {remedy}" for text in _listed(opening, details)]


def _is_nearly_empty(drifts: list[BatchDrift]) -> np.ndarray:
    """Return whether each case lacks most of the predictors that training cases usually had."""
    missing = [drift.missing for drift in drifts if drift.profile.known > 0.5]
    return np.count_nonzero(missing, axis=0) > len(missing) / 2


def _nearly_empty(drifts: list[BatchDrift]) -> list[str]:
    """Return a warning that counts the cases which lack most of the predictors that training cases usually had."""
    count = np.count_nonzero(_is_nearly_empty(drifts))
    if not count:
        return []
    return [f"Cases that lack most of the usual predictors, so that their risks rest on little: {count:,}."]


def drift_warnings(drifts: list[BatchDrift], codes: dict[str, SuspectedCode] | None = None) -> list[str]:
    """Return warnings about the predictors that differ from training. They give counts, and no patient's value.

    `codes` holds the likely codes for a missing value, which are not also blamed on a unit.
    """
    codes = codes or {}
    unknown_categories = {}
    unusual_values = {}
    extreme_values = {}
    changed_coverage = {}
    for drift in drifts:
        profile = drift.profile
        count = int(np.count_nonzero(drift.extreme))
        are_many = drift.has_shifted or drift.is_recoded(NO_CHANCE)
        if profile.predictor in codes:
            count = max(count - codes[profile.predictor].count, 0)
            are_many = drift.is_recoded(NO_CHANCE) and not codes[profile.predictor].is_grave
        if are_many and profile.usual and (drift.unusual & ~drift.extreme).any():
            unusual_values[profile.predictor] = _unusual_count(drift)
        elif count and profile.levels is None:
            extreme_values[profile.predictor] = f"{count:,}"
        elif count:
            unknown_categories[profile.predictor] = f"{count:,}"
        if drift.coverage_changed:
            share_now = drift.known / len(drift.missing)
            changed_coverage[profile.predictor] = f"{profile.known:.0%} in training, {share_now:.0%} now"
    return [
        *code_messages(codes),
        *_listed("Cases with a category that training did not see, or saw too rarely to learn", unknown_categories),
        *_listed(MANY_UNUSUAL, unusual_values),
        *_listed("Cases with a value far outside training, where a unit may have changed", extreme_values),
        *_listed("The share of cases that have a value has changed", changed_coverage),
        *_nearly_empty(drifts),
    ]


def row_flags(drifts: list[BatchDrift], groups: list[PredictorGroup], cases: int) -> np.ndarray:
    """Return a text of flags for each case, such as "extreme: glucose; missing: age".

    A case's flags do not depend on the other cases. A value is flagged as missing if training cases seldom lacked it.
    A case that lacks most of the predictors that training cases usually had is flagged for each of those.
    """
    is_nearly_empty = _is_nearly_empty(drifts)
    group_of = {name: group.name for group in groups for name in group.columns}
    rows_by_flag: dict[str, np.ndarray] = {}
    for drift in drifts:
        profile = drift.profile
        name = group_of.get(profile.predictor, profile.predictor)
        kind = "extreme" if profile.levels is None else "unknown category"
        flagged = {f"{kind}: {name}": drift.extreme}
        if profile.known >= SELDOM_MISSING:
            flagged[f"missing: {name}"] = drift.missing
        elif profile.known > 0.5:
            flagged[f"missing: {name}"] = drift.missing & is_nearly_empty
        for flag, rows in flagged.items():
            if rows.any():
                rows_by_flag[flag] = rows | rows_by_flag.get(flag, False)
    flags = np.full(cases, "", object)
    is_flagged = np.zeros(cases, bool)
    for flag, rows in sorted(rows_by_flag.items()):
        flags[rows & is_flagged] += f"; {flag}"
        flags[rows & ~is_flagged] = flag
        is_flagged |= rows
    return flags
