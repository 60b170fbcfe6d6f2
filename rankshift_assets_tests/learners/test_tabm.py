"""What TabM must do beyond the contract of all learners."""

import numpy as np
import pytest
import torch

from rankshift_assets.config.loading import load_study
from rankshift_assets.errors import InputError
from rankshift_assets.learners import algorithms
from rankshift_assets.learners.networks import loop
from rankshift_assets.learners.networks.batch import to_batch
from rankshift_assets_tests.helpers import write_study
from rankshift_assets_tests.learners.planted_cases import fit, planted


@pytest.fixture(scope="module")
def learner():
    pytest.importorskip("tabm", reason="the 'tabm' extra is not installed")
    return fit("tabm", epochs=1, dropout=0.0, k=3)


def members_risks(model, batch):
    """(cases, members), from the package's own module."""
    return (model.network.members(batch.flat)[..., 0] + model.prior).sigmoid()


def test_its_risk_is_the_mean_of_its_members_risks(learner):
    inputs = planted("static")[2].inputs
    each = members_risks(learner.model, to_batch(inputs, learner.model.shape)).detach().numpy()
    assert each.std(1).mean() > 0.01
    np.testing.assert_allclose(learner.predict(inputs), each.mean(1), atol=1e-6)


def test_each_member_is_trained_on_its_own_loss(learner):
    model, train = learner.model, planted("static")[0]
    batch, outcome = to_batch(train.inputs[:1], model.shape), torch.tensor(train.outcome[:1], dtype=torch.float32)
    loop.run_epoch(model, torch.optim.SGD(model.parameters(), 0), batch, outcome, 1)
    # The log loss pulls a member's log odds by that member's own error. Clipping scales all alike.
    pull, error = model.network.members.output.bias.grad[:, 0], (members_risks(model, batch)[0] - outcome).detach()
    np.testing.assert_allclose(pull / pull.sum(), error / error.sum(), rtol=1e-4)


def test_weights_go_with_the_cases_and_not_with_the_members(learner, monkeypatch):
    """As many cases as members in one step, so that weights along the wrong axis would raise no error."""
    monkeypatch.setattr(loop, "MIN_STEPS_PER_EPOCH", 1)
    model, train = learner.model, planted("static")[0]

    def pull(rows, weight):
        batch, outcome = to_batch(train.inputs[rows], model.shape), torch.tensor(train.outcome[rows]).float()
        loop.run_epoch(model, torch.optim.SGD(model.parameters(), 0), batch, outcome, len(rows), weight)
        return model.network.members.output.bias.grad.clone()

    np.testing.assert_allclose(pull([0, 1, 2], torch.tensor([0.5, 1, 1.5])), pull([0, 1, 1, 2, 2, 2], None), rtol=1e-3)


def test_it_runs_only_where_named_and_heeds_the_device(tmp_path, learner):
    default, named = (load_study(write_study(tmp_path, algorithms=names)) for names in (None, ["tabm", "lightgbm"]))
    assert len(algorithms.algorithms(default, {}, hourly=True)) == 10
    chosen = algorithms.algorithms(named, {}, hourly=False, device="cuda")
    assert [each.build({}, 0, 1).device for each in chosen] == ["cuda", "cpu"]


def test_without_its_package_the_study_is_refused(tmp_path, monkeypatch):
    monkeypatch.setattr(algorithms, "versions", lambda names: {"torch": torch.__version__})
    with pytest.raises(InputError, match="pip install tabm"):
        algorithms.algorithms(load_study(write_study(tmp_path, algorithms=["tabm", "mlp"])), {}, hourly=False)
