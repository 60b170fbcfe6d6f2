"""Checks that imported predictions cover the designs, algorithms and cases that a comparison of algorithms needs."""

import itertools

import numpy as np
import pandas as pd

from rankshift_assets.config.study import MAX_ALGORITHMS, MAX_SEEDS
from rankshift_assets.designs.sizes import FEWEST_OF_A_CLASS
from rankshift_assets.schemas import (
    FORWARD_LATEST,
    MAIN_DESIGNS,
    TEMPORAL,
    DesignId,
    DesignKind,
)

USUAL_WEIGHT = (2 / 3, 1.5)
"""The accepted range of the mean censoring weight in a split. Correct weights average 1, apart from chance."""
REVERSED_AUROC = 0.4
"""An AUROC clearly below this value suggests that an algorithm's risks are those of the other class."""
REVERSED_ERRORS = 4
"""The number of standard errors by which an AUROC must lie below 0.5 for the risks to be refused as reversed."""
MAX_DESIGNS = 200
PICKING_DESIGNS = (*MAIN_DESIGNS, DesignKind.PAST_RANDOM)
"""The designs that choose an algorithm on validation cases, so that their choices can be compared. If a file of
predictions has validation rows at all, each of these designs in the file must have them."""


def _incomplete(rows: pd.DataFrame) -> list[str]:
    """Return an error message for each way in which imported predictions are incomplete or out of bounds.

    Examples are a missing design, a model that lacks some cases, too many seeds, and censoring weights whose mean is
    far from 1.
    """
    algorithms = sorted(rows["algorithm"].unique())
    designs = sorted(rows["design"].unique())
    if not 2 <= len(algorithms) <= MAX_ALGORITHMS:
        return [f"a ranking takes 2 to {MAX_ALGORITHMS} algorithms, and there are {len(algorithms):,}"]
    if rows["seed"].nunique() > MAX_SEEDS or len(designs) > MAX_DESIGNS:
        return [f"the limits are {MAX_SEEDS} seeds and {MAX_DESIGNS} designs"]
    absent = [design for design in MAIN_DESIGNS if design not in designs]
    if absent:
        return [f"there are no rows of the design '{design}'" for design in absent]
    faults = []
    has_validation = (rows["split"] == "validation").any()
    for (design, split), weight in rows.groupby(["design", "split"])["weight"]:
        if not weight.all() and not USUAL_WEIGHT[0] <= weight.mean() <= USUAL_WEIGHT[1]:
            faults.append(
                f"the {split} weights of the design {design} average {weight.mean():.2f}. Censoring weights average 1,"
                " with the censored cases' zeros"
            )
    for design, part in rows.groupby("design"):
        rows_of_fit = part.groupby(["algorithm", "seed", "split"]).size()
        cases = part.groupby("split")["case_id"].nunique()
        needs_validation = "validation" in cases or (has_validation and design in PICKING_DESIGNS)
        splits = ["test", "validation"] if needs_validation else ["test"]
        for algorithm, seed, split in itertools.product(algorithms, sorted(part["seed"].unique()), splits):
            fit = f"algorithm {algorithm}, design {design}, seed {seed}"
            if (algorithm, seed, split) not in rows_of_fit:
                faults.append(f"{fit} has no {split} rows")
            elif rows_of_fit[algorithm, seed, split] < cases[split]:
                faults.append(
                    f"the case sets differ: {fit} has {rows_of_fit[algorithm, seed, split]:,} of the design's"
                    f" {cases[split]:,} {split} cases"
                )
    return faults


def _labels_as_risks(rows: pd.DataFrame) -> list[str]:
    """Return a message for each algorithm whose risks, in some design, seed and split, are all 0 or 1."""
    labelled = rows.assign(is_label=rows["risk"].isin([0, 1]))
    only_labels = labelled.groupby(["algorithm", "design", "seed", "split"])["is_label"].all()
    return [
        f"the risks of {name} are only 0 and 1, as predicted classes are. Give its probabilities, or leave it out"
        for name in only_labels[only_labels].index.unique("algorithm")
    ]


def subsamples(rows: pd.DataFrame) -> dict[str, str]:
    """Map the name of each design that trains on a subsample to the name of the random split that it was drawn from.

    Such designs give the learning curves. The result is empty if `rows` lack the column `training_cases`.
    """
    designs = list(rows["design"].unique()) if "training_cases" in rows else []
    random_split_of = {
        design.name: DesignId.of(DesignKind.RANDOM, repeat=design.repeat).name
        for design in map(DesignId.from_name, designs)
        if design.kind == DesignKind.SUBSAMPLE
    }
    return {subsample: random_split for subsample, random_split in random_split_of.items() if random_split in designs}


def _unpaired(rows: pd.DataFrame) -> list[str]:
    """Return an error message for each design of imported predictions that cannot be compared with its counterpart.

    A subsample for a learning curve needs fewer training cases than its random split, and test rows for all of that
    split's held-out cases. The latest forward design must share test cases with the temporal design.
    """
    designs = dict(list(rows.drop_duplicates(["design", "case_id"]).groupby("design")))
    faults = []
    for subsample, random_split in subsamples(rows).items():
        if designs[subsample]["training_cases"].iloc[0] >= designs[random_split]["training_cases"].iloc[0]:
            faults.append(
                f"the design {subsample} must have fewer 'training_cases' than {random_split}, which it was drawn from"
            )
        if not designs[random_split]["case_id"].isin(designs[subsample].query("split == 'test'")["case_id"]).all():
            faults.append(f"the design {subsample} needs test rows for all validation and test cases of {random_split}")
    if FORWARD_LATEST in designs:
        latest = designs[FORWARD_LATEST].query("split == 'test'")["case_id"]
        temporal = designs[TEMPORAL].query("split == 'test'")["case_id"]
        if not temporal.isin(latest).any():
            faults.append(
                f"the design {FORWARD_LATEST} has none of the test cases of {TEMPORAL}, whose place it takes in the"
                " answer. Name an earlier period forward_1"
            )
    return faults


def _few_patients(rows: pd.DataFrame) -> list[str]:
    """Return a message for each split that has enough cases, but too few patients to resample."""
    counts = rows.groupby(["design", "split"])[["case_id", "patient_id"]].nunique()
    is_faulty = (counts["patient_id"] < FEWEST_OF_A_CLASS) & (counts["case_id"] >= 2 * FEWEST_OF_A_CLASS)
    return [
        f"the {split} cases of the design {design} are of fewer than {FEWEST_OF_A_CLASS} patients, and intervals come"
        " from resampling patients. Check the column 'patient_id'"
        for design, split in counts.index[is_faulty]
    ]


def _reversed(rows: pd.DataFrame) -> list[str]:
    """Return a message for each algorithm whose risks are clearly worse than chance in some design."""
    known = rows[(rows["weight"] > 0) & (rows["split"] == "test")]
    fit = ["algorithm", "design", "seed"]
    known = known.assign(rank=known.groupby(fit)["risk"].rank(pct=True) * known["outcome"])
    sums = known.groupby(fit).agg(cases=("outcome", "size"), positives=("outcome", "sum"), ranks=("rank", "sum"))
    cases = sums["cases"]
    positives = sums["positives"]
    negatives = cases - positives
    auroc = (cases * sums["ranks"] - positives * (positives + 1) / 2) / (positives * negatives)
    se_under_chance = np.sqrt((cases + 1) / (12 * positives * negatives))
    is_reversed = (auroc < REVERSED_AUROC) & (0.5 - auroc > REVERSED_ERRORS * se_under_chance)
    reversed_aurocs = auroc[is_reversed].groupby("algorithm").min()
    return [
        f"the risks of {name} are worse than chance, with an AUROC of {value:.2f}. If they are for the other class,"
        " give 1 minus each; if not, leave it out"
        for name, value in reversed_aurocs.items()
    ]


def faults_of_designs(rows: pd.DataFrame) -> list[str]:
    """Return the messages of the first check that the predictions fail, or an empty list if they pass every check."""
    for check in (_incomplete, _unpaired, _few_patients, _labels_as_risks, _reversed):
        faults = check(rows)
        if faults:
            return faults
    return []
