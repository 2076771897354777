"""Comparisons of the bundled model with a bag-of-words baseline, on negation and fine-tuning."""

import time
from collections.abc import Iterator
from typing import Any

import numpy as np
from jaxtyping import Float, Int
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import Pipeline, make_pipeline

from experiments.model_card.evaluation_data import EvaluationData, extract_phrases
from experiments.treebank.negation import find_constructions
from rntn_jax import Analyser, TreeClassifier, evaluate
from rntn_jax.labels.label_set import FIVE_CLASSES
from rntn_jax.labels.metrics import evaluate_probabilities

_N_REPORTED_FAILURES = 5
Measurements = Iterator[tuple[str, Any]]  # (key, value) pairs for one part of results.json


def evaluate_negation(analyser: Analyser, data: EvaluationData) -> Measurements:
    """Compare `analyser` with the baseline on negated and contrastive phrases.

    Args:
        analyser: The model to evaluate. Like the baseline, it gets each phrase as raw text,
            without its context.
        data: The trees to evaluate on, and the training trees whose phrases the baseline is fit to.

    Yields:
        Each construction's name, with its phrase count, both systems' accuracies, and the
        largest errors of `analyser`.
    """
    training_phrases = extract_phrases(
        data.training_trees, np.arange(len(data.training_trees.sizes))
    )
    label_by_phrase = dict(zip(*training_phrases, strict=True))
    baseline = _build_baseline(alpha=1 / 3, max_iter=300).fit(
        list(label_by_phrase), list(label_by_phrase.values())
    )
    class_names = analyser.classes
    for construction, nodes in find_constructions(data.evaluation_trees).items():
        texts, labels = extract_phrases(data.evaluation_trees, nodes)
        probabilities = analyser.predict_proba(texts)
        absolute_errors = np.abs(probabilities @ np.arange(5) - labels)
        yield (
            construction,
            {
                "phrases": len(texts),
                "tree network": _compute_accuracies(probabilities, labels),
                "bag of words": _compute_accuracies(baseline.predict_proba(texts), labels),
                "worst failures": [
                    f"{texts[index]} [{class_names[labels[index]]}, "
                    f"not {class_names[probabilities[index].argmax()]}]"
                    for index in np.argsort(-absolute_errors)[:_N_REPORTED_FAILURES]
                ],
            },
        )


def evaluate_fine_tuning(analyser: Analyser, data: EvaluationData) -> Measurements:
    """Compare the fine-tuned bundled model with a tuned baseline, on sentences and on reviews.

    Args:
        analyser: The model whose accuracy without fine-tuning is reported.
        data: The training and evaluation texts. The sentences for fine-tuning come from the dev
            split, as the bundled model was trained on the training split.

    Yields:
        Each task's name, with the three accuracies and the fine-tuning time in seconds.
    """
    training_sentences, evaluation_sentences = (
        extract_phrases(trees, trees.roots)
        for trees in (data.fine_tuning_trees, data.evaluation_trees)
    )
    tasks = {
        "1,000 sentences": (training_sentences.sample(1000), evaluation_sentences),
        "2,000 reviews": (data.training_reviews.sample(2000), data.evaluation_reviews),
    }
    for task_name, (training_set, test_set) in tasks.items():
        initial_accuracy = evaluate(analyser, test_set.texts, test_set.labels.tolist()).accuracy
        start_time = time.perf_counter()
        tree_classifier = TreeClassifier().fit(*training_set)
        elapsed_seconds = time.perf_counter() - start_time
        parameter_grid = {
            "logisticregression__alpha": [1, 0.1, 0.01],
            "tfidfvectorizer__ngram_range": [(1, 1), (1, 2)],
        }
        baseline = GridSearchCV(_build_baseline(), parameter_grid, cv=3).fit(*training_set)
        yield (
            task_name,
            {
                "bundled, untrained": initial_accuracy,
                "tree network": tree_classifier.score(*test_set),
                "tf-idf": baseline.score(*test_set),
                "seconds": elapsed_seconds,
            },
        )


def _build_baseline(**classifier_options: float) -> Pipeline:
    vectoriser = TfidfVectorizer(token_pattern=r"[\w']+", sublinear_tf=True)
    return make_pipeline(vectoriser, LogisticRegression(**classifier_options))


def _compute_accuracies(
    probabilities: Float[np.ndarray, "texts classes"], labels: Int[np.ndarray, " texts"]
) -> dict[str, float]:
    evaluation = evaluate_probabilities(probabilities, FIVE_CLASSES, labels, FIVE_CLASSES)
    assert evaluation.two_sided is not None
    return {"five classes": evaluation.accuracy, "two classes": evaluation.two_sided.accuracy}
