"""Training settings, and the named recipes."""

from dataclasses import dataclass
from typing import Literal

from rntn_jax.model.architecture import Architecture
from rntn_jax.settings import Settings, define_setting


@dataclass(frozen=True)
class TrainingSettings(Settings):
    """The training hyperparameters. The defaults are those of Pouransari and Ghili.

    Attributes:
        epochs: The number of passes over the data. Each member keeps its best epoch on dev.
        batch_size: The number of texts in a minibatch.
        learning_rate: The optimiser's learning rate.
        word_learning_rate: The learning rate for word vectors, or None to use `learning_rate`.
        l2: The L2 weight decay coefficient.
        dropout: The dropout rate for word vectors.
        word_dropout: The constant a: a word that occurs n times is replaced by the unknown word
            with probability a / (a + n).
        averaging: The per-epoch decay of the moving average of the weights. 0 disables averaging.
        seed: The random seed for shuffling and dropout, and in a `Config` for the initial weights.
        optimizer: "adagrad" or "adam".

    Raises:
        InputError: If a value has the wrong type or is out of range.
    """

    epochs: int = define_setting(40, "Epochs. Each member keeps its best one on dev.", minimum=1)
    batch_size: int = define_setting(30, "Texts in a minibatch.", minimum=1)
    learning_rate: float = define_setting(0.01, "The optimiser's learning rate.")
    word_learning_rate: float | None = define_setting(
        None, "The learning rate for word vectors, if it differs."
    )
    l2: float = define_setting(1e-6, "The L2 weight decay coefficient.")
    dropout: float = define_setting(0.0, "Dropout on word vectors.", exclusive_maximum=1)
    word_dropout: float = define_setting(
        0.25, "a, where a word seen n times is replaced by unknown with probability a / (a + n)."
    )
    averaging: float = define_setting(
        0.0, "The per-epoch decay of the moving average of the weights.", exclusive_maximum=1
    )
    seed: int = define_setting(0, "The random seed.", exclusive_maximum=2**31)
    optimizer: Literal["adagrad", "adam"] = define_setting("adagrad", "adagrad or adam.")

    @property
    def effective_word_learning_rate(self) -> float:
        """`word_learning_rate`, or `learning_rate` if that is None."""
        return self.learning_rate if self.word_learning_rate is None else self.word_learning_rate


@dataclass(frozen=True)
class Config(TrainingSettings, Architecture):
    """A recipe. The command-line flags are generated from its fields.

    `Architecture` documents `composition`, `rank`, `dim`, `ensemble`, `lowercase` and `min_count`.
    `TrainingSettings` documents `epochs`, `batch_size`, `learning_rate`, `word_learning_rate`,
    `l2`, `dropout`, `word_dropout`, `averaging`, `seed` and `optimizer`.
    """


RECIPES = {
    "paper": Config(),
    "tuned": Config(
        dim=32,
        epochs=14,
        learning_rate=0.015,
        word_learning_rate=0.06,
        l2=3e-4,
        dropout=0.2,
        word_dropout=1.0,
        averaging=0.6,
        lowercase=True,
    ),
    # This recipe is tuned for pretrained word vectors.
    "best": Config(
        composition="tensor_lstm",
        rank=16,
        dim=64,
        epochs=16,
        learning_rate=0.055,
        word_learning_rate=0.03,
        l2=1e-3,
        dropout=0.45,
        averaging=0.7,
        lowercase=True,
    ),
}
# A fine-tuned model keeps its composition and sizes, and takes its other settings from here.
# AdaGrad's first steps change every weight by the full learning rate, so the rate of the weights
# that all words share is low.
FINE_TUNING = Config(
    epochs=6,
    learning_rate=0.004,
    word_learning_rate=0.06,
    dropout=0.15,  # as the bundled model was trained; adapting to a higher rate would cost data
    averaging=0.6,
    lowercase=True,
    min_count=2,
)
