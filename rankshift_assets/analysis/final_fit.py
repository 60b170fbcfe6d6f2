"""The model to use from now on: fitted again with the latest cases, in the way that the replay advised."""

from dataclasses import dataclass

import pandas as pd

from rankshift_assets.analysis.replay import WINDOW_SHARE, Recalibration, latest
from rankshift_assets.designs.shuffled import RANDOM_SHARES, at_random, generator
from rankshift_assets.training.refitting import Model, Refitter


@dataclass(frozen=True)
class FinalFit:
    model: Model
    trained_on: pd.DataFrame
    recalibration: Recalibration | None = None
    recalibrated_on: int = 0


def final_fit(refitter: Refitter, cohort: pd.DataFrame, advice: str | None, split_seed: int) -> FinalFit:
    """On all eras, or on the latest window. To recalibrate, it sets half of the test era's patients aside as well."""
    rng = generator(split_seed, 1, "updating")
    cases = latest(cohort, WINDOW_SHARE * len(cohort)) if advice == "window" else cohort
    sides = at_random(cases, RANDOM_SHARES[:2], rng)
    if advice != "recalibrate":
        return FinalFit(refitter.fit(cases, sides), cases[sides == "train"])
    last_era = cases[cases["era"] == "test"]
    sides[last_era.index] = at_random(last_era, (1, 1), rng)
    model, recent = (
        refitter.fit(cases, sides),
        latest(last_era[sides[last_era.index] == "validation"], len(last_era) / 4),
    )
    recent = recent.assign(risk=model.risks(refitter.predictors.at(recent.index.to_numpy())))
    return FinalFit(model, cases[sides == "train"], Recalibration.fit(recent), len(recent))
