import gzip

import numpy as np
import pytest

from rntn_jax import Config, InputError, new_model, parse_forest, read_word_vectors, train

WORDS = ["good", "café", "(", "1/2", "fine"]
VECTORS = np.random.default_rng(0).normal(size=(5, 6)).astype(np.float32)
VECTORS[4] = VECTORS[0]
GLOVE_TEXT = "".join(f"{w} {' '.join(map(str, v))}\n" for w, v in zip(WORDS, VECTORS, strict=True))


@pytest.fixture
def save_with_gensim(tmp_path):
    def save_vectors(name, **options):
        from gensim.models import KeyedVectors

        vectors = KeyedVectors(6)
        vectors.add_vectors(WORDS, VECTORS)
        vectors.save_word2vec_format(str(tmp_path / name), binary=".bin" in name, **options)
        return tmp_path / name

    return save_vectors


def assert_contains_expected_vectors(path):
    vocabulary, (codes, scales) = read_word_vectors(path)
    assert vocabulary.words == ("good", "café", "-LRB-", "1\\/2", "fine")
    table = codes * scales[:, None]
    np.testing.assert_allclose(table[1:] / table[1:].std(), VECTORS / VECTORS.std(), atol=0.02)
    assert not table[0].any()


@pytest.mark.parametrize("name", ["v.txt", "v.bin", "v.bin.gz", "v.vec.gz"])
@pytest.mark.gensim
def test_word2vec_files_written_by_gensim(save_with_gensim, name):
    assert_contains_expected_vectors(save_with_gensim(name))


def test_glove_file_with_bom_and_crlf(tmp_path):
    path = tmp_path / "glove.txt"
    path.write_bytes((GLOVE_TEXT.replace("\n", " \r\n") + "\r\n").encode("utf-8-sig"))
    assert_contains_expected_vectors(path)


def test_words_may_contain_spaces(tmp_path):
    (tmp_path / "v.txt").write_text("a 1 2\n\xa0 1 2\n. . . 3 4\n", "utf-8")
    assert read_word_vectors(tmp_path / "v.txt").vocabulary.words == ("a", "\xa0", ". . .")


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("v.txt", b"a 0.1 0.2\nb 0.1\n", "line 2: expected a word and then 2 numbers"),
        ("v.txt", b"a 0.1 0.2\nb 0.1 0.2 0.3\n", "line 2"),
        ("v.txt", b"a 0.1 nan\n", "not finite"),
        ("v.txt", b"3 1\na 0.1\n", "has 1 vectors"),
        ("v.txt", b"", "no word vectors"),
        ("v.w2v", b"1 1\na \x00\x00\x80\x3f", r"named \*\.bin"),
        ("v.bin", b"2 1\na \x00\x00\x80\x3fb \x00", "has 1 vectors"),
        ("v.txt.gz", gzip.compress(b"a 0.1\n", mtime=0)[:-6], "not a valid gzip"),
    ],
)
def test_malformed_file_is_rejected(tmp_path, name, content, message):
    (tmp_path / name).write_bytes(content)
    with pytest.raises(InputError, match=message):
        read_word_vectors(tmp_path / name)


def test_unseen_word_is_classified_like_a_trained_word_with_the_same_vector(tmp_path):
    (tmp_path / "v.txt").write_text(GLOVE_TEXT, "utf-8")
    trees = parse_forest(["(4 good)", "(0 café)"] * 10)
    config = Config(dim=4, epochs=20, batch_size=2, learning_rate=0.1)
    model = new_model(config, trees, vectors=read_word_vectors(tmp_path / "v.txt"))
    model = train(model, config, trees, trees).model
    assert model.probabilities(parse_forest("(2 fine)")).argmax() == 4
