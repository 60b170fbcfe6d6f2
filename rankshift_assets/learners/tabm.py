"""The optional TabM network as a learner, with its search space."""

from typing import TYPE_CHECKING

from rankshift_assets.learners.allowed_values import COUNT, Allowed
from rankshift_assets.learners.interface import Space, between, one_of
from rankshift_assets.learners.neural import Network

if TYPE_CHECKING:
    from torch import nn


class TabM(Network):
    version = 1
    libraries = (*Network.libraries, "tabm")  # type: ignore[assignment]
    family = "tabular networks"
    cost = 20

    @classmethod
    def space(cls, quick: bool) -> Space:
        return super().space(quick) | {
            "learning_rate": between(1e-3 if quick else 2e-4, 5e-3, 2e-3, log=True),
            "dropout": between(0.0, 0.5, 0.1),
            "k": one_of(8 if quick else 32),
            "n_blocks": between(1, 2 if quick else 3, 2),
            "d_block": one_of(64) if quick else one_of(128, 64, 256),
        }

    @classmethod
    def allowed(cls) -> dict[str, Allowed]:
        return super().allowed() | {"k": COUNT, "n_blocks": COUNT, "d_block": COUNT}

    @staticmethod
    def architecture() -> type["nn.Module"]:
        from rankshift_assets.learners.networks import tabm

        return tabm.TabM
