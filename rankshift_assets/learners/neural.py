"""The neural networks as learners, with their search spaces. Their layers and training loop are in `networks`."""

from abc import abstractmethod
from dataclasses import fields
from typing import TYPE_CHECKING, Any

import numpy as np

from rankshift_assets.learners.interface import Inputs, Labelled, Learner, Space, between, one_of

if TYPE_CHECKING:
    from torch import nn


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

    @staticmethod
    @abstractmethod
    def architecture() -> type["nn.Module"]:
        """Return the PyTorch module's class.

        The module is built from a `Shape` and the hyperparameters, and maps a `Batch` to each case's log odds.
        """

    def fit(self, train: Labelled, validation: Labelled) -> None:
        from rankshift_assets.learners.networks import loop

        schedule_params = {field.name: self.params[field.name] for field in fields(loop.Schedule)}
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

    @staticmethod
    def architecture() -> type["nn.Module"]:
        from rankshift_assets.learners.networks import mlp

        return mlp.MLP


class FTTransformer(Network):
    version = 2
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

    @staticmethod
    def architecture() -> type["nn.Module"]:
        from rankshift_assets.learners.networks import ft_transformer

        return ft_transformer.FTTransformer


class SequenceNetwork(Network):
    """A network that reads hourly measurements, together with the static predictors."""

    family = "sequence models"
    hourly = True
    cost = 8

    @classmethod
    def space(cls, quick: bool) -> Space:
        return super().space(quick) | {"d_hidden": one_of(48, 32) if quick else one_of(64, 32, 128)}


class LSTM(SequenceNetwork):
    version = 2

    @classmethod
    def space(cls, quick: bool) -> Space:
        return super().space(quick) | {"n_layers": one_of(1) if quick else one_of(1, 2)}

    @staticmethod
    def architecture() -> type["nn.Module"]:
        from rankshift_assets.learners.networks import lstm

        return lstm.LSTM


class GRUD(SequenceNetwork):
    version = 1

    @staticmethod
    def architecture() -> type["nn.Module"]:
        from rankshift_assets.learners.networks import gru_d

        return gru_d.GRUD


class TFT(SequenceNetwork):
    version = 3
    cost = 30

    @classmethod
    def space(cls, quick: bool) -> Space:
        return super().space(quick) | {"d_hidden": one_of(16) if quick else one_of(16, 32), "n_heads": one_of(2, 1, 4)}

    @staticmethod
    def architecture() -> type["nn.Module"]:
        from rankshift_assets.learners.networks import tft

        return tft.TemporalFusionTransformer
