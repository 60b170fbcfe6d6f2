"""Predictors that deserve a warning."""

import numpy as np
import pandas as pd

NEAR_PERFECT_AUROC = 0.95
FEWEST_IN_A_GROUP, MOST_OF_A_GROUP, TIMES_THE_REST, NO_CHANCE = 10, 0.6, 5, 1e-6


def _auroc(score: pd.Series, outcome: pd.Series) -> float:
    positives, negatives = outcome.sum(), (1 - outcome).sum()
    if min(positives, negatives) < 10:
        return 0.5
    area = (score.rank()[outcome == 1].sum() - positives * (positives + 1) / 2) / (positives * negatives)
    return max(area, 1 - area)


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
        if pd.api.types.is_numeric_dtype(column):
            # Missing values rank first, then last, so that a rare test is not judged on its few cases alone.
            scores = [known, column.fillna(-np.inf), column.fillna(np.inf)]
        else:
            # Rare categories are pooled: each would otherwise predict its own few cases.
            level = column.fillna("").where(lambda text: text.map(text.value_counts()) >= 10, "")
            scores = [known, outcome.groupby(level).transform("mean")]
        if (area := max(_auroc(score, outcome) for score in scores)) >= NEAR_PERFECT_AUROC:
            problems.append(f"'{name}' alone nearly gives the outcome (AUROC {area:.3f}); is it known in time?")
        else:
            problems += _telling_absence(name, known, outcome)
    return problems
