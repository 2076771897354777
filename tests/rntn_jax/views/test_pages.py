import re
import subprocess
import sys
from xml.etree import ElementTree

import pytest

from rntn_jax.errors import InputError
from rntn_jax.views import render_html, render_svg

MARKUP_TREE = (
    '(0 (1 </title></svg><script>window.ran=1</script>) (0 "><img/src=x>&amp;\x01{{1+1}}))'
)
MARKUP_CLASSES = ("<b>'a'</b>", '"b"&\x00')


def find_phrase_elements(svg):
    elements = ElementTree.fromstring(svg).iter()
    return [element for element in elements if "phrase" in element.get("class", "")]


def test_svg_shows_phrase_probabilities_and_marks_flips(not_bad_prediction):
    elements = find_phrase_elements(render_svg([not_bad_prediction]))
    element_by_text = {element[0].text.split("\n")[0]: element for element in elements}
    phrases = not_bad_prediction.sentences[0].phrases
    assert element_by_text.keys() == {phrase.text for phrase in phrases}
    assert "\nnegative 90%\n" in element_by_text["bad acting"][0].text
    flips = [text for text, element in element_by_text.items() if "flip" in element.get("class")]
    assert flips == ["not bad acting"]


def test_svg_escapes_words_and_class_names(build_prediction):
    root = ElementTree.fromstring(render_svg([build_prediction(MARKUP_TREE, MARKUP_CLASSES)]))
    tags = {element.tag.split("}")[1] for element in root.iter()}
    assert tags == {"svg", "g", "rect", "path", "circle", "text", "title"}
    assert "<script>window.ran=1</script>" in "".join(root.itertext())


@pytest.mark.parametrize("n_classes", [1, 2, 30])
def test_renders_any_number_of_classes_and_sentences(build_prediction, n_classes):
    classes = tuple(f"topic {n}" for n in range(n_classes))
    predictions = [
        build_prediction("(0 (0 a) (0 b))\n(0 c)", classes),
        build_prediction("", classes),
    ]
    assert len(find_phrase_elements(render_svg(predictions))) == 4
    page = render_html(predictions)
    assert page.count("<details") == 2 and "no prediction" in page
    assert not re.search(r"https?:|src=|url\(", page)


def test_svg_size_is_linear_in_node_count_for_deep_tree(deep_tree_prediction):
    svg = render_svg([deep_tree_prediction])
    assert len(find_phrase_elements(svg)) == 2401
    assert len(svg) < 2401 * 1500


def test_predictions_and_sentences_render_as_svg_in_notebooks(build_prediction):
    prediction = build_prediction("(3 (2 a) (3 treat))\n(1 Dull)")
    assert len(find_phrase_elements(prediction._repr_html_())) == 4
    assert len(find_phrase_elements(prediction.sentences[1]._repr_html_())) == 1


def test_views_do_not_import_jax():
    program = "import sys, rntn_jax.views; sys.exit('jax' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", program]).returncode == 0


def test_svg_shows_ids_and_ends_multi_line_sentence_with_root(build_prediction):
    prediction = build_prediction("(0 (4 wonderfully) " * 30 + "(2 .)" + ")" * 30)
    svg = render_svg([prediction], ids=["review-7"])
    assert "review-7" in svg
    assert "Whole sentence: very negative 90%" in "".join(find_phrase_elements(svg)[-1].itertext())


@pytest.mark.parametrize("render_fn", [render_html, render_svg])
def test_ids_must_match_predictions_in_length(render_fn, not_bad_prediction):
    with pytest.raises(InputError, match="`ids` has length 1, but `predictions` has 2"):
        render_fn([not_bad_prediction] * 2, ids=["r1"])
