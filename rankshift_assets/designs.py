"""Designs: ways to split the cohort into training, validation and test cases. No patient is on two sides."""

from typing import Any

import numpy as np
import pandas as pd

from rankshift_assets import checks
from rankshift_assets.errors import InputError
from rankshift_assets.steps import Check, Json, Step, Work
from rankshift_assets.study import Designs

SPLITS = ("train", "validation", "test")
RANDOM_SHARES = (0.70, 0.15, 0.15)
FEWEST_OF_A_CLASS = 10
MOST_NATURAL_PERIODS = 24


def design_names(designs: Designs) -> list[str]:
    return [
        "random",
        "temporal",
        *(f"random_{number}" for number in range(1, designs.random_repeats + 1)),
        *(["past_random"] if designs.past_random else []),
        *(f"rolling_{number}" for number in range(1, designs.rolling + 1)),
    ]


def _kind_and_number(design: str) -> tuple[str, int]:
    kind, _, number = design.rpartition("_")
    return (kind, int(number)) if number.isdigit() else (design, 0)


def _patients(cohort: pd.DataFrame) -> pd.DataFrame:
    return cohort.groupby("patient_id").agg(
        cases=("outcome", "size"), positives=("outcome", "sum"), era=("era", "first")
    )


def _at_random(cohort: pd.DataFrame, shares: tuple[float, ...], rng: np.random.Generator) -> pd.Series:
    """Patients with and without a positive case are shuffled apart, and each line is cut at the shares of its cases."""
    patients = _patients(cohort)
    patients = patients.iloc[rng.permutation(len(patients))]
    stratum = patients["cases"].groupby(patients["positives"] > 0)
    position = (stratum.cumsum() - patients["cases"] / 2) / stratum.transform("sum")
    side = np.searchsorted(np.cumsum(shares)[:-1] / sum(shares), position)
    return cohort["patient_id"].map(pd.Series(np.take(SPLITS, side), patients.index))


def _periods(cohort: pd.DataFrame, needed: int) -> pd.Series:
    """The source's own periods, or the distinct times where they are few, or else blocks of equal size."""
    period = cohort["period" if "period" in cohort else "time"]
    if period.nunique() > MOST_NATURAL_PERIODS:
        period = (period.rank(method="min") - 1) * needed // len(period)
    if period.nunique() < needed:
        raise InputError(
            f"designs.rolling: {needed - 2} forward splits need {needed} periods of time, and the cohort has"
            f" {period.nunique()}. Ask for fewer."
        )
    return period.rank(method="dense")


def _rolling(cohort: pd.DataFrame, number: int, count: int) -> pd.Series:
    """Test on one period, validate on the one before, and train on all earlier ones."""
    period = _periods(cohort, count + 2)
    side = (period - (period.max() - count + number) + 2).clip(lower=0)
    side = side.where(side == side.groupby(cohort["patient_id"]).transform("min"))
    return side.map(dict(enumerate(SPLITS)))


def _placebo(cohort: pd.DataFrame, rng: np.random.Generator) -> pd.Series:
    """Eras are dealt anew among patients with equal counts of cases and positives: sizes and prevalence stay."""
    era = (
        _patients(cohort)
        .groupby(["cases", "positives"])["era"]
        .transform(lambda eras: rng.permutation(eras.to_numpy()))
    )
    return cohort["patient_id"].map(era)


def split_cohort(cohort: pd.DataFrame, design: str, seed: int = 0, rolling: int = 0) -> pd.DataFrame:
    """case_id, design and split, for the cases that the design uses."""
    kind, number = _kind_and_number(design)
    rng = np.random.default_rng([seed, number, *kind.encode()])
    if kind == "random":
        split = _at_random(cohort, RANDOM_SHARES, rng)
    elif kind == "past_random":
        past = cohort[cohort["era"] != "test"]
        split = _at_random(past, RANDOM_SHARES[:2], rng).reindex(cohort.index, fill_value="test")
    elif kind == "rolling":
        split = _rolling(cohort, number, rolling)
    elif kind == "placebo":
        split = _placebo(cohort, rng)
    else:
        split = cohort["era"]
    return (
        pd.DataFrame({"case_id": cohort["case_id"], "design": design, "split": split}).dropna().reset_index(drop=True)
    )


def split_sizes(splits: pd.DataFrame, cohort: pd.DataFrame, design: str) -> pd.DataFrame:
    outcomes = splits.merge(cohort[["case_id", "outcome"]]).groupby("split")["outcome"]
    sizes = outcomes.agg(cases="size", positives="sum").reindex(SPLITS, fill_value=0).rename_axis("split").reset_index()
    return sizes.assign(design=design)[["design", "split", "cases", "positives"]]


def _period(cases: pd.DataFrame) -> str:
    """From when to when, coarsely: the exact first and last times are two patients'."""
    ends = cases["time"].min(), cases["time_end" if "time_end" in cases else "time"].max()
    labels = (
        f"{end:%Y-%m}" if isinstance(end, pd.Timestamp) else f"{end // 1:.0f}" if abs(end) >= 100 else f"{end:.3g}"
        for end in ends
    )
    return " to ".join(dict.fromkeys(labels))


def require_both_classes(sizes: pd.DataFrame, cure: str = "Widen 'eras' or add cases.") -> None:
    thin = [
        f"{row.design} {row.split} is empty"
        if not row.cases
        else f"{row.design} {row.split} has {row.positives} positives and {row.cases - row.positives} negatives"
        for row in sizes.itertuples()
        if min(row.positives, row.cases - row.positives) < FEWEST_OF_A_CLASS
    ]
    if thin:
        raise InputError(
            f"Every split needs at least {FEWEST_OF_A_CLASS} positives and {FEWEST_OF_A_CLASS} negatives, but "
            + "; ".join(thin)
            + f". {cure}"
        )


def _splits(work: Work, **design: Any) -> Json:
    cohort = work.cohort
    splits = split_cohort(cohort, **design)
    sizes = split_sizes(splits, cohort, design["design"])
    require_both_classes(sizes)
    work.save("splits", splits)
    sizes["period"] = [_period(splits[splits["split"] == split].merge(cohort)) for split in sizes["split"]]
    return {"sizes": sizes.to_dict("records")}


def splits_step(cohort: Step, design: str, designs: Designs) -> Step:
    kind, _ = _kind_and_number(design)
    settings: Json = {"design": design}
    if kind == "rolling":
        settings["rolling"] = designs.rolling
    elif kind != "temporal":
        settings["seed"] = designs.split_seed
    forward = [("train", "validation"), ("validation", "test")]
    order = {"temporal": forward, "rolling": forward, "past_random": [("train", "test"), ("validation", "test")]}.get(
        kind, []
    )
    apart = Check(
        "no_patient_in_two_splits",
        "Within a design, all of a patient's cases are in one split.",
        lambda work: checks.patients_in_two_splits(work.saved("splits"), work.cohort),
        blocking=True,
    )
    in_order = Check(
        "forward_in_time",
        "In a forward design, each split ends before the next begins.",
        lambda work: checks.splits_out_of_order(work.saved("splits"), work.cohort, order),
        blocking=True,
    )
    asset, held = ("placebo_splits", (apart,)) if kind == "placebo" else ("splits", (apart, in_order))
    return Step(asset, _splits, ("designs.py",), {"cohort": cohort}, settings, design, held)
