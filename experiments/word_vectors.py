"""Train skip-gram vectors on the IMDB training and unlabelled reviews, save them, and query them.

python -m experiments.word_vectors --similar=physics --analogy=man,king,woman
"""

from typing import TYPE_CHECKING

import numpy as np
from absl import flags

from experiments.baselines.cleaning import clean_review, is_word, split_tokens
from experiments.baselines.skip_gram import SkipGram, train_skip_gram
from experiments.baselines.tokenised import load_tokenised_reviews
from experiments.common import script
from experiments.datasets.imdb import load_reviews
from rntn_jax.errors import InputError
from rntn_jax.files.atomic import write_atomically

if TYPE_CHECKING:
    from gensim.models import KeyedVectors

_SIMILAR = flags.DEFINE_list("similar", "physics", "Words whose nearest neighbours to list.")
_ANALOGY = flags.DEFINE_list(
    "analogy", "man,king,woman", "a,b,c: list the nearest neighbours of b - a + c."
)
_PHRASE = flags.DEFINE_list(
    "phrase", "not good,bad", "phrase,word: report the cosine similarity of the two."
)
_VECTOR_SIZE = flags.DEFINE_integer("vector_size", SkipGram.vector_size, "The vector dimension.", 1)
_WINDOW = flags.DEFINE_integer(
    "window", SkipGram.window, "The maximum distance between a word and a context word.", 1
)

_VECTORS_FILE = "vectors.txt"
_N_NEIGHBOURS = 8


def main() -> None:
    """Train the vectors, write `_VECTORS_FILE`, and print the result of each query flag."""
    for flag, n_values in (_ANALOGY, 3), (_PHRASE, 2):
        if len(flag.value) != n_values:
            raise InputError(
                f"--{flag.name} takes {n_values} comma-separated values, not {len(flag.value)}."
            )
    vectors_path = script.resolve_output_directory("word_vectors", [_VECTORS_FILE]) / _VECTORS_FILE
    dataset = load_reviews(script.DATA.value, script.ENCODING.value)
    corpus = load_tokenised_reviews(dataset.train.texts)
    corpus += load_tokenised_reviews(dataset.unlabelled.texts)
    settings = SkipGram(_VECTOR_SIZE.value, _WINDOW.value, seed=script.SEED.value)
    vectors = train_skip_gram(corpus, settings)
    with write_atomically(vectors_path) as temporary_path:
        vectors.save_word2vec_format(str(temporary_path))

    description = "synthetic reviews, not real data" if dataset.is_synthetic else "reviews"
    print(f"Wrote {vectors_path}: {len(vectors):,} words, from {len(corpus):,} {description}.")
    for word in _SIMILAR.value:
        print(f"{word}: {format_neighbours(vectors, word)}")
    source, target, query = _ANALOGY.value
    neighbours = format_neighbours(vectors, f"{target} {query}", negative_text=source)
    print(f"{target} - {source} + {query}: {neighbours}")
    phrase, word = _PHRASE.value
    print(f"{phrase}: {format_neighbours(vectors, phrase)}")
    print(f"Is {phrase!r} near {word!r}? {format_similarity(vectors, phrase, word)}")


def format_neighbours(vectors: "KeyedVectors", positive_text: str, negative_text: str = "") -> str:
    """List the nearest neighbours, by cosine similarity, of a sum of unit word vectors.

    Args:
        vectors: The word vectors.
        positive_text: The words whose vectors to add.
        negative_text: The words whose vectors to subtract.

    Returns:
        The neighbours, excluding the query words, with their similarities; or a message that names
        a query word without a vector.
    """
    if message := _describe_unknown_word(vectors, positive_text, negative_text):
        return message
    neighbours = vectors.most_similar(
        _extract_words(positive_text), _extract_words(negative_text), topn=_N_NEIGHBOURS
    )
    return ", ".join(f"{word} {cosine:.2f}" for word, cosine in neighbours)


def format_similarity(vectors: "KeyedVectors", phrase: str, word: str) -> str:
    """Describe the similarity of a word to a phrase's mean vector, and to each word in the phrase.

    Args:
        vectors: The word vectors.
        phrase: The words whose vectors to average.
        word: The word to compare.

    Returns:
        For each comparison, the cosine similarity and the rank of `word` among the neighbours; or
        a message that names a query word without a vector.
    """
    if message := _describe_unknown_word(vectors, phrase) or _describe_unknown_word(vectors, word):
        return message
    word_vector = vectors.get_mean_vector(_extract_words(word), post_normalize=True)
    clauses = []
    for query in dict.fromkeys([phrase, *_extract_words(phrase)]):
        query_vector = vectors.get_mean_vector(_extract_words(query), post_normalize=True)
        excluded_rows = list(map(vectors.get_index, _extract_words(f"{query} {word}")))
        candidate_vectors = np.delete(vectors.get_normed_vectors(), excluded_rows, axis=0)
        cosine = word_vector @ query_vector
        rank = 1 + (candidate_vectors @ query_vector > cosine).sum()
        clauses.append(f"to {query!r} it has cosine {cosine:.2f} and rank {rank}")
    return "; ".join(clauses).capitalize() + "."


def _extract_words(text: str) -> list[str]:
    return list(filter(is_word, split_tokens(clean_review(text))))


def _describe_unknown_word(
    vectors: "KeyedVectors", required_text: str, optional_text: str = ""
) -> str | None:
    """Name the first word without a vector, if any. A wordless `required_text` counts as one."""
    words = (_extract_words(required_text) or [required_text]) + _extract_words(optional_text)
    unknown_words = [word for word in words if word not in vectors]
    return f"there is no vector for {unknown_words[0]!r}." if unknown_words else None


if __name__ == "__main__":
    script.run_script(main)
