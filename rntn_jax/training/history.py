"""The loss, accuracy and timing of a training run."""

from typing import NamedTuple

import numpy as np
from jaxtyping import Float, Int


class History(NamedTuple):
    """The metrics of each epoch. Entries for epochs and chunks that have not run are NaN.

    An epoch is trained in one or more chunks of minibatches, to bound memory use.

    Attributes:
        chunk_seconds: The training time, with the axes [epoch, chunk].
        chunk_loss: Each chunk's contribution to its epoch's mean loss: [epoch, chunk, member].
        accuracy: The accuracy, with the axes [epoch, corpus, member, 2]. The corpora are dev, then
            each of `also_score`. The last axis is texts, then labelled nodes.
    """

    chunk_seconds: Float[np.ndarray, "epochs chunks"]
    chunk_loss: Float[np.ndarray, "epochs chunks members"]
    accuracy: Float[np.ndarray, "epochs corpora members 2"]

    @classmethod
    def from_sizes(cls, n_epochs: int, n_chunks: int, n_corpora: int, n_members: int) -> "History":
        """Return an all-NaN history for `n_epochs` of `n_chunks`, `n_corpora` and `n_members`."""
        shapes = (n_chunks,), (n_chunks, n_members), (n_corpora, n_members, 2)
        return cls(*(np.full((n_epochs, *shape), np.nan) for shape in shapes))

    @property
    def seconds(self) -> Float[np.ndarray, "epochs"]:
        """The training time of each epoch, including shuffling and scheduling."""
        return self.chunk_seconds.sum(axis=1)

    @property
    def loss(self) -> Float[np.ndarray, "epochs members"]:
        """Each member's mean loss over the minibatches of each epoch."""
        return self.chunk_loss.sum(axis=1)

    @property
    def n_chunks(self) -> int:
        """The number of completed chunks, over all epochs."""
        return int(np.isfinite(self.chunk_seconds).sum())

    @property
    def n_epochs(self) -> int:
        """The number of completed epochs."""
        return int(np.isfinite(self.seconds).sum())

    @property
    def best_epochs(self) -> Int[np.ndarray, "members"]:
        """Each member's first epoch with the highest sum of the two dev accuracies, 1-based."""
        return 1 + np.nansum(self.accuracy[: self.n_epochs, 0], axis=-1).argmax(axis=0)
