"""A summary as tables in the terminal."""

from rich import box
from rich.console import Group, RenderableType
from rich.table import Column, Table
from rich.text import Text

from rntn_jax.labels.polarity import POLARITIES
from rntn_jax.results.summary_results import Summary, SummaryStatistics, Topic
from rntn_jax.views.display_text import format_percent, format_score, truncate_text


def render_summary_table(summary: Summary) -> RenderableType:
    """Render a summary for `rich.console.Console.print`.

    Args:
        summary: The summary to render.

    Returns:
        The overall statistics, a table of the groups if there are any, and a table of the topics.
    """
    percentages = ", ".join(f"{text} {name}" for name, text in _format_polarities(summary).items())
    totals = f": {percentages}. Mean score {format_score(summary.score)}"
    heading = f"{summary.n_texts:,} text(s){totals if summary.n_predictions else ''}."
    blocks: list[RenderableType] = [Text(heading, "bold")]
    if n_skipped := summary.n_texts - summary.n_predictions:
        note = f"{n_skipped:,} have no prediction, and are excluded from these percentages."
        blocks.append(Text(note, "dim"))
    if summary.groups:
        table = _create_table(summary.by or "", "texts", *reversed(POLARITIES), "score")
        table.add_column("least liked", no_wrap=True)
        for name, group in summary.groups.items():
            cells = f"{group.n_texts:,}", *_format_polarities(group).values()
            worst_topic = _format_name("".join(group.top_criticised_topics[:1]))
            table.add_row(_format_name(name), *cells, format_score(group.score), worst_topic)
        blocks.append(table)
    if not summary.topics:
        return Group(*blocks, Text("No topic is mentioned often enough to report.", "dim"))
    table = _create_table("topic", "mentions", "praise", "complaint", "score")
    table.add_column("quote", ratio=1)
    table.expand = True
    for topic in summary.topics:
        cells = f"{topic.mentions:,}", format_percent(topic.praise), format_percent(topic.complaint)
        quote = _format_top_quote(topic)
        table.add_row(_format_name(topic.topic), *cells, format_score(topic.score), quote)
    return Group(*blocks, table)


def _create_table(name_header: str, *numeric_headers: str) -> Table:
    columns = [Column(_format_name(name_header), no_wrap=True)]
    columns += (Column(header, justify="right", no_wrap=True) for header in numeric_headers)
    return Table(*columns, box=box.SIMPLE_HEAD, pad_edge=False, collapse_padding=True)


def _format_name(name: str) -> Text:
    """Truncate `name`, and wrap it in `Text` so that rich does not parse it as markup."""
    return Text(truncate_text(name, 24))


def _format_polarities(statistics: SummaryStatistics) -> dict[str, str]:
    names = reversed(POLARITIES)
    return {name: format_percent(statistics.compute_polarity_fraction(name)) for name in names}


def _format_top_quote(topic: Topic) -> Text:
    """Format the top-ranked quote of the polarity that has more mentions."""
    polarity = "positive" if (topic.praise or 0) >= (topic.complaint or 0) else "negative"
    if not (quote := next((quote for quote in topic.quotes if quote.polarity == polarity), None)):
        return Text()
    id_suffix = f" [{truncate_text(quote.id, 24)}]"
    return Text.assemble(truncate_text(quote.text, 110), (id_suffix, "dim"))
