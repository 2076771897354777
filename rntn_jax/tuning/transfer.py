"""The initial model of `fit`: the base model adapted to new words and classes, or a new one."""

import warnings
from dataclasses import replace

import numpy as np
from jaxtyping import Float
from scipy.special import softmax

from rntn_jax.core.readout import MIN_PROBABILITY, Readout
from rntn_jax.labels.label_set import LabelIds, LabelSet, Probabilities
from rntn_jax.labels.metrics import compute_accuracy
from rntn_jax.model.architecture import Architecture
from rntn_jax.model.ensemble import Model
from rntn_jax.training.initialisation import new_model
from rntn_jax.trees.corpus import Corpus
from rntn_jax.trees.targets import Targets
from rntn_jax.trees.vocabulary import Vocabulary
from rntn_jax.tuning import holdout
from rntn_jax.tuning.options import TuningOptions
from rntn_jax.tuning.pii_filter import build_extended_vocabulary
from rntn_jax.tuning.weight_interpolation import compute_max_interpolation_weight

# Correlations between sentiment labels and the base model's predictions.
_TYPICAL_CORRELATION, _SUFFICIENT_CORRELATION = 0.5, 0.3
_MAX_PROBE_WORDS = 100_000
_MAX_PROBE_LOGITS = 4_000_000  # examples × classes


def build_initial_model(
    base_model: Model, split: holdout.HoldoutSplit, options: TuningOptions
) -> tuple[Model, float]:
    """Adapt `base_model` to the classes and words of `split`, or initialise a new model.

    Args:
        base_model: The model to adapt. It is ignored if `options.from_scratch` is true.
        split: The data. Its held-out texts affect neither the vocabulary nor the parameters.
        options: The options from `resolve_tuning_options`.

    Returns:
        The model from which training starts, and the maximum interpolation weight. That is 1 for
        a new model, for a new classifier, or if the user set `learning_rate`.

    Raises:
        InputError: `options.custom_composition` is not a valid composition.
    """
    config, corpus, composition = options.config, split.training, options.custom_composition
    if options.from_scratch:
        vocabulary = build_extended_vocabulary(Vocabulary(), corpus, config)
        model = new_model(
            config, corpus, classes=split.label_set, composition=composition, vocabulary=vocabulary
        )
        return model, 1.0
    vocabulary = build_extended_vocabulary(base_model.vocabulary, corpus, config)
    model, max_weight = adapt_to_classes(base_model, split.label_set, corpus)
    model = adapt_to_vocabulary(model, vocabulary)
    model = replace(model, architecture=Architecture.from_mapping(vars(config)))
    # An explicit learning rate already specifies how far the parameters should move.
    return model, 1.0 if "learning_rate" in options.explicit_settings else max_weight


def adapt_to_vocabulary(model: Model, vocabulary: Vocabulary) -> Model:
    """Replace a model's vocabulary without changing any prediction.

    Args:
        model: A trained model.
        vocabulary: An extension of `model.vocabulary`.

    Returns:
        A model in which each word's vector is a copy of the row that `model` looked up for it.
    """
    rows = np.pad(model.vocabulary.encode(vocabulary.words), (1, 0))
    params = model.params._replace(words=model.params.words[:, rows])
    return replace(model, params=params, vocabulary=vocabulary)


def adapt_to_classes(model: Model, label_set: LabelSet, corpus: Corpus) -> tuple[Model, float]:
    """Convert a model to one that predicts the classes of `label_set`.

    The classifier is reused if the model's classes equal or merge into `label_set`, unless the
    labels show that the names have another meaning: 0 and 1 need not be negative and positive.
    Otherwise, a linear probe on the model's logits initialises a new classifier.

    Args:
        model: A trained model.
        label_set: The new classes.
        corpus: Training texts whose targets index `label_set`.

    Returns:
        The adapted model, and the maximum interpolation weight, which is 1 for a new classifier.
    """
    logits, gold_labels = _sample_logits_and_labels(model, corpus, len(label_set))
    if (readout := _build_merged_readout(model, label_set)) is not None:
        probabilities = readout.merge_outputs(softmax(logits, axis=1))
        has_known_meaning = label_set == model.labels or label_set.has_sentiment_names
        if has_known_meaning or _has_label_correlation(probabilities, gold_labels, label_set):
            balanced_targets = Targets(gold_labels, holdout.compute_class_weights(gold_labels))
            accuracy = compute_accuracy(probabilities, balanced_targets)
            targets = corpus.text_targets or corpus.effective_node_targets
            n_examples = holdout.compute_effective_sample_size(targets.values[targets.has_target])
            max_weight = compute_max_interpolation_weight(n_examples, accuracy, len(label_set))
            return replace(model, labels=label_set, readout=readout), max_weight
    weight, bias = _fit_linear_probe(logits, gold_labels, len(label_set))
    params = model.params._replace(
        class_weight=weight @ model.params.class_weight,
        class_bias=model.params.class_bias @ weight.T + bias,
    )
    readout = Readout(label_set.neutral_index)
    return replace(model, params=params, labels=label_set, readout=readout), 1.0


def _build_merged_readout(model: Model, label_set: LabelSet) -> Readout | None:
    """Return a readout that merges the outputs of `model` into `label_set`, if one exists."""
    if model.labels.compute_merge_matrix(label_set) is None:
        return None
    base_classes = np.array(model.readout.class_of_output or range(len(model.labels)))
    merged_classes = label_set.targets(base_classes, model.labels).values.tolist()
    is_identity = merged_classes == list(range(len(merged_classes)))
    return model.readout._replace(class_of_output=None if is_identity else tuple(merged_classes))


def _has_label_correlation(
    probabilities: Probabilities, labels: LabelIds, label_set: LabelSet
) -> bool:
    """Return whether `labels` correlate with `probabilities` as sentiment labels would.

    The threshold is two standard errors below `_TYPICAL_CORRELATION`, clipped to the range from 0
    to `_SUFFICIENT_CORRELATION`. A small sample therefore needs only a non-negative correlation.
    """
    ranks, weights = np.argsort(label_set.order), holdout.compute_class_weights(labels)
    covariance = np.cov(probabilities @ ranks, ranks[labels], aweights=weights, ddof=0)
    margin = 2 / np.sqrt(holdout.compute_effective_sample_size(labels))
    threshold = np.clip(_TYPICAL_CORRELATION - margin, 0, _SUFFICIENT_CORRELATION)
    return bool(covariance[0, 1] >= threshold * np.sqrt(covariance.diagonal().prod()))


def _sample_logits_and_labels(
    model: Model, corpus: Corpus, n_classes: int
) -> tuple[Float[np.ndarray, "items outputs"], LabelIds]:
    """Return centred logits and labels for a sample of texts, or of their labelled nodes."""
    # Dividing by the class weights makes rare classes as likely to be sampled as frequent ones.
    weights = holdout.compute_class_weights(corpus.effective_text_targets.values)
    sampling_keys = np.random.default_rng(0).random(len(corpus)) / weights
    if corpus.text_targets is None:  # trees without any label are sampled last
        has_target = corpus.effective_node_targets.has_target
        sampling_keys[~np.logical_or.reduceat(has_target, corpus.forest.roots)] = np.inf
    text_indices = np.argsort(sampling_keys)
    n_texts = 1 + np.searchsorted(np.cumsum(corpus.n_words[text_indices]), _MAX_PROBE_WORDS)
    sample, max_examples = corpus[text_indices[:n_texts]], _MAX_PROBE_LOGITS // n_classes
    forest, node_targets = sample.forest, sample.effective_node_targets
    node_indices = forest.roots if sample.text_targets else np.flatnonzero(node_targets.has_target)
    logits = np.log(model.compute_outputs(forest, node_indices).clip(MIN_PROBABILITY)).mean(axis=0)
    labels = node_targets.values[node_indices]
    if sample.text_targets is not None:
        logits_by_text = np.split(logits, sample.first_tree_indices[1:])
        logits = np.array([sentence_logits.mean(axis=0) for sentence_logits in logits_by_text])
        labels = sample.text_targets.values
    return (logits - logits.mean(axis=1, keepdims=True))[:max_examples], labels[:max_examples]


def _fit_linear_probe(
    logits: Float[np.ndarray, "items outputs"], labels: LabelIds, n_classes: int
) -> tuple[Float[np.ndarray, "classes outputs"], Float[np.ndarray, "classes"]]:
    """Return the weight and bias of a logistic regression from `logits` to `labels`.

    With a random classifier, the first gradient steps would degrade the pretrained parameters.
    """
    from sklearn.linear_model import LogisticRegression

    # One additional all-zero example per class guarantees that every class is present.
    logits, labels = np.pad(logits, ((0, n_classes), (0, 0))), np.append(labels, range(n_classes))
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "The number of unique classes")  # from small classes
        probe = LogisticRegression(class_weight="balanced", max_iter=500).fit(logits, labels)
    weight, bias = probe.coef_, probe.intercept_
    if n_classes == 2:  # scikit-learn then returns only the difference between the two classes
        weight, bias = np.vstack([-weight, weight]) / 2, np.append(-bias, bias) / 2
    # Centring the rows, like `logits`, makes the probe invariant to a constant logit offset.
    return (weight - weight.mean(axis=1, keepdims=True)).astype("f4"), bias.astype("f4")
