import json
import pickle
import random

import pandas as pd
import pytest

import rntn_jax
from rntn_jax import InputError
from rntn_jax.inference import chunking
from rntn_jax.inference.pipeline import InferencePipeline
from rntn_jax.summaries import pipeline, sampling

REVIEWS = [
    *["The battery life is terrible."] * 5,
    "The battery life is wonderful.",
    *["The screen is wonderful.", "The screens are wonderful."] * 2,
    "The screen is superb, but the battery life is awful.",
    "",
]


@pytest.fixture(scope="module")
def analyser():
    return rntn_jax.load()


def test_topics_merge_plurals_and_include_bigrams(analyser):
    summary = analyser.summarise(REVIEWS)
    counts = [(t.topic, t.mentions, t.praise, t.complaint) for t in summary.topics]
    assert counts == [("battery life", 7, 0.1429, 0.8571), ("screen", 5, 1, 0)]
    assert (summary.n_texts, summary.polarity) == (12, {"negative": 6, "neutral": 0, "positive": 5})
    assert (summary.top_praised_topics, summary.top_criticised_topics) == (
        ["screen"],
        ["battery life"],
    )
    assert json.loads(json.dumps(summary.to_dict()))["topics"][1]["mentions"] == 5


def test_a_determiner_is_not_singularised_to_a_typo(analyser):
    texts = ["This hotel is wonderful."] * 9 + ["Thi hotel is awful."]
    assert [topic.topic for topic in analyser.summarise(texts).topics] == ["hotel"]


def test_a_location_is_not_a_topic(analyser):
    texts = ["The phone is wonderful in my pocket.", "The phone is awful in a pocket."] * 3
    assert [topic.topic for topic in analyser.summarise(texts).topics] == ["phone"]


def test_quotes_are_distinct_and_have_their_text_ids(analyser):
    reviews = pd.Series(REVIEWS, index=[f"r{i}" for i in range(len(REVIEWS))])
    quotes = analyser.summarise(reviews).topics[0].quotes
    assert sorted((q.id, q.polarity) for q in quotes) == [
        ("r0", "negative"),
        ("r10", "negative"),
        ("r5", "positive"),
    ]
    assert all(quote.text == reviews[quote.id] for quote in quotes)


@pytest.mark.parametrize(
    ("sign", "adjectives"),
    [
        (1, ["decent", "good", "nice", "great", "wonderful", "superb"]),
        (-1, ["dim", "weak", "poor", "bad", "awful", "horrible"]),
    ],
)
def test_quotes_are_the_three_strongest_opinions_in_descending_order(analyser, sign, adjectives):
    texts = [f"The screen is {adjective}." for adjective in adjectives]
    strengths = {
        p.text: min(sign * p.about(4, 10).score, sign * p.sentences[0].score)
        for p in analyser.predict(texts)
    }
    expected = sorted(texts, key=strengths.get, reverse=True)[:3]
    for permutation in texts, texts[::-1]:
        (topic,) = analyser.summarise(permutation, topics=["screen"]).topics
        assert [quote.text for quote in topic.quotes] == expected


@pytest.mark.parametrize(
    ("texts", "expected_mentions"),
    [
        (["I love the battery life"], 1),
        (["I love the battery", "Life is good"], 0),
        (["I love the battery\n\nLife is good"], 0),
    ],
)
def test_a_multiword_topic_matches_only_within_one_sentence(analyser, texts, expected_mentions):
    (topic,) = analyser.summarise(texts, topics=["battery life"]).topics
    assert topic.mentions == expected_mentions


def test_counts_match_predictions_across_chunks(analyser, monkeypatch):
    rng, words = random.Random(0), ["the", "lens", "is", "not", "great", "awful", ",", "but", "."]
    texts = [" ".join(rng.choices(words, k=rng.randrange(1, 14))) for _ in range(150)]
    monkeypatch.setattr(chunking, "_MAX_CHUNK_CHARACTERS", 700)
    summary, predictions = analyser.summarise(texts, topics=["Lens"]), analyser.predict(texts)
    opinions = [
        prediction.about(*sentence.spans[sentence.tree.words.index("lens")])
        for prediction in predictions
        for sentence in prediction.sentences
        if "lens" in sentence.tree.words
    ]
    (topic,), polarities = summary.topics, [opinion.polarity for opinion in opinions]
    assert (topic.topic, topic.mentions) == ("Lens", len(opinions))
    assert topic.complaint == pytest.approx(
        polarities.count("negative") / len(polarities), abs=1e-4
    )
    assert topic.score == pytest.approx(sum(o.score for o in opinions) / len(polarities), abs=1e-4)
    assert summary.polarity["positive"] == sum(p.polarity == "positive" for p in predictions)


def test_a_custom_topic_without_mentions_is_reported(analyser):
    topics = analyser.summarise(REVIEWS, topics=["price", "screens"]).topics
    assert [(t.topic, t.mentions, t.score is None) for t in topics] == [
        ("screens", 5, False),
        ("price", 0, True),
    ]


@pytest.mark.parametrize(
    ("cells", "expected_sizes"),
    [
        (["b", "A", "a", None], {"A": 2, "b": 1, "(blank)": 1}),
        ([10, 9, 10, 2], {"2": 1, "9": 1, "10": 2}),
        (
            ["2024-02-01T09:30:00Z", "2023-12-31", "5 Feb 2024", ""],
            {"2023-12": 1, "2024-02": 2, "(no date)": 1},
        ),
        (["13/01/2024", "02/01/2024", "01/02/2024", "1/2/2024"], {"2024-01": 2, "2024-02": 2}),
        (["1/13/2024", "1/2/2024 3:05 PM", "2/1/2024", "2/1/24"], {"2024-01": 2, "2024-02": 2}),
        (["1.2.10", "1.2.10", "1.2.10", "1.3.11"], {"1.2.10": 3, "1.3.11": 1}),
        (["Room 1 10:30"] * 3 + ["Room 1 11:30"], {"Room 1 10:30": 3, "Room 1 11:30": 1}),
        (
            [
                "Tue, 05 Mar 2024 10:00:00 +0000",
                "Wed Mar 06 10:00:00 +0000 2024",
                "Sept. 5, 2024 at 3:05 pm",
                "2024-09-06 10:00:00.5+02:00",
            ],
            {"2024-03": 2, "2024-09": 2},
        ),
    ],
)
def test_groups_are_values_or_months(analyser, cells, expected_sizes):
    groups = analyser.summarise(REVIEWS[:4], by=cells).groups
    assert [(name, group.n_texts) for name, group in groups.items()] == list(expected_sizes.items())


def test_topic_statistics_are_computed_per_group(analyser):
    groups = analyser.summarise(REVIEWS, by=["old"] * 5 + ["new"] * 7).groups
    statistics = {name: group.topics[0][:4] for name, group in groups.items()}
    assert statistics == {"new": ("battery life", 2, 0.5, 0.5), "old": ("battery life", 5, 0, 1)}


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"by": ["01/02/2024", "03/04/2024"]}, "day or the month first"),
        ({"ids": [1]}, "more texts than"),
        ({"by": [1, 2, 3]}, "more values"),
        ({"by": "month"}, "list or a column"),
        ({"topics": "screen"}, "list of names"),
        ({"topics": [" "]}, "at least one"),
        ({"n_topics": 0}, "from 1 to"),
    ],
)
def test_invalid_arguments_raise(analyser, arguments, message):
    with pytest.raises(InputError, match=message):
        analyser.summarise(REVIEWS[:2], **arguments)


@pytest.mark.parametrize("texts", [[], [""], ["Fine."]])
def test_empty_and_minimal_inputs_have_no_topics(analyser, texts):
    summary = analyser.summarise(texts, by=texts)
    assert (summary.n_texts, summary.topics) == (len(texts), [])
    assert "No topic" in summary.to_html()


def test_a_sampled_page_reports_its_size_and_includes_the_quoted_texts(analyser, monkeypatch):
    monkeypatch.setattr(sampling, "_MAX_TEXTS", 8)
    summary = analyser.summarise(REVIEWS * 20)
    quoted_ids = {quote.id for topic in summary.topics for quote in topic.quotes}
    assert quoted_ids < {example.id for example in summary.examples}
    assert "contains 8 of the 240 texts" in summary.to_html()


@pytest.mark.parametrize(("n_cached_chunks", "expected_n_repredicted"), [(0, 4), (3, 1), (4, 0)])
def test_only_uncached_examples_are_predicted_again(
    analyser, monkeypatch, n_cached_chunks, expected_n_repredicted
):
    texts = ["The screen is superb.", "The screen is awful.", "", "Fine. I like it."]
    predict_nodes, predicted_texts = InferencePipeline.predict_nodes, []

    def record_and_predict(self, chunk):
        predicted_texts.extend(chunk)
        return predict_nodes(self, chunk)

    monkeypatch.setattr(InferencePipeline, "predict_nodes", record_and_predict)
    monkeypatch.setattr(chunking, "_MAX_CHUNK_CHARACTERS", 1)
    monkeypatch.setattr(pipeline, "_N_CACHED_CHUNKS", n_cached_chunks)
    summary = analyser.summarise(texts)
    assert len(predicted_texts) == len(texts) + expected_n_repredicted
    expected = analyser.predict([example.text for example in summary.examples])
    assert summary.to_html() == rntn_jax.views.render_summary(summary, expected)


def test_a_summary_pickles_and_renders_without_a_model(analyser):
    summary = analyser.summarise(REVIEWS)
    pickled_summary = pickle.dumps(summary)
    assert b"rntn_jax.model" not in pickled_summary
    assert pickle.loads(pickled_summary).to_html() == summary.to_html()


def test_foreign_texts_are_counted_in_one_warning(analyser, caplog):
    summary = analyser.summarise(["Das ist wirklich ein schlechter Film.", "A fine film."])
    assert (summary.n_texts, summary.n_predictions) == (2, 1)
    (warning,) = caplog.messages
    assert warning.startswith("1 text(s) are in a language")
