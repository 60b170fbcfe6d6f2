"""TabM (Gorishniy, Kotelnikov and Babenko 2025): an ensemble of k perceptrons that share most of their weights.

This is the plain model from the authors' package, with no embeddings of numeric predictors, and all members train on
the same batches. To save time, it has fewer and narrower blocks than the package's default of three blocks of 512.
"""

import tabm
from torch import Tensor, nn

from rankshift_assets.learners.networks.batch import Batch, Shape


class TabM(nn.Module):
    def __init__(self, shape: Shape, *, k: int, n_blocks: int, d_block: int, dropout: float) -> None:
        super().__init__()
        # The categories are already one-hot encoded, so every column is passed to the package as a numeric feature.
        self.members = tabm.TabM.make(
            n_num_features=shape.n_flat, d_out=1, k=k, n_blocks=n_blocks, d_block=d_block, dropout=dropout
        )

    def forward(self, batch: Batch) -> Tensor:
        """Return each member's log odds, with shape (members, cases)."""
        # The package's own `forward` is not called, because an ONNX export of it accepts only one number of cases.
        members = self.members
        return members.output(members.backbone(members.ensemble_view(batch.flat))).squeeze(2).T
