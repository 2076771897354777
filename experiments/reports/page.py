"""A report as one HTML file that needs no other file, no script and no network."""

import base64
import mimetypes
from collections.abc import Mapping, Sequence
from pathlib import Path

import jinja2

from experiments.reports.blocks import ReportFigure, Section
from rntn_jax.files.atomic import write_text
from rntn_jax.views import sanitise_text


def write_page(
    path: Path,
    title: str,
    sections: Sequence[Section],
    provenance: Mapping[str, str],
    is_synthetic: bool,
) -> None:
    """Write a report as a self-contained HTML file.

    Args:
        path: The output file.
        title: The page's title and heading.
        sections: The report's content.
        provenance: The names and values that the final section lists.
        is_synthetic: Whether to show a warning that the data is the synthetic sample.
    """
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader(__package__), autoescape=True, undefined=jinja2.StrictUndefined
    )
    environment.globals["zip"] = zip
    environment.filters |= {"to_data_url": _to_data_url, "sanitise_text": sanitise_text}
    html = environment.get_template("report.html.jinja").render(
        title=title, sections=sections, provenance=provenance, is_synthetic=is_synthetic
    )
    write_text(path, html)


def _to_data_url(figure: ReportFigure) -> str:
    media_type, _ = mimetypes.guess_type(figure.file_name)
    return f"data:{media_type};base64,{base64.b64encode(figure.image).decode()}"
