"""The ensemble, which averages the risks of other algorithms."""

from collections.abc import Iterable

import numpy as np

from rankshift_assets.learners.interface import Learner


class Ensemble(Learner):
    """The unweighted mean of other algorithms' risks.

    Weights that were fitted on the validation cases would inflate the ensemble's validation score, and that score
    decides which algorithm is picked.
    """

    version = 1
    family = "ensemble"

    @staticmethod
    def average(risks: Iterable[np.ndarray]) -> np.ndarray:
        return np.mean(list(risks), axis=0)
