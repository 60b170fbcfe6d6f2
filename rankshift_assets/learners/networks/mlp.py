"""The multilayer perceptron of Gorishniy et al. 2021: blocks of linear, ReLU and dropout."""

from torch import Tensor, nn

from rankshift_assets.learners.networks.batch import Batch, Shape


class MLP(nn.Module):
    def __init__(self, shape: Shape, *, n_layers: int, d_hidden: int, dropout: float) -> None:
        super().__init__()
        # Departure from the paper: categories are one-hot encoded, and have no embeddings.
        widths = [shape.n_flat] + [d_hidden] * (n_layers - 1)
        blocks = [nn.Sequential(nn.Linear(width, d_hidden), nn.ReLU(), nn.Dropout(dropout)) for width in widths]
        self.layers = nn.Sequential(*blocks, nn.Linear(d_hidden, 1))

    def forward(self, batch: Batch) -> Tensor:
        return self.layers(batch.flat).squeeze(1)
