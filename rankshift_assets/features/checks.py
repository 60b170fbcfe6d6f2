"""Predictors that deserve a warning."""

from typing import Literal

import numpy as np
import pandas as pd

NEAR_PERFECT_AUROC = 0.95
SIDES: tuple[Literal["left", "right"], ...] = ("left", "right")
FEWEST_IN_A_GROUP, MOST_OF_A_GROUP, TIMES_THE_REST, NO_CHANCE = 10, 0.6, 5, 1e-6


def _best_auroc(score: np.ndarray, outcome: np.ndarray) -> float:
    """In either direction, with the missing values first or last, so that a rare test is not judged on few cases."""
    (positives, known_positives), (negatives, known_negatives) = (
        (len(own), np.sort(own[~np.isnan(own)])) for own in (score[outcome == 1], score[outcome == 0])
    )
    if min(positives, negatives) < 10:
        return 0.5
    # Pairs of a positive and a negative case, counted as 1 where the positive ranks higher and -1 where lower.
    pairs = len(known_positives) * len(known_negatives)
    by_value = sum(np.searchsorted(known_negatives, known_positives, side).sum() for side in SIDES) - pairs
    by_being_known = len(known_positives) * negatives - positives * len(known_negatives)
    return 0.5 + (abs(by_value) + abs(by_being_known)) / (2 * positives * negatives)


def _telling_absence(name: object, known: pd.Series, outcome: pd.Series) -> list[str]:
    """Being missing, or being there, can nearly decide the outcome for so few cases that no AUROC shows it."""
    from scipy.special import bdtrc

    rarer = outcome == int(outcome.mean() <= 0.5)
    for state, group in (("missing", ~known), ("recorded", known)):
        if min(group.sum(), (~group).sum()) >= FEWEST_IN_A_GROUP:
            inside, outside = rarer[group].mean(), rarer[~group].mean()
            by_chance = bdtrc(rarer[group].sum() - 1, group.sum(), rarer.mean())
            if inside >= max(MOST_OF_A_GROUP, TIMES_THE_REST * outside) and by_chance < NO_CHANCE:
                shares = f"{outcome[group].mean():.0%} have the outcome, and {outcome[~group].mean():.0%} elsewhere"
                return [f"where '{name}' is {state}, {shares}; is that known in time?"]
    return []


def near_perfect_predictors(features: pd.DataFrame, outcome: pd.Series) -> list[str]:
    """Predictors that give the outcome away, by their value or by being missing."""
    problems = []
    for name, column in features.items():
        known = column.notna()
        score = column
        if not pd.api.types.is_numeric_dtype(column):
            # Rare categories are pooled: each would otherwise predict its own few cases.
            level = column.fillna("").where(lambda text: text.map(text.value_counts()) >= 10, "")
            score = outcome.groupby(level).transform("mean")
        area = max(_best_auroc(each.to_numpy(float), outcome.to_numpy()) for each in (score, known))
        if area >= NEAR_PERFECT_AUROC:
            problems.append(f"'{name}' alone nearly gives the outcome (AUROC {area:.3f}); is it known in time?")
        else:
            problems += _telling_absence(name, known, outcome)
    return problems
