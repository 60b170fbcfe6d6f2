"""Learners that a user might write, some of which go wrong."""

import os
import time
from pathlib import Path

import numpy as np

from rankshift_assets import Learner, between
from rankshift_assets.learners.classic import LogisticRegression


class Unstable(Learner):
    @classmethod
    def space(cls, quick):
        return {"step": between(0.0, 1.0, 0.9)}

    def fit(self, train, validation):
        self.scale = np.nan if self.params["step"] > 0.6 else self.params["step"]

    def predict(self, inputs):
        return 1 / (1 + np.exp(-self.scale * inputs.numeric[:, 0]))


class Watched(LogisticRegression):
    """Notes each fit in the file that FIT_LOG names. It is slow enough to be killed, and fails where asked to."""

    def fit(self, train, validation):
        if os.environ.get("FIT_FAILS"):
            raise RuntimeError("out of luck")
        if log := os.environ.get("FIT_LOG"):
            with Path(log).open("a") as file:
                print(os.getpid(), file=file)
            time.sleep(0.5)
        super().fit(train, validation)
