import numpy as np
import pytest
from absl import flags
from absl.testing import flagsaver

from experiments import word_vectors

pytestmark = pytest.mark.gensim


def test_queries_match_a_worked_example():
    from gensim.models import KeyedVectors

    vectors = KeyedVectors(3)
    vector_by_word = {"man": [1, 0, 0], "woman": [0, 1, 0], "king": [1, 0, 1], "queen": [0, 1, 1]}
    vectors.add_vectors(
        [*vector_by_word, "crown"], np.array([*vector_by_word.values(), [0, 0, 1]], float)
    )
    neighbours = word_vectors.format_neighbours(vectors, "King woman", negative_text="man")
    assert neighbours.startswith("queen 0.96")
    assert word_vectors.format_neighbours(vectors, "duke") == "there is no vector for 'duke'."
    message = word_vectors.format_similarity(vectors, "man crown", "queen")
    assert message.startswith("To 'man crown' it has cosine 0.50 and rank 2")


def test_the_saved_vectors_load_in_gensim(tmp_path, capsys):
    from gensim.models import KeyedVectors

    flags.FLAGS.mark_as_parsed()
    with flagsaver.flagsaver(out=str(tmp_path), data="sample", vector_size=8):
        word_vectors.main()
    assert KeyedVectors.load_word2vec_format(tmp_path / "vectors.txt")["physics"].shape == (8,)
    assert "synthetic" in capsys.readouterr().out
