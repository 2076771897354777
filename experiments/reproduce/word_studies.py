"""Koo's slides on words: the AFINN score, the three word tables, and word vectors."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np
from jaxtyping import Float
from rich.table import Table
from sklearn.decomposition import PCA

from experiments.baselines.bag_of_words import word_tables
from experiments.baselines.lexicon import afinn_scores
from experiments.baselines.tokenised import load_tokenised_reviews
from experiments.reports import review_plots
from experiments.reports.blocks import ReportFigure, Section, build_table, render_plot
from experiments.reproduce.claims import StudyResult
from experiments.reproduce.review_measurements import ReviewMeasurements

if TYPE_CHECKING:
    from gensim.models import KeyedVectors

_SCORE_COLUMNS = {  # for each word table, the name and format specification of its score
    "frequency": ("frequency", ",.0f"),
    "difference": ("difference", ",.0f"),
    "ndsi": ("NDSI", ".3f"),
}
_WORD_GROUPS = (
    ("superb", "brilliant", "charming", "funny"),
    ("awful", "boring", "stupid", "weak"),
    ("king", "queen", "teacher"),
    ("plot", "cast", "score", "dialogue"),
    ("physics", "history"),
)
_ANALOGY_WORDS = "man", "king", "woman"
_N_PLOTTED_NEIGHBOURS = 3


def run_word_statistics_study(measurements: ReviewMeasurements) -> StudyResult:
    """Plot the AFINN scores of the training reviews by class, and tabulate their top words."""
    corpus = load_tokenised_reviews(measurements.dataset.train.texts)
    scores, labels = afinn_scores(corpus.texts), measurements.training_labels
    min_score, max_score = np.percentile(scores, [0.25, 99.75]).round()
    bin_width = np.ceil((max_score - min_score + 1) / 50)  # an integer, like the scores
    bin_edges = np.arange(min_score, max_score + bin_width + 1, bin_width) - 0.5
    figure = render_plot(
        "afinn-scores",
        "The AFINN score of the training reviews, without the most extreme 0.5%.",
        review_plots.draw_histograms,
        xlabel="AFINN score: the sum of the words' valences",
        edges=bin_edges,
        counts=[np.histogram(scores[labels == label], bin_edges)[0] for label in (0, 1)],
    )
    tables = []
    for table_name, rows in word_tables(corpus, labels).items():
        score_name, format_spec = _SCORE_COLUMNS[table_name]
        header = ["word", "in positive reviews", "in negative reviews", score_name]
        cells = (
            (row.word, f"{row.positive:,}", f"{row.negative:,}", format(row.score, format_spec))
            for row in rows
        )
        tables.append(build_table(f"The top words by {score_name}", header, cells))
    text = "Counts are of the training reviews, without stop words other than negators."
    return StudyResult(Section("Words", text, [figure, *tables]))


def run_word_vector_study(measurements: ReviewMeasurements) -> StudyResult:
    """Plot projections of skip-gram vectors, and tabulate the answers to an analogy."""
    vectors, title = measurements.train_word_vectors(), "Word vectors"
    groups = [[word for word in group if word in vectors] for group in _WORD_GROUPS]
    if not all(groups) or not all(word in vectors for word in _ANALOGY_WORDS):
        text = "The words of the figure are not in the vocabulary of these reviews."
        return StudyResult(Section(title, text, []))
    text = f"Skip-gram vectors of size {vectors.vector_size}, from training and unlabelled reviews."
    return StudyResult(Section(title, text, _build_word_vector_blocks(vectors, groups)))


def _build_word_vector_blocks(
    vectors: "KeyedVectors", groups: list[list[str]]
) -> list[ReportFigure | Table]:
    a, b, c = _ANALOGY_WORDS
    neighbours = vectors.most_similar([b, c], [a])
    plotted_neighbours = [word for word, _ in neighbours[:_N_PLOTTED_NEIGHBOURS]]
    group_points = _project_words(vectors, [word for group in groups for word in group])
    analogy_points = _project_words(vectors, [*_ANALOGY_WORDS, *plotted_neighbours])
    figure = render_plot(
        "word-vectors",
        "Each panel shows its words' unit vectors on their first two principal components. On the "
        f"right are the {_N_PLOTTED_NEIGHBOURS} words that are nearest to {b} − {a} + {c}.",
        review_plots.draw_word_projection,
        groups=[{word: group_points[word] for word in group} for group in groups],
        analogy=analogy_points,
        offset=analogy_points[b] - analogy_points[a],
    )
    rows = ((word, f"{similarity:.3f}") for word, similarity in neighbours)
    return [figure, build_table(f"Nearest to {b} − {a} + {c}", ["word", "cosine"], rows)]


def _project_words(
    vectors: "KeyedVectors", words: Sequence[str]
) -> dict[str, Float[np.ndarray, "2"]]:
    """Project the unit vectors of `words` onto their first two principal components."""
    unit_vectors = np.array([vectors.get_vector(word, norm=True) for word in words])
    return dict(zip(words, PCA(2).fit_transform(unit_vectors), strict=True))


STUDIES = {"words": run_word_statistics_study, "word_vectors": run_word_vector_study}
