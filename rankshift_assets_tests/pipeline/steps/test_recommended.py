"""`shift` and `updating` as a study's assets."""

import json

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import brier_score_loss

from rankshift_assets.config.loading import load_study
from rankshift_assets.pipeline.graph import Graph, Snapshot
from rankshift_assets_tests.helpers import Local, made_up_cases, patient_ids_in, write_study

BUDGET = {"preset": "quick", "trials": 1, "seeds": 1}
OWN = """
import numpy as np
from scipy.special import expit
from rankshift_assets import Learner

class Pulse(Learner):
    hourly = True

    def fit(self, train, validation):
        pass

    def predict(self, inputs):
        return expit(2 * inputs.values[:, :, -1].sum(1) - 1)

class Coin(Pulse):
    hourly = False

    def predict(self, inputs):
        return np.full(len(inputs), 0.3)
"""


def test_each_can_be_switched_off(tmp_path):
    def assets(**analysis):
        return {"shift", "pick_shift", "updating"} & set(
            Graph(Snapshot(study=load_study(write_study(tmp_path, analysis=analysis)))).assets
        )

    assert assets() == {"shift", "pick_shift", "updating"}
    assert assets(shift=False) == {"updating"}
    assert assets(updating=False) == {"shift", "pick_shift"}


@pytest.mark.slow
def test_a_users_sequence_model_is_explained_by_signal_and_another_threshold_refits_nothing(tmp_path):
    cases, rng = made_up_cases(1500), np.random.default_rng(0)
    telling = cases["died"] * (cases["year"] < 2016)
    signals = {"glucose": rng.normal(size=1500), "pulse": rng.normal(size=1500) + 2 * telling + 0.8 * cases["died"]}
    rows = pd.DataFrame({"id": cases["id"], "hour": 0, **signals}).melt(["id", "hour"], var_name="signal")
    rows.to_csv(tmp_path / "rows.csv", index=False)
    (tmp_path / "mine.py").write_text(OWN)
    measurements = {"path": "rows.csv", "signal": "signal", "value": "value", "hour": "hour", "window_hours": 2}

    def study(**analysis):
        algorithms = [{"name": name.lower(), "class": f"mine.{name}"} for name in ("Pulse", "Coin")]
        keys = {"algorithms": algorithms, "budget": BUDGET, "analysis": {"resamples": 100, **analysis}}
        return Local(write_study(tmp_path, cases, {"measurements": measurements, "known_in_time": ["pulse"]}, **keys))

    local = study()
    shift, updating = local.make("shift").result.shift, local.make("updating").result.updating
    assert (shift.algorithm, shift.predictors[0].name, shift.predictors[0].harm) == ("pulse", "pulse", "yes")
    assert {row.name for row in shift.predictors} == {"age", "pressure", "ward", "glucose", "pulse"}
    tested = local.make("fit/pulse/temporal").frame("predictions").query("split == 'test'")
    assert updating.strategies[0].brier.estimate == pytest.approx(brier_score_loss(tested["outcome"], tested["risk"]))
    assert patient_ids_in(json.dumps([shift.model_dump(), updating.model_dump()])) == []

    again = study(thresholds=[0.4], margin=0.05)
    assert set(again.make("updating", run="again").result.updating.strategies[0].net_benefit) == {"0.4"}
    refitting = [*again.graph.assets["shift"], again.graph.assets["updating"][0]]
    assert [again.store.get(step).run_id for step in refitting] == ["test", "test"]


@pytest.mark.slow
def test_a_cohort_too_small_for_them_says_so(tmp_path):
    local = Local(write_study(tmp_path, made_up_cases(260), budget=BUDGET))
    for asset in ("shift", "updating"):
        local.make(asset)
        assert local.view(asset)["answer"].startswith("This analysis was not made: the test era has under")
