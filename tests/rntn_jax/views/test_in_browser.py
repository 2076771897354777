import pytest
from playwright.sync_api import expect
from support import find_clipped_elements

import rntn_jax
from rntn_jax.views import render_html

LONG_TREE = "(0 (4 WONDERFULLY) (1 (2 immaterial) " * 25 + "(2 .)" + "))" * 25
MARKUP_TREE = '(0 (1 </script><script>window.ran=1</script>) (0 "><img/src=x>&amp;{{1+1}}))'


@pytest.fixture
def multi_text_html(build_prediction, not_bad_prediction):
    negative_prediction = build_prediction("(1 (2 so) (1 dull))")
    predictions = [
        not_bad_prediction,
        build_prediction(LONG_TREE),
        build_prediction("(4 Superb)"),
        build_prediction(""),
        *[negative_prediction] * 60,
    ]
    return render_html(predictions, ids=["r12", "r1", "r3", "r2", *(f"x{i}" for i in range(60))])


@pytest.fixture(scope="module")
def summary_html():
    texts = ["The screen is superb.", "The screen is awful.", "The battery is terrible."] * 12
    texts[-1] = "The battery is terrible, but the screen is wonderful."
    ids, groups = [f"r{i}" for i in range(36)], ["north", "<b>south</b>"] * 18
    return rntn_jax.load().summarise(texts, ids=ids, by=groups).to_html()


def get_visible_ids(page):
    return page.locator("#rows .id").all_text_contents()


def locate_bar(page, text):
    return page.locator(f".phrase[aria-label^='{text}:']")


def test_search_ranks_exact_id_match_before_substring_matches(open_page, multi_text_html):
    page = open_page(multi_text_html)
    assert len(get_visible_ids(page)) == 25
    for query, expected in ("R1", ["r1", "r12"]), ("x59", ["x59"]), ("bad act", ["r12"]), ("?", []):
        page.fill("#search", query)
        assert get_visible_ids(page) == expected
    expect(page.locator("#row-count")).to_contain_text("No text")


def test_sorting_and_filtering_include_rows_beyond_first_page(open_page, multi_text_html):
    page = open_page(multi_text_html)
    for order, expected_first_id in ("negative", "r1"), ("positive", "r3"), ("input", "r12"):
        page.select_option("#sort", order)
        assert get_visible_ids(page)[0] == expected_first_id
    page.select_option("#sort", "id")
    assert get_visible_ids(page)[:5] == ["r1", "r2", "r3", "r12", "x0"]
    page.click("#show-more")
    assert len(get_visible_ids(page)) == 50
    page.select_option("#category", "positive")
    assert get_visible_ids(page) == ["r3", "r12"]


def test_selecting_a_text_renders_its_tree_and_flip_tooltip(open_page, multi_text_html):
    page = open_page(multi_text_html)
    expect(page.locator(".phrase")).to_have_count(0)
    page.click("#rows summary >> nth=0")
    expect(page.locator(".phrase")).to_have_count(5)
    expect(page.locator(".flip")).to_have_attribute("aria-label", "not bad acting: positive 90%")
    page.hover(".flip")
    expect(page.locator("#tooltip")).to_contain_text("Flips “bad acting” from negative to positive")
    locate_bar(page, "bad acting").hover()
    expect(page.locator("#tooltip")).to_contain_text("negative90%")
    expect(page.locator("#tooltip")).not_to_contain_text("Flips")
    expect(page.locator(".dimmed")).to_have_count(2)


def test_tree_is_one_tab_stop_and_arrow_keys_navigate_it(open_page, multi_text_html):
    page = open_page(multi_text_html)
    page.click("#rows summary >> nth=0")
    expect(page.locator(".phrase")).to_have_count(5)
    for key, text in ("Tab", "not bad acting"), ("ArrowUp", "not"), ("ArrowRight", "bad acting"):
        page.keyboard.press(key)
        expect(locate_bar(page, text)).to_be_focused()
    page.keyboard.press("Tab")
    expect(page.locator("#rows summary").nth(1)).to_be_focused()


def test_tree_fits_narrow_viewport_and_ends_with_root(open_page, build_prediction):
    page = open_page(render_html([build_prediction(LONG_TREE)]))
    n_lines = page.locator(".line").count()
    page.set_viewport_size({"width": 390, "height": 700})
    page.wait_for_function(f"document.querySelectorAll('.line').length > {n_lines}")
    assert find_clipped_elements(page) == []
    expect(page.locator(".phrase")).to_have_count(101)
    expect(page.locator(".phrase").last).to_have_text("Whole sentence: very negative 90%")


def test_tooltip_stays_in_viewport_and_hides_with_its_bar(open_page, build_prediction):
    page = open_page(render_html([build_prediction(LONG_TREE)]), width=390, height=260)
    page.locator(".phrase").nth(1).focus()
    box = page.locator("#tooltip").bounding_box()
    assert 0 <= box["x"] <= 390 - box["width"] and 0 <= box["y"] <= 260 - box["height"]
    page.evaluate("scrollBy(0, 600)")
    expect(page.locator("#tooltip")).to_be_hidden()


def test_page_escapes_words_class_names_and_ids(open_page, build_prediction):
    prediction = build_prediction(MARKUP_TREE, ("<i>'a'</i>", '"b"&'))
    page = open_page(render_html([prediction], ids=["<img src=x>"]))
    page.hover(".root")
    expect(page.locator("#tooltip .quote")).to_have_text(prediction.text)
    assert get_visible_ids(page) == ["<img src=x>"]
    assert page.evaluate("!('ran' in window) && !document.querySelector('img')")


def test_markup_is_stripped_from_displayed_text(open_page):
    page = open_page(render_html([rntn_jax.load().predict("<b>Great</b> fun &amp; games")]))
    expect(page.locator(".text-title")).to_have_text("Great fun & games")
    expect(page.locator(".word")).to_have_text(["Great", "fun", "&", "games"])


def test_topic_button_filters_texts_and_quote_button_opens_tree(open_page, summary_html):
    page = open_page(summary_html)
    page.click("[data-topic=screen]")
    page.select_option("#category", "positive")  # the last text is mixed, and praises the screen
    assert get_visible_ids(page) == [*(f"r{i}" for i in range(0, 36, 3)), "r35"]
    page.select_option("#group", "<b>south</b>")
    assert get_visible_ids(page)[:2] == ["r3", "r9"]
    page.click(".quotes .negative blockquote button")
    expect(page.locator("#rows [open] .id")).to_have_text("r1")
    expect(locate_bar(page, "The screen is awful.")).to_be_visible()


def test_summary_fits_narrow_viewport(open_page, summary_html):
    assert find_clipped_elements(open_page(summary_html, width=390)) == []
