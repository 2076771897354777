"""The last training stage: fine-tuning a sentence-level model on document-level labels."""

from dataclasses import replace

import numpy as np
import optax

from experiments.bundle import student
from experiments.bundle.labelled_trees import LabelledTrees
from experiments.bundle.sentence_sampling import sample_sentences
from experiments.bundle.source_datasets import POLARITY_CLASS_MASK, SourceDatasets
from experiments.datasets.general_domain import LabelledTexts
from rntn_jax import Corpus, Model, Targets
from rntn_jax.parser import Parser
from rntn_jax.text import split_sentences
from rntn_jax.tuning.transfer import adapt_to_vocabulary

_CONFIG = student.CONFIG.replace(
    epochs=1, learning_rate=0.003, word_learning_rate=0.02, averaging=0.0
)
_N_REPLAY_SENTENCES, _REVIEW_WEIGHT, _ROOT_WEIGHT = 100_000, 16, 4
_INTERPOLATION_WEIGHT = 0.8  # a larger weight gains little on reviews, and loses more on sentences


def fine_tune_on_documents(
    model: Model, parser: Parser, datasets: SourceDatasets, seed: int
) -> Model:
    """Fine-tune `model` on labelled reviews, replaying sentences to limit catastrophic forgetting.

    The replayed sentences are the gold trees, the factual sentences, and a sample that `model`
    itself pseudo-labels.

    Args:
        model: A result of `student.compress_word_vectors`. Its masked words stay masked.
        parser: The parser for the reviews and the replayed sentences.
        datasets: The source of the training and dev texts.
        seed: The random seed for training.

    Returns:
        A compressed model, whose parameters interpolate between the initial and the trained ones.
    """
    replay_forest = parser.parse(sample_sentences(datasets, _N_REPLAY_SENTENCES))
    replay_trees = LabelledTrees(replay_forest, model.probabilities(replay_forest))
    forest, probabilities = LabelledTrees.concatenate(
        [replay_trees, LabelledTrees.from_gold_trees(datasets.gold_trees)]
    )
    weights = np.ones(len(probabilities), np.float32)
    weights[forest.roots] = _ROOT_WEIGHT
    factual_corpus = _parse_labelled_texts(datasets.factual_sentences, parser, _ROOT_WEIGHT)
    review_corpus = _parse_labelled_texts(datasets.labelled_reviews, parser, _REVIEW_WEIGHT)
    corpus = Corpus.concatenate(
        [Corpus.of(forest, Targets(probabilities, weights)), factual_corpus, review_corpus]
    )

    assert model.vectors is not None
    table_words = model.vectors.vocabulary.words
    has_vector = model.vectors.table.codes[1:].any(axis=1)
    masked_words = {
        word for word, is_nonzero in zip(table_words, has_vector, strict=True) if not is_nonzero
    }
    trainable_words = set(table_words) - masked_words - {word.lower() for word in masked_words}
    words = (word for word in corpus.forest.words if word.lower() in trainable_words)
    vocabulary = model.vocabulary.extend(words, lowercase=True, min_count=_CONFIG.min_count)
    initial_model = adapt_to_vocabulary(model, vocabulary)
    dev_corpus = build_dev_corpus(datasets, parser)
    trained_model = student.train_model(
        initial_model, corpus, dev_corpus, _CONFIG.replace(seed=seed)
    )
    interpolated_params = optax.incremental_update(
        trained_model.params, initial_model.params, _INTERPOLATION_WEIGHT
    )
    return student.compress_word_vectors(
        replace(trained_model, params=interpolated_params),
        masked_words,
        n_words=int(has_vector.sum()),
    )


def build_dev_corpus(datasets: SourceDatasets, parser: Parser) -> Corpus:
    """Concatenate the dev trees of `datasets` with its dev sentences, parsed by `parser`."""
    return Corpus.concatenate(
        [datasets.dev_trees, _parse_labelled_texts(datasets.dev_sentences, parser)]
    )


def _parse_labelled_texts(dataset: LabelledTexts, parser: Parser, weight: float = 1) -> Corpus:
    """Parse `dataset`. Each text's target is the set of classes of its polarity, with `weight`."""
    sentences_by_text = [split_sentences(text) for text in dataset.texts]
    forest = parser.parse(
        [sentence.words for sentences in sentences_by_text for sentence in sentences]
    )
    targets = Targets(
        POLARITY_CLASS_MASK[dataset.labels], np.full(len(sentences_by_text), weight, np.float32)
    )
    return Corpus(forest, np.array([len(sentences) for sentences in sentences_by_text]), targets)
