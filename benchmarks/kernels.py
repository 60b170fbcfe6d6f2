"""Epochs of two networks and the bootstrap, each on one core beside its usual counterpart.

`python -m benchmarks.kernels CHECKOUT` times the sequence models' epochs beside those of another checkout's code.
"""

import argparse
import json
import os
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import pandas as pd
import torch
from sklearn.metrics import average_precision_score, roc_auc_score
from torch import nn

from benchmarks import epochs, measuring
from rankshift_assets.analysis.metrics.bootstrap import Bootstrap
from rankshift_assets.analysis.metrics.scores import MetricSettings, Scorer
from rankshift_assets.learners.interface import Inputs
from rankshift_assets.learners.networks import loop
from rankshift_assets.learners.networks.batch import StateHead, shape_of, to_batch
from rankshift_assets.learners.networks.ft_transformer import FTTransformer
from rankshift_assets.learners.networks.gru_d import GRUD
from rankshift_assets.learners.networks.precision import training_dtype

TRAINING_ROWS = 22_620
TRANSFORMER_ROWS = 4096
BATCH = 256
CASES = 6000
VECTORS = 100
RESAMPLES = 2000
LOOPED = 500
HOURS_AND_SIGNALS = ((24, 22), (48, 37))


def _inputs(rows, numbers, hourly=False):
    rng = np.random.default_rng(0)
    tensor = (rng.normal(size=(rows, 24, 22)).astype("f"), rng.random((rows, 24, 22)) < 0.4) if hourly else ()
    inputs = Inputs(rng.normal(size=(rows, numbers)).astype("f"), np.zeros((rows, 0), int), (), *tensor)
    return shape_of(inputs), to_batch(inputs, shape_of(inputs))


def _epoch(model, batch, repeats=1):
    batch = batch.cast(training_dtype(model, "cpu"))
    model = loop.Model(model, None, 1 / 9)
    outcome = (torch.arange(len(batch.flat)) % 9 == 0).float()
    optimiser = loop.make_optimiser(model, loop.Schedule(1e-3, 0.01, BATCH, 1, 1))
    times = []
    with loop.seeded(0, 1):
        loop.run_epoch(model, optimiser, batch.take(slice(64)), outcome[:64], BATCH)
        for _ in range(repeats):
            started = time.perf_counter()
            loop.run_epoch(model, optimiser, batch, outcome, BATCH)
            times.append(time.perf_counter() - started)
    return min(times)


class Reference(nn.Module):
    """`rtdl_revisiting_models`' FT-Transformer with the weights of ours."""

    def __init__(self, ours):
        from rtdl_revisiting_models import FTTransformer

        super().__init__()
        sizes = {
            "n_blocks": 2,
            "d_block": 32,
            "attention_n_heads": 4,
            "ffn_d_hidden": None,
            "ffn_d_hidden_multiplier": 4 / 3,
        }
        dropouts = dict.fromkeys(("attention_dropout", "ffn_dropout", "residual_dropout"), 0.0)
        self.model = FTTransformer(n_cont_features=260, cat_cardinalities=[], d_out=1, **sizes, **dropouts)
        names = {
            **{"class_token": "cls_embedding.weight", "tokeniser": "cont_embeddings", "blocks": "backbone.blocks"},
            **{
                "query": "W_q",
                "key": "W_k",
                "value": "W_v",
                ".out.": ".W_out.",
                "attention_norm": "attention_normalization",
            },
            **{"feed_norm": "ffn_normalization", "widen": "ffn.linear1", "narrow": "ffn.linear2"},
            **{"head.0": "backbone.output.normalization", "head.2": "backbone.output.linear"},
        }
        state = {}
        for name, tensor in ours.named_parameters():
            if name != "tokeniser.embedding":
                for old, new in names.items():
                    name = name.replace(old, new)
                state[name] = tensor.ravel() if name.startswith("cls") else tensor
        self.model.load_state_dict(state)

    def forward(self, batch):
        return self.model(batch.numeric, None).squeeze(1)


def transformer_epoch(reference):
    shape, batch = _inputs(TRANSFORMER_ROWS, 260)
    model = FTTransformer(shape, n_blocks=2, d_token=32, n_heads=4, dropout=0, attention_dropout=0)
    if reference:
        ours = model
        model = Reference(model)
        some = batch.take(slice(64))
        torch.testing.assert_close(model(some), ours(some), atol=1e-5, rtol=0)
    return _epoch(model, batch)


class PlainGRU(nn.Module):
    def __init__(self, shape):
        super().__init__()
        self.gru = nn.GRU(44, 64, batch_first=True)
        self.head = StateHead(shape, d_hidden=64, dropout=0, head="hidden")

    def forward(self, batch):
        return self.head(self.gru(torch.cat([batch.last, batch.mask], 2))[1][0], batch)


def recurrent_epoch(plain):
    shape, batch = _inputs(TRAINING_ROWS, 25, hourly=True)
    return _epoch(PlainGRU(shape) if plain else GRUD(shape, d_hidden=64, dropout=0), batch, repeats=3)


def resampling(looped):
    rng = np.random.default_rng(0)
    outcome = (rng.random(CASES) < 0.136).astype(int)
    risks = 1 / (1 + np.exp(2 - 1.6 * outcome - rng.normal(size=(VECTORS, CASES))))
    if looped:
        weights = rng.multinomial(CASES, np.full(CASES, 1 / CASES), LOOPED).astype(float)
        started = time.perf_counter()
        theirs = [
            [each(outcome, risks[0], sample_weight=weight) for weight in weights]
            for each in (average_precision_score, roc_auc_score)
        ]
        seconds = time.perf_counter() - started
        ours = Scorer(outcome, risks[0], MetricSettings(0.112))(weights.T)
        np.testing.assert_allclose([ours["auprc"], ours["auroc"]], theirs, atol=1e-12, rtol=0)
        return seconds * VECTORS * RESAMPLES / LOOPED
    cases = {"case_id": range(CASES), "patient_id": range(CASES), "outcome": outcome, "design": "temporal"}
    rows = pd.concat(
        pd.DataFrame(cases | {"algorithm": str(at // 5), "seed": at % 5, "risk": risk}) for at, risk in enumerate(risks)
    )
    started = time.perf_counter()
    Bootstrap(rows, MetricSettings(0.112)).run(RESAMPLES)
    return time.perf_counter() - started


def kernels(_):
    for work, timed, beside in (
        (
            f"FT-Transformer epoch of {TRANSFORMER_ROWS:,} rows",
            transformer_epoch,
            "rtdl_revisiting_models, equal outputs",
        ),
        (f"GRU-D epoch of {TRAINING_ROWS:,} rows", recurrent_epoch, "torch.nn.GRU"),
        (
            f"{RESAMPLES:,} resamples of {VECTORS} vectors",
            resampling,
            "scikit-learn loop, extrapolated, equal to 1e-12",
        ),
    ):
        measuring.side_by_side(work, measuring.function(timed, False), beside, measuring.function(timed, True))


def _epochs_of(checkout, name, hours, signals):
    """Return the CPU seconds of a sequence model's epoch at each width, with the code of `checkout`."""
    words = [sys.executable, epochs.__file__, name, str(hours), str(signals)]
    environment = os.environ | {"PYTHONPATH": str(checkout), "OMP_NUM_THREADS": "1"}
    return json.loads(subprocess.run(words, env=environment, check=True, stdout=subprocess.PIPE).stdout)


def sequence_epochs(other_checkout):
    """Print how many times as fast each sequence model's epoch is here as with another checkout's code."""
    for name in epochs.WIDTHS:
        for hours, signals in HOURS_AND_SIGNALS:
            ours = _epochs_of(Path(__file__).resolve().parents[1], name, hours, signals)
            theirs = _epochs_of(other_checkout, name, hours, signals)
            for width, seconds in ours.items():
                print(
                    f"{name}, width {width}, {hours} hours of {signals} synthetic signals: {seconds:.3f} CPU s"
                    f" | other checkout: {theirs[width]:.3f} | {theirs[width] / seconds:.2f} times as fast",
                    flush=True,
                )


def main():
    parser = argparse.ArgumentParser(description=sequence_epochs.__doc__)
    parser.add_argument("checkout", type=Path, help="a folder that holds another version's rankshift_assets")
    checkout = parser.parse_args().checkout.resolve()
    if not (checkout / "rankshift_assets").is_dir():
        parser.error(f"{checkout} holds no rankshift_assets")
    sequence_epochs(checkout)


if __name__ == "__main__":
    main()
