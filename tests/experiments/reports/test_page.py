import hashlib
import json
import re

import numpy as np
from support import find_clipped_elements

from experiments.reports import review_plots
from experiments.reports.blocks import Section, build_table, render_plot
from experiments.reports.page import write_page
from experiments.reports.provenance import format_checksum

MARKUP = "<script>alert(1)</script>"


def render_histograms(xlabel):
    counts = np.array([[3, 1], [0, 4]])
    return render_plot(
        "histogram",
        MARKUP,
        review_plots.draw_histograms,
        xlabel=xlabel,
        edges=[0, 1, 2],
        counts=counts,
    )


def test_report_escapes_markup_and_is_self_contained(tmp_path):
    blocks = [render_histograms(r"$\unknown$"), build_table(MARKUP, [MARKUP], [[MARKUP]])]
    provenance = {"Command": f"--out={MARKUP}\udce9"}  # a file name that is not UTF-8
    write_page(tmp_path / "report.html", "Title", [Section("A", MARKUP, blocks)], provenance, False)
    page = (tmp_path / "report.html").read_text(encoding="utf-8")
    assert "<script" not in page and "synthetic" not in page
    assert page.count("&lt;script&gt;") == 8
    assert {link[:5] for link in re.findall(r'(?:src|href)="(.*?)"', page)} == {"data:"}


def test_saved_plot_data_reproduces_the_image(tmp_path):
    render_histograms("Score").save(tmp_path)
    plot_data = json.loads((tmp_path / "histogram.json").read_text())
    figure = render_plot("histogram", "", review_plots.draw_histograms, **plot_data)
    assert figure.image == (tmp_path / "histogram.png").read_bytes()


def test_checksum_hashes_file_bytes_or_parsed_directory_content(tmp_path):
    (tmp_path / "trees.zip").write_bytes(b"trees")
    assert hashlib.sha256(b"trees").hexdigest() in format_checksum(tmp_path / "trees.zip", None)
    assert (
        format_checksum(tmp_path, ["a"])
        == format_checksum(tmp_path, ["a"])
        != format_checksum(tmp_path, ["b"])
    )


def test_wide_table_and_plot_fit_a_narrow_viewport(tmp_path, open_page):
    header = [f"A long heading {i}" for i in range(9)]
    blocks = [render_histograms("Score"), build_table("Wide", header, [["52.0 ± 0.3"] * 9])]
    provenance = {"Checksum": "0" * 64}
    write_page(tmp_path / "report.html", "Title", [Section("A", "", blocks)], provenance, True)
    page = open_page((tmp_path / "report.html").read_text(encoding="utf-8"), width=390)
    assert find_clipped_elements(page) == []
