"""The systems that the bundled model is compared with, as functions from texts to class scores."""

from collections.abc import Callable, Sequence

import numpy as np
from jaxtyping import Float
from sklearn.metrics import f1_score

from experiments.benchmark.text_baselines import DISTILBERT
from experiments.bundle.labelled_trees import sum_by_polarity
from experiments.bundle.source_datasets import SourceDatasets
from experiments.datasets.general_domain import LabelledTexts
from rntn_jax import Corpus
from rntn_jax.core.readout import Readout
from rntn_jax.labels.label_set import FIVE_CLASSES
from rntn_jax.model.prediction import compute_text_probabilities
from rntn_jax.text import MAX_SENTENCE_WORDS, split_sentences

# Returns five-class probabilities, or three polarity scores of which only the order is meaningful.
System = Callable[[Sequence[str]], Float[np.ndarray, "texts classes"]]
_VADER_NEUTRAL_THRESHOLD = 0.05  # the value that its authors recommend


def to_polarity_scores(scores: Float[np.ndarray, "texts classes"]) -> Float[np.ndarray, "texts 3"]:
    """Sum five-class `scores` by polarity. Three-class `scores` are returned unchanged."""
    return sum_by_polarity(scores) if scores.shape[1] == len(FIVE_CLASSES) else scores


def load_vader() -> System:
    """Return VADER as a three-class system."""
    from vaderSentiment.vaderSentiment import SentimentIntensityAnalyzer

    score_text = SentimentIntensityAnalyzer().polarity_scores
    return lambda texts: _add_neutral_class(
        np.array([score_text(text)["compound"] for text in texts]), _VADER_NEUTRAL_THRESHOLD
    )


def load_distilbert(dev_set: LabelledTexts) -> System:
    """Load the binary DistilBERT classifier, and treat its low-margin predictions as neutral.

    Args:
        dev_set: Three-class texts, on which the margin threshold is tuned for macro-F1.

    Returns:
        A three-class system.
    """
    from transformers import pipeline

    classifier = pipeline(
        "text-classification", DISTILBERT, device="cpu", function_to_apply="none", top_k=None
    )

    def compute_margins(texts: Sequence[str]) -> Float[np.ndarray, " texts"]:
        length_order = np.argsort([len(classifier.tokenizer.tokenize(text)) for text in texts])
        outputs = classifier(
            [texts[index] for index in length_order.tolist()], batch_size=16, truncation=True
        )
        text_logits = [{entry["label"]: entry["score"] for entry in output} for output in outputs]
        margins = np.array([logits["POSITIVE"] - logits["NEGATIVE"] for logits in text_logits])
        return margins[length_order.argsort()]

    dev_margins = compute_margins(dev_set.texts)
    best_threshold = max(
        np.linspace(0, 8, 33),
        key=lambda threshold: f1_score(
            dev_set.labels,
            _add_neutral_class(dev_margins, threshold).argmax(axis=1),
            average="macro",
        ),
    )
    return lambda texts: _add_neutral_class(compute_margins(texts), best_threshold)


def load_teacher(datasets: SourceDatasets) -> System:
    """Wrap the teacher as a text classifier.

    A text of at most `MAX_SENTENCE_WORDS` words is one input. A longer text is split into
    sentences, whose probabilities are pooled as the bundled model's are.

    Args:
        datasets: The teacher's training data. It is trained on first use, unless it is cached.

    Returns:
        A five-class system.
    """
    from experiments.bundle.teacher.labelling import Teacher

    label_sentences = Teacher(datasets).label_sentences

    def segment_text(text: str) -> list[list[str]]:
        sentences = [sentence.words for sentence in split_sentences(text)]
        words = [word for sentence in sentences for word in sentence]
        return [words] if 0 < len(words) <= MAX_SENTENCE_WORDS else sentences

    def predict_probabilities(texts: Sequence[str]) -> Float[np.ndarray, "texts classes"]:
        segments_by_text = [segment_text(text) for text in texts]
        trees = label_sentences([words for segments in segments_by_text for words in segments])
        corpus = Corpus(trees.forest, np.array([len(segments) for segments in segments_by_text]))
        return compute_text_probabilities(
            trees.root_probabilities, corpus, Readout(FIVE_CLASSES.neutral_index)
        )

    return predict_probabilities


def _add_neutral_class(
    margins: Float[np.ndarray, " texts"], threshold: float
) -> Float[np.ndarray, "texts 3"]:
    """Return polarity scores whose argmax is neutral where `abs(margins)` is below `threshold`."""
    return np.stack([-margins, np.full(len(margins), threshold), margins], axis=1)
