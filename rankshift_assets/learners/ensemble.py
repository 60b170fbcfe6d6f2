"""The ensemble: the plain mean of other algorithms' risks."""

from collections.abc import Iterable

import numpy as np

from rankshift_assets.learners.interface import Learner


class Ensemble(Learner):
    """The unweighted mean of other algorithms' risks.

    The weights are equal. Weights that were chosen on the validation split would flatter its score there, and that is
    the score by which the pick is made.
    """

    version = 1
    family = "ensemble"

    @staticmethod
    def average(risks: Iterable[np.ndarray]) -> np.ndarray:
        return np.mean(list(risks), axis=0)
