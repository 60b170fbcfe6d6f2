"""TabM (Gorishniy, Kotelnikov and Babenko 2025), from its authors' package: k perceptrons that share most weights.

It is the plain model, without embeddings of the numbers, and its members see the same batches.
Departure: the blocks are fewer and narrower than the package's default of three of 512, as each costs k perceptrons'.
"""

import tabm
from torch import Tensor, nn

from rankshift_assets.learners.networks.batch import Batch, Shape


class TabM(nn.Module):
    def __init__(self, shape: Shape, *, k: int, n_blocks: int, d_block: int, dropout: float) -> None:
        super().__init__()
        # The categories are one-hot already, as the package would make them.
        self.members = tabm.TabM.make(
            n_num_features=shape.n_flat, d_out=1, k=k, n_blocks=n_blocks, d_block=d_block, dropout=dropout
        )

    def forward(self, batch: Batch) -> Tensor:
        """Return the log odds as (members, cases)."""
        # The package's own `forward` does the same, but would fix the number of cases in an export.
        members = self.members
        return members.output(members.backbone(members.ensemble_view(batch.flat))).squeeze(2).T
