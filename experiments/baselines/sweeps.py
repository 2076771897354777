"""Hyperparameter sweeps for the figures of Pouransari and Ghili. They use no test reviews."""

from collections.abc import Sequence

from experiments.baselines import tuning
from experiments.baselines.comparison import CorrectnessMask, ReviewScores
from experiments.baselines.features import make_features
from experiments.baselines.linear import LinearClassifier
from experiments.baselines.skip_gram import MeanVector, SkipGram
from experiments.baselines.threads import map_in_threads
from experiments.baselines.tokenised import load_tokenised_reviews
from experiments.datasets.imdb import Reviews


def sweep_penalty(
    train: Reviews, models: Sequence[LinearClassifier], seed: int = 0
) -> list[tuple[CorrectnessMask, ...]]:
    """Fit and evaluate linear models on the "bow" features, the counts of 5,000 words.

    Args:
        train: Labelled reviews, of which one fold is held out for validation.
        models: The classifiers, which are fitted in place.
        seed: The random seed of the folds.

    Returns:
        For each model, which reviews it classifies correctly in training and in validation.
    """
    assert train.labels is not None
    split = tuning.make_folds(train.labels, train.films, seed)[0]
    pipeline = make_features("bow")
    counts = pipeline[0].fit_transform(load_tokenised_reviews(train.texts))
    selector = pipeline[1:].fit(counts[split.train_indices], train.labels[split.train_indices])
    selected_counts = selector.transform(counts)
    train_set, validation_set = (
        (selected_counts[indices], train.labels[indices]) for indices in split
    )

    def evaluate_model(model: LinearClassifier) -> tuple[CorrectnessMask, ...]:
        model.fit(*train_set)
        return tuple(
            model.predict(features) == labels for features, labels in (train_set, validation_set)
        )

    return map_in_threads(evaluate_model, models, "Sweeping")


def evaluate_skip_gram(
    train: Reviews, settings: SkipGram, corpus: list[str], classifier: str = "random_forest"
) -> CorrectnessMask:
    """Tune and evaluate a classifier on mean word vectors.

    Args:
        train: Labelled reviews, of which one fold is held out for validation.
        settings: The skip-gram hyperparameters. Their seed also seeds the folds and the classifier.
        corpus: The raw reviews that skip-gram trains on. It does not see `train`.
        classifier: An item of `tuning.CLASSIFIERS`.

    Returns:
        Whether each validation review is classified correctly.
    """
    assert train.labels is not None
    split = tuning.make_folds(train.labels, train.films, settings.seed)[0]
    extractor = MeanVector(settings).fit(load_tokenised_reviews(corpus))
    mean_vectors = extractor.transform(load_tokenised_reviews(train.texts))
    postprocessor = make_features("word2vec_mean")[1:].fit(mean_vectors[split.train_indices])
    features = postprocessor.transform(mean_vectors)
    _, scores = tuning.tune_classifier(
        classifier, features, train.labels, split, seed=settings.seed
    )
    return ReviewScores(scores, train.labels[split.held_out_indices]).is_correct
