"""A progress bar for the `on_epoch` callback of `train`."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager

import jax
from tqdm import tqdm

from rntn_jax.training.history import History


@contextmanager
def show_epoch_progress(
    n_epochs: int, title: str = "Training"
) -> Iterator[Callable[[History], None]]:
    """Show the members' mean loss and dev accuracy on standard error, if that is a terminal.

    Args:
        n_epochs: The total number of epochs.
        title: The label of the bar.

    Yields:
        The callback to pass to `train` as `on_epoch`.
    """
    disable = jax.process_index() > 0 or None  # None disables the bar if stderr is not a TTY
    with tqdm(desc=title, total=n_epochs, unit="epoch", disable=disable) as progress_bar:

        def update_progress(history: History) -> None:
            epoch = history.n_epochs - 1
            text_accuracy, node_accuracy = history.accuracy[epoch, 0].mean(axis=0)
            postfix = f"loss {history.loss[epoch].mean():.3f}, dev {text_accuracy:.1%}"
            postfix += f", all nodes {node_accuracy:.1%}" if node_accuracy >= 0 else ""
            progress_bar.set_postfix_str(postfix, refresh=False)
            progress_bar.update(history.n_epochs - progress_bar.n)

        yield update_progress
