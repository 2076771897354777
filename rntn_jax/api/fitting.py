"""`fit` and `fit_trees`, which run the stages of `rntn_jax.tuning` on a user's labelled data."""

from collections.abc import Iterable, Sequence
from contextlib import nullcontext
from pathlib import Path
from typing import Any, NamedTuple

from rntn_jax.api.analyser import Analyser, load
from rntn_jax.files.model_file import check_savable
from rntn_jax.labels.metrics import Evaluation
from rntn_jax.training.loop import TrainingResult, train
from rntn_jax.training.progress import show_epoch_progress
from rntn_jax.trees.forest import Forest
from rntn_jax.tuning import training_data, transfer
from rntn_jax.tuning.holdout import HoldoutSplit
from rntn_jax.tuning.options import TuningOptions, resolve_tuning_options
from rntn_jax.tuning.weight_interpolation import interpolate_with_backtracking


class FitResult(NamedTuple):
    """A trained model and its validation scores.

    The scores are text-level if any validation text has a label, and phrase-level otherwise.

    Attributes:
        analyser: The trained model, with the base model's parser.
        training_result: The same model, with its training history and checkpoint path.
        before: The validation scores of the initial model.
        after: The validation scores of the model in `analyser`.
        n_held_out: The number of held-out texts. It is 0 if the classes were too small to hold
            any out, in which case `before` and `after` are scores on the training texts.
        interpolation_weight: The fraction of training's parameter update that the model retains.
    """

    analyser: Analyser
    training_result: TrainingResult
    before: Evaluation
    after: Evaluation
    n_held_out: int
    interpolation_weight: float

    @property
    def validation_accuracy(self) -> float:
        """The accuracy in `after`."""
        return self.after.accuracy


def fit(
    texts: Iterable[str],
    labels: Iterable[object],
    base: Analyser | None = None,
    *,
    from_scratch: bool = False,
    validation_share: float = 0.15,
    progress: bool = False,
    checkpoint_folder: Path | None = None,
    **settings: Any,
) -> FitResult:
    """Fine-tune a model, or train a new one, on labelled texts.

    Args:
        texts: Sentences or documents. A text without words is skipped, with a warning.
        labels: One label per text. Any class names are accepted.
        base: The model to fine-tune. Defaults to the bundled model.
        from_scratch: Use only the parser of `base`, and train a new ensemble of 4 members with
            the "tuned" recipe.
        validation_share: The fraction of each class that is held out, to select each member's
            best epoch and to score the result. Strictly between 0 and 1.
        progress: Show a progress bar on standard error.
        checkpoint_folder: The directory in which to save checkpoints, and from which to resume.
        **settings: Fields of `Config`. `composition`, `rank`, `dim` and `ensemble` require
            `from_scratch`. `composition` may also be a `Composition`, or a function that returns
            one. An explicit `learning_rate` removes the limit on the interpolation weight, and an
            explicit `batch_size` is not reduced to suit the data.

    Returns:
        The trained model as `.analyser`, and its validation scores `.before` and `.after`.

    Raises:
        InputError: An option or label is invalid, or there are fewer than two classes; both are
            checked before parsing. Also if the numbers of texts and labels differ, no text has
            words, or the model would be too large to save.
        DivergedError: The loss or the parameters became NaN or infinite.
    """
    base, labels = base or load(), training_data.validate_labels(labels)
    options = resolve_tuning_options(base.model, from_scratch, validation_share, settings)
    corpus, label_set = training_data.build_text_corpus(base.parse(texts), labels)
    split = HoldoutSplit.from_corpus(corpus, label_set, validation_share, options.config.seed)
    del corpus  # `split` holds a copy
    return _fit_split(base, split, options, progress, checkpoint_folder)


def fit_trees(
    forest: Forest,
    classes: Sequence[str] | None = None,
    base: Analyser | None = None,
    *,
    from_scratch: bool = False,
    validation_share: float = 0.15,
    progress: bool = False,
    checkpoint_folder: Path | None = None,
    **settings: Any,
) -> FitResult:
    """Fine-tune a model, or train a new one, on every labelled node of `forest`.

    Args:
        forest: Trees whose labels are class indices, or -1 for an unlabelled node.
        classes: The names of classes 0, 1, 2, ... If they are a coarser ordinal scale than that of
            the labels, the labels are merged into them. Defaults to the classes of `base`, or to
            the two or three sentiment classes if the labels use only that many.
        base: The model to fine-tune. Defaults to the bundled model.
        from_scratch: Use only the parser of `base`, and train a new ensemble of 4 members with
            the "tuned" recipe.
        validation_share: The fraction of each class's trees that is held out, to select each
            member's best epoch and to score the result. Strictly between 0 and 1.
        progress: Show a progress bar on standard error.
        checkpoint_folder: The directory in which to save checkpoints, and from which to resume.
        **settings: Fields of `Config`, as for `fit`.

    Returns:
        The trained model as `.analyser`, and its validation scores `.before` and `.after`.

    Raises:
        InputError: An option is invalid, no node has a label, a label is out of range, there are
            fewer than two classes, or the model would be too large to save.
        DivergedError: The loss or the parameters became NaN or infinite.
    """
    base = base or load()
    options = resolve_tuning_options(base.model, from_scratch, validation_share, settings)
    corpus, label_set = training_data.build_tree_corpus(forest, classes, base.model.labels)
    split = HoldoutSplit.from_corpus(corpus, label_set, validation_share, options.config.seed)
    del corpus  # `split` holds a copy
    return _fit_split(base, split, options, progress, checkpoint_folder)


def _fit_split(
    base: Analyser,
    split: HoldoutSplit,
    options: TuningOptions,
    progress: bool,
    checkpoint_directory: Path | None,
) -> FitResult:
    """Run the stages that follow the holdout split: initialisation, training and interpolation."""
    model, max_weight = transfer.build_initial_model(base.model, split, options)
    check_savable(model, base.parser)
    corpus, dev = training_data.segment_long_texts(split.training), split.validation
    config = options.build_training_config(corpus)
    with show_epoch_progress(config.epochs) if progress else nullcontext() as on_epoch:
        result = train(
            model, config, corpus, dev, on_epoch=on_epoch, checkpoint_folder=checkpoint_directory
        )
    model, before, after, weight = interpolate_with_backtracking(
        model, result.model, dev, max_weight
    )
    analyser, result = Analyser(model, base.parser), result._replace(model=model)
    return FitResult(analyser, result, before, after, len(split.held_out), weight)
