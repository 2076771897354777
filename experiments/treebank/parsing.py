"""Training and evaluation of the parser on a treebank."""

import time
from collections import Counter
from collections.abc import Sequence

import numpy as np
from jaxtyping import Float
from sklearn.decomposition import PCA
from tqdm import tqdm

from experiments.datasets.detokenise import detokenise_sentence
from experiments.treebank.parser_metrics import compute_bracket_f1
from experiments.treebank.parser_training import ParserSettings, train_parser_epochs
from experiments.treebank.pretrained.roberta import InputVectors
from rntn_jax.parser import Parser
from rntn_jax.text import split_sentences
from rntn_jax.trees.forest import Forest

_MAX_VOCABULARY_SIZE = 18_000  # the word vectors account for most of the parser's size
_VECTOR_DIM = 256
SETTINGS = ParserSettings()


def train_parser(
    trees: Forest, is_synthetic: bool, settings: ParserSettings = SETTINGS, seed: int = 0
) -> Parser:
    """Train a parser, with a progress bar.

    Args:
        trees: The gold trees.
        is_synthetic: Whether to use one-hot word vectors, which need no download, instead of
            RoBERTa's input vectors.
        settings: The parser's hyperparameters.
        seed: The random seed.

    Returns:
        The parser after the last epoch.

    Raises:
        InputError: RoBERTa cannot be downloaded.
    """
    word_counts = Counter(word.lower() for word in trees.words)
    # Excluding singletons gives the parser realistic out-of-vocabulary words to train on.
    words = [word for word, count in word_counts.most_common() if count > 1]
    if is_synthetic:
        vectors = np.eye(len(words))
    else:
        words, vectors = _build_roberta_vectors(words)
    parsers = train_parser_epochs(trees, words, vectors, settings, seed)
    *_, parser = tqdm(parsers, "Training the parser", settings.epochs, leave=False, disable=None)
    return parser


def _build_roberta_vectors(
    treebank_words: Sequence[str],
) -> tuple[list[str], Float[np.ndarray, "words dim"]]:
    """Extend `treebank_words` with RoBERTa's most frequent words, and project vectors by PCA."""
    roberta = InputVectors.download()
    words = list(dict.fromkeys([*treebank_words, *roberta.list_single_subword_words()]))
    words = words[:_MAX_VOCABULARY_SIZE]
    # In English the last subword best predicts the part of speech, so it gets half of the weight.
    last_subword_ids = [subword_ids[-1] for subword_ids in roberta.encode_subwords(words)]
    vectors = roberta.compute_mean_subword_vectors(words) + roberta.table[last_subword_ids]
    components = PCA(_VECTOR_DIM, svd_solver="covariance_eigh").fit_transform(vectors)
    return words, components / components.std()


def score_parser(parser: Parser, gold: Forest) -> dict[str, float]:
    """Compute a parser's bracket F1.

    Args:
        parser: The parser to evaluate.
        gold: The reference trees, whose sentences are parsed.

    Returns:
        "bracket_f1" on the original sentences, and "bracket_f1_lower_case" on lower-cased ones.
    """
    sentences = gold.to_sentences()
    lower_case_sentences = [[word.lower() for word in sentence] for sentence in sentences]
    return {
        "bracket_f1": compute_bracket_f1(gold, parser.parse(sentences)),
        "bracket_f1_lower_case": compute_bracket_f1(gold, parser.parse(lower_case_sentences)),
    }


def measure_parser_throughput(parser: Parser, gold: Forest) -> float:
    """Time tokenisation and `parser` on the raw text of `gold`, in sentences per CPU second."""
    texts = [detokenise_sentence(words) for words in gold.to_sentences()]
    start_time = time.process_time()
    parser.parse([sentence.words for text in texts for sentence in split_sentences(text)])
    return len(texts) / (time.process_time() - start_time)
