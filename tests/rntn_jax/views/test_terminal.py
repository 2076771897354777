import io

from rich.cells import cell_len
from rich.console import Console

from rntn_jax.views import render_terminal, sanitise_text


def render_to_string(prediction, width=80, color_system=None):
    console = Console(file=io.StringIO(), width=width, color_system=color_system, no_color=False)
    console.print(render_terminal(prediction))
    return console.file.getvalue()


def test_phrases_and_flips_are_legible_without_colour(not_bad_prediction):
    assert render_to_string(not_bad_prediction).splitlines()[-5:] == [
        " +    90% ▁▁▁▇▁  not bad acting  ⇅ flips",
        " ○    90% ▁▁▇▁▁  ├ not",
        " −    90% ▁▇▁▁▁  └ bad acting",
        " −    90% ▁▇▁▁▁    ├ bad",
        " ○    90% ▁▁▇▁▁    └ acting",
    ]
    assert "48;2;" in render_to_string(not_bad_prediction, color_system="truecolor")


def test_control_codes_and_rich_markup_are_escaped(build_prediction):
    output = render_to_string(
        build_prediction("(0 (1 \x1b]0;x\x07) (0 [red]:smile:\x9b))", ("\x1b[2J", "[/]"))
    )
    assert not set(output) & set("\x1b\x07\x9b")
    assert "[red]:smile:" in output and "[/]" in output


def test_deep_tree_fits_terminal_width(deep_tree_prediction):
    lines = render_to_string(deep_tree_prediction, width=60).splitlines()
    assert max(map(cell_len, lines)) <= 60
    assert sum(line.endswith("├ so") for line in lines) == 1200


def test_text_without_words_shows_no_prediction(build_prediction):
    assert "no prediction" in render_to_string(build_prediction(""))


def test_sanitise_text_replaces_only_unsafe_characters():
    assert (
        sanitise_text("é 映画\xa0👨‍👩‍👧\r\n\x1b[0m\u202e\ud800")
        == "é 映画\xa0👨‍👩‍👧 \ufffd[0m\ufffd\ufffd"
    )
