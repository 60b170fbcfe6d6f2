"""Checks that a design's splits leak nothing into training. Each function returns one message for each problem."""

import itertools
from collections.abc import Sequence

import pandas as pd

from rankshift_assets.designs.interface import SPLITS, Design, DesignInTime
from rankshift_assets.sources.returning import ReturningRule


def patients_in_two_splits(splits: pd.DataFrame, cohort: pd.DataFrame, design: Design) -> list[str]:
    """Return a message for each pair of splits that wrongly share patients.

    Two splits may share a patient only if one follows the other in time, and the design's rule for returning patients
    keeps the later case.
    """
    cases = splits[["case_id", "split"]].merge(cohort, on="case_id")
    problems = []
    for first, second in itertools.combinations(SPLITS, 2):
        rule = ReturningRule(keep=False)
        if isinstance(design, DesignInTime) and (first, second) in design.order:
            rule = design.returning
        earlier = cases[cases["split"] == first]
        later = cases[cases["split"] == second]
        count = later["patient_id"][rule.excluded(later, earlier)].nunique()
        if count:
            problems.append(f"{count} patients are in both the {first} and the {second} split of {design.name}")
    return problems


def splits_out_of_order(splits: pd.DataFrame, cohort: pd.DataFrame, order: Sequence[tuple[str, str]]) -> list[str]:
    """Return a message for each pair of splits in `order` whose first split does not end before the second begins."""
    cases = splits.merge(cohort, on="case_id")
    begins = cases.groupby("split")["time"].min()
    ends = cases.groupby("split")["time_end" if "time_end" in cases else "time"].max()
    return [f"{early} does not end before {late} begins" for early, late in order if ends[early] >= begins[late]]


def tested_sites_seen(splits: pd.DataFrame, cohort: pd.DataFrame) -> list[str]:
    """Return a message for each training or validation split that has cases from a site of the test split.

    A case with no site counts too, because it may come from such a site.
    """
    cases = splits.merge(cohort, on="case_id")
    tested = cases["split"] == "test"
    leaks = ~tested & (cases["site"].isna() | cases["site"].isin(cases["site"][tested]))
    counts = cases[leaks].groupby(["design", "split"]).size()
    return [
        f"{count} {split} cases of {design} are from a tested site, or have no site"
        for (design, split), count in counts.items()
    ]


def predictions_for_training_cases(predictions: pd.DataFrame, splits: pd.DataFrame) -> list[str]:
    """Return a message for each design that has predictions for its own training cases."""
    trained = splits.loc[splits["split"] == "train", ["case_id", "design"]]
    counts = predictions[["case_id", "design"]].drop_duplicates().merge(trained).groupby("design").size()
    return [f"{count} training cases of {design} have a prediction" for design, count in counts.items()]
