"""What must hold of a study's data, and what deserves a warning. Each function lists the problems it finds."""

from typing import Any

import numpy as np
import pandas as pd

ERAS = ("train", "validation", "test")
NEAR_PERFECT_AUROC = 0.95
SHARP_CHANGE = 0.25


def patients_in_two_splits(splits: pd.DataFrame, cohort: pd.DataFrame) -> list[str]:
    sides = splits.merge(cohort, on="case_id").groupby(["design", "patient_id"])["split"].nunique()
    counts = (sides > 1).groupby("design").sum()
    return [f"{count} patients are in more than one split of {design}" for design, count in counts.items() if count]


def splits_out_of_order(splits: pd.DataFrame, cohort: pd.DataFrame, order: list[tuple[str, str]]) -> list[str]:
    """`order` holds pairs of splits, of which the first must end before the second begins."""
    cases = splits.merge(cohort, on="case_id")
    begins = cases.groupby("split")["time"].min()
    ends = cases.groupby("split")["time_end" if "time_end" in cases else "time"].max()
    return [f"{early} does not end before {late} begins" for early, late in order if ends[early] >= begins[late]]


def outside_the_window(measurements: pd.DataFrame, window_hours: int) -> list[str]:
    outside = int((~measurements["hour"].between(0, window_hours, inclusive="left")).sum())
    return [f"{outside} measurements lie outside hours 0 to {window_hours}"] if outside else []


def predictions_for_training_cases(predictions: pd.DataFrame, splits: pd.DataFrame) -> list[str]:
    trained = splits.loc[splits["split"] == "train", ["case_id", "design"]]
    counts = predictions[["case_id", "design"]].drop_duplicates().merge(trained).groupby("design").size()
    return [f"{count} training cases of {design} have a prediction" for design, count in counts.items()]


def _auroc(score: pd.Series, outcome: pd.Series) -> float:
    positives, negatives = outcome.sum(), (1 - outcome).sum()
    if min(positives, negatives) < 10:
        return 0.5
    area = (score.rank()[outcome == 1].sum() - positives * (positives + 1) / 2) / (positives * negatives)
    return max(area, 1 - area)


def near_perfect_predictors(features: pd.DataFrame, outcome: pd.Series) -> list[str]:
    """Predictors that give the outcome away, by their value or by being missing."""
    problems = []
    for name, column in features.items():
        known = column.notna()
        if pd.api.types.is_numeric_dtype(column):
            # Missing values rank first, then last, so that a rare test is not judged on its few cases alone.
            scores = [known, column.fillna(-np.inf), column.fillna(np.inf)]
        else:
            # Rare categories are pooled: each would otherwise predict its own few cases.
            level = column.fillna("").where(lambda text: text.map(text.value_counts()) >= 10, "")
            scores = [known, outcome.groupby(level).transform("mean")]
        if (area := max(_auroc(score, outcome) for score in scores)) >= NEAR_PERFECT_AUROC:
            problems.append(f"'{name}' alone nearly gives the outcome (AUROC {area:.3f}); is it known in time?")
    return problems


def wild_values(columns: dict[str, pd.Series]) -> list[dict[str, Any]]:
    """Numbers that lie beyond the middle 98% of their column by more than three times its width."""
    found = []
    for name, column in columns.items():
        if pd.api.types.is_numeric_dtype(column):
            low, high = column.quantile([0.01, 0.99])
            wild = column[(column < low - 3 * (high - low)) | (column > high + 3 * (high - low))]
            if high > low and len(wild):
                usual, seen = f"{low:.4g} to {high:.4g}", f"{wild.min():.4g} to {wild.max():.4g}"
                found.append({"name": name, "usual": usual, "wild": seen, "count": len(wild)})
    return found


def coverage_by_era(present: pd.DataFrame, era: pd.Series) -> pd.DataFrame:
    """For each column of true and false, the share of each era's cases that have it."""
    shares = present.groupby(era.to_numpy()).mean()
    return shares.loc[[name for name in ERAS if name in shares.index]].T


def coverage_changes(coverage: pd.DataFrame) -> list[str]:
    sharp = coverage[coverage.max(axis=1) - coverage.min(axis=1) >= SHARP_CHANGE]
    return [
        f"coverage of '{name}' changes between eras: " + ", ".join(f"{era} {share:.0%}" for era, share in row.items())
        for name, row in sharp.iterrows()
    ]
