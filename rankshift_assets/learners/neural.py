"""The neural networks as learners, with their search spaces. Their layers and training loop are in `networks`."""

from abc import abstractmethod
from dataclasses import fields
from typing import TYPE_CHECKING, Any

import numpy as np

from rankshift_assets.learners.allowed_values import (
    COUNT,
    DROPOUT,
    NOT_NEGATIVE,
    POSITIVE,
    TRUE_OR_FALSE,
    Allowed,
    among,
    whole_from,
)
from rankshift_assets.learners.interface import Inputs, Labelled, Learner, Space, between, one_of

if TYPE_CHECKING:
    from torch import nn

HEADS = among("hidden", "linear")
"""The valid values of a sequence network's hyperparameter `head`, which chooses its output layers.

"hidden" gives a network with one hidden layer, and "linear" a linear map.
"""


def _heads_conflict(params: dict[str, Any], width: str) -> str | None:
    """Return a message if the hyperparameter named `width` cannot be divided evenly among the attention heads."""
    if params[width] % params["n_heads"]:
        return f"'{width}' must be a multiple of 'n_heads'"
    return None


class Network(Learner):
    """A learner that trains a PyTorch architecture with the training loop that all networks share."""

    libraries = ("torch",)
    gpu = True
    weighted = True

    @classmethod
    def space(cls, quick: bool) -> Space:
        return {
            "learning_rate": between(1e-3 if quick else 2e-4, 8e-3, 3e-3, log=True),
            "weight_decay": between(1e-4, 0.3, 0.02, log=True),
            "dropout": between(0.0, 0.4, 0.15),
            "batch_size": one_of(128 if quick else 256),
            "epochs": one_of(20 if quick else 60),
            "patience": one_of(3 if quick else 5),
        }

    @classmethod
    def allowed(cls) -> dict[str, Allowed]:
        return {
            "learning_rate": POSITIVE,
            "weight_decay": NOT_NEGATIVE,
            "dropout": DROPOUT,
            "batch_size": COUNT,
            "epochs": COUNT,
            "patience": whole_from(0),
            "stop_on": among("log_loss", "auprc"),
            "decay_on": among("matrices", "all"),
            "clip_gradients": TRUE_OR_FALSE,
        }

    @staticmethod
    @abstractmethod
    def architecture() -> type["nn.Module"]:
        """Return the PyTorch module's class.

        The module is built from a `Shape` and the hyperparameters, and maps a `Batch` to each case's log odds.
        """

    def fit(self, train: Labelled, validation: Labelled) -> None:
        from rankshift_assets.learners.networks import loop

        schedule_names = [field.name for field in fields(loop.Schedule)]
        schedule_params = {name: value for name, value in self.params.items() if name in schedule_names}
        sizes: dict[str, Any] = {name: value for name, value in self.params.items() if name not in schedule_params}
        with loop.seeded(self.seed, self.threads, self.device):
            schedule = loop.Schedule(**schedule_params)
            self.model = loop.train(self.architecture(), sizes, schedule, train, validation, self.device)

    def predict(self, inputs: Inputs) -> np.ndarray:
        import torch

        from rankshift_assets.learners.networks import loop

        device = self.device if self.device == "cpu" or torch.cuda.is_available() else "cpu"
        with loop.seeded(self.seed, self.threads, device):
            return loop.risks(self.model, inputs, device)


class MLP(Network):
    version = 1
    family = "tabular networks"
    cost = 2

    @classmethod
    def space(cls, quick: bool) -> Space:
        return super().space(quick) | {
            "learning_rate": between(2e-4, 4e-3, 7e-4, log=True),
            "dropout": between(0.0, 0.6, 0.35),
            "n_layers": between(1, 2 if quick else 4, 2),
            "d_hidden": one_of(128, 64) if quick else one_of(256, 64, 128, 512),
        }

    @classmethod
    def allowed(cls) -> dict[str, Allowed]:
        return super().allowed() | {"n_layers": COUNT, "d_hidden": COUNT}

    @staticmethod
    def architecture() -> type["nn.Module"]:
        from rankshift_assets.learners.networks import mlp

        return mlp.MLP


class FTTransformer(Network):
    version = 3
    family = "tabular networks"
    cost = 20

    @classmethod
    def space(cls, quick: bool) -> Space:
        return super().space(quick) | {
            "n_blocks": one_of(1) if quick else one_of(2, 1),
            "d_token": one_of(32) if quick else one_of(32, 16, 48),
            "n_heads": one_of(4) if quick else one_of(2, 4),
            # Any attention dropout disables PyTorch's fused attention, which makes an epoch several times slower.
            "attention_dropout": one_of(0.0),
            # With many predictors, attention is compressed to this number of keys. 0 turns the compression off.
            "compressed_keys": one_of(16),
        }

    @classmethod
    def allowed(cls) -> dict[str, Allowed]:
        return super().allowed() | {
            "n_blocks": COUNT,
            "d_token": COUNT,
            "n_heads": COUNT,
            "attention_dropout": DROPOUT,
            "compressed_keys": whole_from(0),
            "feed_forward_factor": POSITIVE,
            "one_hot_tokens": TRUE_OR_FALSE,
        }

    @classmethod
    def conflict(cls, params: dict[str, Any]) -> str | None:
        return _heads_conflict(params, "d_token")

    @staticmethod
    def architecture() -> type["nn.Module"]:
        from rankshift_assets.learners.networks import ft_transformer

        return ft_transformer.FTTransformer


class SequenceNetwork(Network):
    """A network that reads hourly measurements, together with any static predictors."""

    family = "sequence models"
    hourly = True
    cost = 8

    @classmethod
    def space(cls, quick: bool) -> Space:
        return super().space(quick) | {"d_hidden": one_of(48, 32) if quick else one_of(64, 32, 128)}

    @classmethod
    def allowed(cls) -> dict[str, Allowed]:
        return super().allowed() | {"d_hidden": COUNT}


class LSTM(SequenceNetwork):
    version = 3

    @classmethod
    def space(cls, quick: bool) -> Space:
        return super().space(quick) | {"n_layers": one_of(1) if quick else one_of(1, 2)}

    @classmethod
    def allowed(cls) -> dict[str, Allowed]:
        return super().allowed() | {"n_layers": COUNT, "mask": TRUE_OR_FALSE, "head": HEADS}

    @staticmethod
    def architecture() -> type["nn.Module"]:
        from rankshift_assets.learners.networks import lstm

        return lstm.LSTM


class GRUD(SequenceNetwork):
    version = 2

    @classmethod
    def allowed(cls) -> dict[str, Allowed]:
        return super().allowed() | {"head": HEADS}

    @staticmethod
    def architecture() -> type["nn.Module"]:
        from rankshift_assets.learners.networks import gru_d

        return gru_d.GRUD


class TFT(SequenceNetwork):
    version = 4
    cost = 30

    @classmethod
    def space(cls, quick: bool) -> Space:
        return super().space(quick) | {"d_hidden": one_of(16) if quick else one_of(16, 32), "n_heads": one_of(2, 1, 4)}

    @classmethod
    def allowed(cls) -> dict[str, Allowed]:
        return super().allowed() | {"n_heads": COUNT}

    @staticmethod
    def architecture() -> type["nn.Module"]:
        from rankshift_assets.learners.networks import tft

        return tft.TemporalFusionTransformer


class ReducedTFT(SequenceNetwork):
    version = 2
    cost = 10

    @classmethod
    def space(cls, quick: bool) -> Space:
        return super().space(quick) | {"n_heads": one_of(2, 4)}

    @classmethod
    def allowed(cls) -> dict[str, Allowed]:
        return super().allowed() | {"n_heads": COUNT, "mask": TRUE_OR_FALSE, "head": HEADS}

    @classmethod
    def conflict(cls, params: dict[str, Any]) -> str | None:
        return _heads_conflict(params, "d_hidden")

    @staticmethod
    def architecture() -> type["nn.Module"]:
        from rankshift_assets.learners.networks import reduced_tft

        return reduced_tft.ReducedTFT
