"""Simulated patients of five years, and of the sixth, in which an exported model is used.

Risk has a linear part, which every algorithm learns from few cases, and four interactions, which LightGBM learns from
many. A scenario says how strong the interactions are in each year.
"""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy.special import expit

YEARS = np.arange(1, 6)
NEXT_YEAR = 6
PREDICTORS = [f"x{number}" for number in range(20)]
SLOPES = np.append(np.linspace(0.8, 0.2, 8), np.zeros(12))
GROUPS = {"sex": 2, "ethnicity": 5, "ward": 8}
"""Subgroups that have no bearing on risk, with their numbers of levels."""
SCENARIOS = ("crossing", "linear", "fading", "vanished")


@dataclass(frozen=True)
class Population:
    strength: np.ndarray
    """The coefficient of each interaction, in years 1 to 6."""

    @classmethod
    def draw(cls, scenario, rng):
        """Draw one population of a scenario.

        crossing: nothing shifts, and LightGBM overtakes logistic regression at a few thousand cases.
        linear: nothing shifts, and there is no interaction.
        fading: the interactions weaken steadily, and reach nothing between the last year and the next.
        vanished: the interactions end at once, after the second or the third year.
        """
        years = np.arange(1, NEXT_YEAR + 1)
        if scenario == "crossing":
            return cls(np.full(len(years), rng.uniform(0.45, 0.55)))
        if scenario == "linear":
            return cls(np.zeros(len(years)))
        at_first = rng.uniform(0.5, 1.0)
        if scenario == "fading":
            return cls(np.interp(years, [1, rng.uniform(YEARS[-1], NEXT_YEAR)], [at_first, 0]))
        return cls(np.where(years <= rng.integers(2, 4), at_first, 0))

    def cases(self, years, rng):
        """Draw a case for each of `years`."""
        x = rng.normal(size=(len(years), len(PREDICTORS)))
        interactions = (x[:, :4] * x[:, 4:8]).sum(1)
        risk = expit(-2.4 + x @ SLOPES + self.strength[years - 1] * interactions)
        outcome = (rng.random(len(years)) < risk).astype(int)
        levels = {name: rng.choice(list("ABCDEFGH"[:count]), len(years)) for name, count in GROUPS.items()}
        return pd.DataFrame(x, columns=PREDICTORS).assign(year=years, y=outcome, **levels)
