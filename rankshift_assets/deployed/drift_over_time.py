"""Applies the checks of a batch to all of a validation's cases and to its latest ones, where a new fault shows."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from rankshift_assets.analysis.shift.batch_drift import (
    BEYOND_DOUBT,
    FEWEST_OF_A_BATCH,
    LEAST_EXCESS,
    BatchDrift,
    Finding,
    InputDrift,
    SuspectedCode,
)
from rankshift_assets.deployed.other_units import moved_median
from rankshift_assets.schemas import SMALLEST_COUNT
from rankshift_assets.sources.checks import SHARP_CHANGE

LATEST_CASES = 200
"""The number of a validation's latest cases that are checked separately. A recent fault is still rare among all the
cases of a long table."""
VERY_LATEST_CASES = 50
"""The length of a shorter stretch, in which a fault of the last few days is not diluted."""
MOST_EXTREME = 0.1
"""The share of a numeric predictor's new values that must lie far outside the training range to suggest mixed units."""
REGULAR_DIPS = 3
"""An input whose share of known values has dipped and recovered this often has a rhythm, as of weekends."""


@dataclass(frozen=True)
class Timeline:
    """The positions of a validation's cases in time. A stretch has one case a patient, and splits no tied times."""

    in_order: np.ndarray
    earliest: np.ndarray
    latest: list[np.ndarray]
    """The stretches of latest cases, the longer first. There are none without times, or with very few patients."""
    patient: np.ndarray

    @classmethod
    def of(cls, patient: pd.Series, time: pd.Series | None) -> "Timeline":
        patients = patient.to_numpy()
        if time is None or patient.nunique() < FEWEST_OF_A_BATCH:
            return cls(np.array([], int), np.array([], int), [], patients)
        cases = pd.DataFrame({"patient": patients, "time": time.array}).sort_values("time", kind="stable")
        first = cases.drop_duplicates("patient")["time"]
        last = cases.drop_duplicates("patient", keep="last")["time"]
        earliest = first.nsmallest(LATEST_CASES, keep="all").index.to_numpy()
        latest = [last.nlargest(count, keep="all").index.to_numpy() for count in (LATEST_CASES, VERY_LATEST_CASES)]
        return cls(cases.index.to_numpy(), earliest, latest, patients)


@dataclass(frozen=True)
class InputChecks:
    """What is known of one predictor beforehand, which decides the checks that it gets."""

    stands_for_input: bool = True
    """Whether the predictor is static, or is the one statistic by which a signal is judged."""
    true_values: Sequence[float] | None = ()
    """The numbers that are known to be no codes for missing, or None if the predictor cannot hold such a code."""
    has_step: bool = False
    """Whether the values jump at some date."""
    has_other_unit: bool = False
    """Whether the values as a whole seem to be in another unit than in training."""
    is_unit_vouched: bool = False
    may_be_rarer: bool = False
    """Whether the input may be known less often than in training from the start, as at another hospital."""


def _usual_share_known(drift: BatchDrift, timeline: Timeline, length: int, *, may_be_rarer: bool) -> float:
    """Return the share of known values that a sound stretch of `length` cases would have."""
    share = drift.profile.known
    if may_be_rarer:
        share = min(share, max(drift[timeline.earliest].share_known, drift.share_known))
    known = ~drift.missing[timeline.in_order]
    shares = known[: len(known) // length * length].reshape(-1, length).mean(axis=1)
    is_dip = shares <= share - SHARP_CHANGE
    recoveries = np.flatnonzero(is_dip[:-1] & ~is_dip[1:])
    if len(recoveries) < REGULAR_DIPS:
        return share
    return float(shares[: recoveries[-1] + 1].min())


def _stretch_gone_missing(drift: BatchDrift, timeline: Timeline, checks: InputChecks) -> BatchDrift | None:
    """Return the stretch of latest cases that has lost the input: the longer, unless the shorter has lost far more."""
    worst = None
    for rows in timeline.latest:
        stretch = drift[rows]
        usual = _usual_share_known(drift, timeline, len(rows), may_be_rarer=checks.may_be_rarer)
        if stretch.has_gone_missing(usual) and (not worst or stretch.is_rarer_than(worst.share_known, LEAST_EXCESS)):
            worst = stretch
    return worst


def _looks_rescaled(drift: BatchDrift) -> bool:
    """Return whether a large share of a numeric predictor's values are unusual, or many lie far outside training."""
    is_mixed = np.count_nonzero(drift.extreme) >= max(SMALLEST_COUNT, MOST_EXTREME * drift.known)
    return drift.profile.levels is None and bool(is_mixed or drift.is_recoded(BEYOND_DOUBT))


def _stretch_rescaled(drift: BatchDrift, timeline: Timeline) -> BatchDrift | None:
    """Return a stretch of latest cases that seems to have another unit than both training and the earliest cases."""
    earliest = drift[timeline.earliest]
    if drift.profile.usual is None or _looks_rescaled(earliest):
        return None
    for rows in timeline.latest:
        stretch = drift[rows]
        if _looks_rescaled(stretch):
            return stretch
        if stretch.has_shifted and earliest.known >= FEWEST_OF_A_BATCH:
            lower, median, upper = np.nanquantile(earliest.values, [0.25, 0.5, 0.75])
            if moved_median(stretch.values, (lower, median, upper)):
                return stretch
    return None


def _suspected_code(stretches: list[BatchDrift], true_values: Sequence[float] | None) -> SuspectedCode | None:
    """Return the likely code for missing in any of the `stretches`, and a grave one if there is one."""
    if true_values is None:
        return None
    codes = [code for stretch in stretches if (code := stretch.suspected_code(true_values))]
    return max(codes, key=lambda code: code.is_grave, default=None)


def _lesser_finding(stretches: list[BatchDrift]) -> Finding | None:
    """Return the finding if any of the `stretches` has clearly more missing or unusual values than training had."""
    if any(stretch.is_rarer_than(stretch.profile.known, LEAST_EXCESS) for stretch in stretches):
        return "coverage"
    return "shifted" if any(stretch.has_shifted for stretch in stretches) else None


def summary_over_time(drift: BatchDrift, timeline: Timeline, checks: InputChecks) -> InputDrift:
    """Return the summary of how one predictor differs from training, in all of a validation's cases or in the latest.

    The gravest finding is given: a code for missing, values that have gone missing, a category that the model did not
    learn, and then a change of unit.
    """
    summary = drift.summary()
    latest = [drift[rows] for rows in timeline.latest]
    stretches = [drift, *latest[:1]]
    code = _suspected_code([drift, *latest], checks.true_values)
    gone = None
    rescaled = None
    if checks.stands_for_input:
        gone = _stretch_gone_missing(drift, timeline, checks)
        rescaled = None if checks.is_unit_vouched else _stretch_rescaled(drift, timeline)
    if code and code.is_grave:
        patients = {text: len(set(timeline.patient[drift.values == float(text)])) for text in code.shown}
        shown = [text for text, count in patients.items() if count >= SMALLEST_COUNT]
        summary = summary.model_copy(update={"codes": shown or None})
        finding: Finding | None = "missing_code"
    elif gone:
        finding = "gone_missing"
    elif summary.finding == "vanished":
        finding = "vanished"
    elif drift.profile.levels is not None and any(stretch.has_shifted for stretch in stretches):
        finding = "new_category"
    elif rescaled or checks.has_step:
        summary = summary.model_copy(update={"is_new": True})
        finding = "recoded"
    elif checks.has_other_unit or _looks_rescaled(drift):
        finding = "recoded"
    else:
        finding = summary.finding or ("rare_code" if code else _lesser_finding(stretches))
    summary = summary.model_copy(update={"finding": finding})
    if not latest:
        return summary
    stretch = gone or rescaled or latest[0]
    lately = stretch.summary()
    shares = {"latest_cases": len(stretch.missing), "known_lately": lately.known, "unusual_lately": lately.unusual}
    return summary.model_copy(update=shares)
