"""A summary of many texts: polarity counts, topics, quotes and groups."""

from dataclasses import dataclass, field
from typing import Any, NamedTuple

from rntn_jax import views
from rntn_jax.results.predictions import Prediction


class Quote(NamedTuple):
    """A sentence that praises or complains about a topic.

    Attributes:
        id: The id of the text that contains it.
        text: The sentence, without markup.
        polarity: The polarity of the opinion about the topic: "positive" or "negative".
        score: That opinion's score, from -1 to 1.
    """

    id: str
    text: str
    polarity: str
    score: float


class Topic(NamedTuple):
    """The opinions about one topic. The fractions and the score are None if it has no mention.

    Attributes:
        topic: Its name.
        mentions: The number of sentences that contain the name.
        praise: The fraction of the mentions that are positive.
        complaint: The fraction of the mentions that are negative.
        score: The mean score of the mentions, from -1 to 1.
        quotes: Up to three positive quotes, then up to three negative ones, highest ranked first.
    """

    topic: str
    mentions: int
    praise: float | None
    complaint: float | None
    score: float | None
    quotes: list[Quote]


class Example(NamedTuple):
    """A text that the summary's HTML page lists.

    Attributes:
        id: The text's id.
        text: The original text.
        group: The name of its group.
        opinions: The distinct (topic, polarity) pairs of its mentions, sorted.
    """

    id: str
    text: str
    group: str
    opinions: list[tuple[str, str]]


@dataclass(frozen=True, repr=False)
class SummaryStatistics:
    """The statistics of all the texts, or of one group.

    Attributes:
        n_texts: The number of texts, including those that are foreign or have no words.
        polarity: The number of texts with each polarity. A text without a label is in none.
        score: The mean score of the labelled texts, or None if there are none.
        topics: The topics, in descending order of their mentions in all the texts.
    """

    n_texts: int
    polarity: dict[str, int]
    score: float | None
    topics: list[Topic]

    @property
    def n_predictions(self) -> int:
        """The number of texts that have a label."""
        return sum(self.polarity.values())

    def compute_polarity_fraction(self, polarity: str) -> float | None:
        """Return the fraction of labelled texts with `polarity`, or None if none is labelled."""
        return self.polarity[polarity] / self.n_predictions if self.n_predictions else None

    @property
    def top_praised_topics(self) -> list[str]:
        """The topics with more positive than negative mentions, largest margin first."""
        return self._rank_topics(sign=1)

    @property
    def top_criticised_topics(self) -> list[str]:
        """The topics with more negative than positive mentions, largest margin first."""
        return self._rank_topics(sign=-1)

    def _rank_topics(self, sign: int) -> list[str]:
        margins = {
            topic.topic: sign * topic.mentions * ((topic.praise or 0) - (topic.complaint or 0))
            for topic in self.topics
        }
        return sorted((t for t in margins if margins[t] > 0), key=lambda t: -margins[t])

    def to_dict(self) -> dict[str, Any]:
        """Return "n_texts", "polarity", "score" and "topics" as JSON-serialisable values."""
        topics = [t._asdict() | {"quotes": [q._asdict() for q in t.quotes]} for t in self.topics]
        totals = {"n_texts": self.n_texts, "polarity": dict(self.polarity), "score": self.score}
        return totals | {"topics": topics}

    def __repr__(self) -> str:
        names = [topic.topic for topic in self.topics]
        return f"{type(self).__name__}({self.n_texts:,} texts, {self.polarity}, topics={names})"


@dataclass(frozen=True, repr=False, kw_only=True)
class Summary(SummaryStatistics):
    """What texts praise and complain about. It can be pickled and rendered without a model.

    Attributes:
        n_texts: The number of texts, including those that are foreign or have no words.
        polarity: The number of texts with each polarity. A text without a label is in none.
        score: The mean score of the labelled texts, or None if there are none.
        topics: A `Topic` for each topic, in descending order of mentions.
        by: The name of the grouping column, or None if the texts are not grouped.
        groups: Each group's statistics, with the same topics in the same order but no quotes.
        examples: The texts that the HTML page lists, in input order: the quoted texts and a
            random sample of the others, up to 2,000 texts or 50,000 words.
        example_predictions: The prediction for each of `examples`.
        source: The names of the input files, which the HTML page displays.
    """

    by: str | None
    groups: dict[str, SummaryStatistics]
    examples: list[Example]
    example_predictions: list[Prediction] = field(compare=False)
    source: str | None = None

    def to_dict(self) -> dict[str, Any]:
        """Return the statistics as JSON-serialisable values, with "by" and "groups" if grouped."""
        groups = [{"group": name} | group.to_dict() for name, group in self.groups.items()]
        return super().to_dict() | ({"by": self.by, "groups": groups} if self.by else {})

    def to_html(self) -> str:
        """Render the summary as one self-contained HTML page."""
        return views.render_summary(self)

    def __rich__(self) -> object:
        return views.render_summary_table(self)

    def _repr_html_(self) -> str:
        return views.render_summary_iframe(self)
