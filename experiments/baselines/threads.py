"""A parallel map for functions that release the GIL."""

from collections.abc import Callable, Sequence

from joblib import Parallel, delayed
from threadpoolctl import threadpool_limits
from tqdm import tqdm


def map_in_threads[Item, Result](
    fn: Callable[[Item], Result], items: Sequence[Item], progress_label: str
) -> list[Result]:
    """Apply a function to each item, with one thread per usable core.

    Args:
        fn: The function, which must release the GIL to gain from the threads.
        items: The argument of each call.
        progress_label: The label of the progress bar.

    Returns:
        The results, in the order of `items`.
    """
    with threadpool_limits(1):  # BLAS threads would oversubscribe the cores
        results = Parallel(-1, "threading", return_as="generator")(map(delayed(fn), items))
        return list(tqdm(results, progress_label, len(items), leave=False, disable=None, delay=1))
