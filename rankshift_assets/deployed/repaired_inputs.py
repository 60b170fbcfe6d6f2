"""Decides whether a validating study's `derive` rules repair an exported model's inputs, or would distort them."""

import numpy as np
import pandas as pd

from rankshift_assets.analysis.shift.batch_drift import LEAST_EXCESS, TrainingProfile
from rankshift_assets.deployed.inputs import ModelInputs
from rankshift_assets.sources.interface import NewCases

Reading = tuple[NewCases, ModelInputs]


def changed_inputs(
    profiles: list[TrainingProfile], plain: Reading, derived: Reading, *, may_fill_blanks: bool
) -> dict[str, bool]:
    """Return, for each predictor that differs between two readings of one table, whether `derived` repairs it.

    The values that a repair changes were unlike training, as a new name or another unit is, and fewer are afterwards.
    If `may_fill_blanks`, a missing value also counts as unlike training.
    """
    rows = pd.DataFrame({"plain": plain[0].row_of, "derived": derived[0].row_of}).dropna().astype(int)
    is_repair = {}
    for profile in profiles:
        before = profile.compare(plain[1].columns[profile.predictor][rows["plain"].to_numpy()])
        after = profile.compare(derived[1].columns[profile.predictor][rows["derived"].to_numpy()])
        is_changed = (before.values != after.values) & ~(before.missing & after.missing)
        if not is_changed.any():
            continue
        was_faulty = (before.unusual | (before.missing & may_fill_blanks))[is_changed]
        is_better = np.count_nonzero(after.unusual[is_changed]) < np.count_nonzero(was_faulty)
        is_repair[profile.predictor] = bool(is_better and was_faulty.mean() > profile.tolerated + LEAST_EXCESS)
    return is_repair
