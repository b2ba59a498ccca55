"""Group averages within a batch, for the methods that make groups look alike."""

from collections.abc import Iterator, Sequence

import torch
from torch import Tensor, nn

from fairopt.methods.nn.batches import Batch
from fairopt.methods.terms import Term


class Comparisons(nn.Module):
    """One comparison for each searched rate and constrained attribute.

    For `eo` and `eodds` a comparison takes in only the rows with the rate's label.
    """

    def __init__(self, terms: Sequence[Term]) -> None:
        super().__init__()
        self.sizes = [len(group_ids) for term in terms for group_ids in term.compared]
        tables = [torch.tensor(term.cells_of(groups)) for term in terms for groups in term.compared]
        self.to_groups = nn.Buffer(torch.cat(tables, dim=1))

    def members(self, batch: Batch) -> Sequence[Tensor]:
        """For each comparison, every row's weight in each group: (rows, groups)."""
        return ((batch.membership @ self.to_groups) * batch.weights[:, None]).split(self.sizes, 1)

    def means(self, values: Tensor, batch: Batch) -> Iterator[tuple[Tensor, Tensor, Tensor]]:
        """For each comparison: (..., groups) means of (..., rows) values, their mean, and shares.

        A group that is absent from the batch is given the overall mean.
        """
        for members in self.members(batch):
            sums, sizes = values @ members, members.sum(0)
            total = sizes.sum().clamp(min=1e-9)
            overall = sums.sum(-1, keepdim=True) / total
            yield (sums + 1e-6 * overall) / (sizes + 1e-6), overall, sizes / total
