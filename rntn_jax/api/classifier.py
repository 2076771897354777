"""The scikit-learn estimator."""

from collections.abc import Iterable
from dataclasses import KW_ONLY, dataclass, replace
from os import PathLike
from typing import Any, Self

import numpy as np
from jaxtyping import Float
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils import Tags, check_random_state
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted, column_or_1d

from rntn_jax.api.analyser import load
from rntn_jax.api.fitting import fit
from rntn_jax.errors import InputError
from rntn_jax.labels.label_set import LabelSet


@dataclass(repr=False, eq=False)  # keeps the `repr` and identity comparison of `BaseEstimator`
class TreeClassifier(ClassifierMixin, BaseEstimator):
    """A classifier of raw texts, equivalent to `rntn train` followed by `rntn predict`.

    The language filter is disabled, because a scikit-learn classifier must classify every row.

    Args:
        model: The path of the model file to fine-tune. Defaults to the bundled model.
        from_scratch: Use only the parser of `model`, and train a new network.
        epochs: The number of passes over the training texts, or None for the recipe's value.
        learning_rate: The optimiser's learning rate, or None for the recipe's value.
        dropout: The dropout rate of word vectors, or None for the recipe's value.
        batch_size: The number of texts per minibatch, or None to derive it from the data.
        validation_share: The fraction of each class that is held out to select the best epoch.
        settings: Other fields of `rntn_jax.Config`. They override the arguments above.
        random_state: A seed, or a `RandomState` to draw one from. None uses NumPy's global state.

    Attributes:
        classes_: The sorted labels, in the order of the columns of `predict_proba`.
        analyser_: The trained `Analyser`, which can also classify phrases and save the model.
    """

    model: str | PathLike | None = None
    _: KW_ONLY
    from_scratch: bool = False
    epochs: int | None = None
    learning_rate: float | None = None
    dropout: float | None = None
    batch_size: int | None = None
    validation_share: float = 0.15
    settings: dict[str, Any] | None = None
    random_state: int | np.random.RandomState | None = 0

    def fit(self, X: Iterable[str], y: ArrayLike) -> Self:
        """Train on labelled texts, with `rntn_jax.fit`.

        Args:
            X: The texts.
            y: One label per text.

        Returns:
            This classifier.

        Raises:
            ValueError: `y` is not a vector of class labels.
            InputError: Two labels differ only in case or spacing, or `rntn_jax.fit` rejects the
                data or a setting.
        """
        labels = column_or_1d(y, warn=True)
        n_classes = len(LabelSet.from_labels(labels))
        check_classification_targets(labels)
        if len(np.unique(labels)) != n_classes:
            raise InputError(f"Some labels differ only in case or spacing: {np.unique(labels)}.")
        options = self.get_params(deep=False)
        base, settings = load(options.pop("model")), options.pop("settings") or {}
        options["seed"] = seed = options.pop("random_state")
        if seed is None or isinstance(seed, np.random.RandomState):
            options["seed"] = int(check_random_state(seed).randint(2**31 - 1))
        options = {name: value for name, value in options.items() if value is not None}
        self.analyser_ = fit(X, labels, base, **options | settings).analyser
        self.classes_ = np.unique(labels)
        return self

    def predict_proba(self, X: Iterable[str]) -> Float[np.ndarray, "texts classes"]:
        """Predict the class probabilities of texts.

        Args:
            X: The texts.

        Returns:
            One row per text, with columns in the order of `classes_`.

        Raises:
            NotFittedError: `fit` has not been called.
            InputError: `X` is not an iterable of texts.
        """
        check_is_fitted(self)
        column_indices = self.analyser_.model.labels.find_indices(self.classes_)
        # A filtered text would get uniform probabilities, whose argmax is always the first class.
        probabilities = replace(self.analyser_, any_language=True).predict_proba(X)
        # The model lacks any class whose texts had no words. Its index, -1, selects the padding.
        return np.pad(probabilities, ((0, 0), (0, 1)))[:, column_indices]

    def predict(self, X: Iterable[str]) -> np.ndarray:
        """Predict the most probable class of texts.

        Args:
            X: The texts.

        Returns:
            One element of `classes_` per text.

        Raises:
            NotFittedError: `fit` has not been called.
            InputError: `X` is not an iterable of texts.
        """
        class_indices = self.predict_proba(X).argmax(axis=1)
        return self.classes_[class_indices]

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.string, tags.input_tags.two_d_array = True, False
        return tags
