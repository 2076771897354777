import pytest

from rntn_jax.labels.label_set import LabelSet
from rntn_jax.views.palette import build_class_styles


@pytest.mark.parametrize(
    "ordinal_scale",
    [
        ["very negative", "negative", "neutral", "positive", "very positive"],
        ["Very_Negative", "NEUTRAL", "very-positive"],
        ["neg", "pos"],
        ["0", "1"],
        ["-1", "0", "1"],
        ["1 star", "2 stars", "3 stars", "4 stars", "5 stars"],
        ["★☆☆", "★★☆", "★★★"],
        [str(rating) for rating in range(1, 11)],
    ],
)
def test_ordinal_scale_runs_from_red_to_blue_regardless_of_class_order(ordinal_scale):
    classes = sorted(ordinal_scale, reverse=True)
    styles = build_class_styles(LabelSet.from_names(classes))
    assert [style.name for style in styles] == ordinal_scale
    assert [classes[style.class_index] for style in styles] == ordinal_scale
    (red, _, blue), (last_red, _, last_blue) = (bytes.fromhex(styles[i].fill[1:]) for i in (0, -1))
    assert red > blue and last_red < last_blue
    polarities = [style.polarity_group for style in styles]
    assert polarities == [-polarity for polarity in reversed(polarities)]
    assert len({style.symbol for style in styles}) == len(ordinal_scale)
    assert len({style.fill for style in styles}) == len(ordinal_scale)


@pytest.mark.parametrize(
    "classes",
    [
        ["spam", "ham"],
        ["bug", "billing"],
        ["topic a", "topic b"],
        ["pos", "positive"],
        ["7"],
        [str(n) for n in range(40)],
        ["1", "one", "only"],
    ],
)
def test_unordered_classes_keep_their_order_and_have_unique_symbols(classes):
    styles = build_class_styles(LabelSet.from_names(classes))
    assert [style.name for style in styles] == classes
    assert len({style.symbol for style in styles}) == len(classes)
    assert all(style.polarity_group > 0 for style in styles)
