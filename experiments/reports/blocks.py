"""The components of a report: sections of figures and tables."""

import io
import json
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import matplotlib.style
import numpy as np
from matplotlib.figure import Figure
from PIL import Image
from rich.table import Column, Table

from rntn_jax.files.atomic import write_atomically, write_text


class ReportFigure(NamedTuple):
    """A rendered figure.

    Attributes:
        file_name: The name of the image file. Its extension determines the media type.
        caption: The caption, which is also the alternative text.
        image: The encoded image.
        plot_data: All the data that the image shows, as JSON values or arrays.
    """

    file_name: str
    caption: str
    image: bytes
    plot_data: dict[str, Any]

    def save(self, output_directory: Path) -> None:
        """Write the image to `output_directory`, with `plot_data` in a .json file of that stem."""
        image_path = output_directory / self.file_name
        with write_atomically(image_path) as temporary_path:
            temporary_path.write_bytes(self.image)
        json_text = json.dumps(self.plot_data, default=lambda array: np.asarray(array).tolist())
        write_text(image_path.with_suffix(".json"), json_text + "\n")


class Section(NamedTuple):
    """A section of a report: a `title`, a paragraph of `text`, and then its `blocks`."""

    title: str
    text: str
    blocks: Sequence[ReportFigure | Table]


def render_plot(
    file_stem: str, caption: str, draw_fn: Callable[..., None], **plot_data: Any
) -> ReportFigure:
    """Render a Matplotlib plot as a PNG image, in the reports' style.

    Args:
        file_stem: The file name without its extension.
        caption: The figure's caption.
        draw_fn: Called as `draw_fn(figure, **plot_data)` with an empty figure.
        **plot_data: The only input of `draw_fn`, so that the saved JSON reproduces the plot.

    Returns:
        The image with its caption and data.
    """
    rgb_png, indexed_png = io.BytesIO(), io.BytesIO()
    with matplotlib.style.context(Path(__file__).with_name("plots.mplstyle"), after_reset=True):
        figure = Figure()
        draw_fn(figure, **plot_data)
        figure.savefig(rgb_png, format="png")
    # Colour quantisation reduces the file to a third of its size.
    indexed_image = Image.open(rgb_png).convert("RGB").quantize(method=Image.Quantize.MAXCOVERAGE)
    indexed_image.save(indexed_png, "png")
    return ReportFigure(f"{file_stem}.png", caption, indexed_png.getvalue(), plot_data)


def build_table(
    title: str, header: Sequence[str], rows: Iterable[Iterable[object]], n_text_columns: int = 1
) -> Table:
    """Build a table for a report or the terminal.

    Args:
        title: The table's caption, or "" for none.
        header: The column names.
        rows: The cells of each row, which are converted with `str`.
        n_text_columns: The number of leading left-aligned columns. The rest are right-aligned.

    Returns:
        The table.
    """
    columns = (
        Column(name, justify="left" if index < n_text_columns else "right")
        for index, name in enumerate(header)
    )
    table = Table(*columns, title=title)
    for row in rows:
        table.add_row(*map(str, row))
    return table
