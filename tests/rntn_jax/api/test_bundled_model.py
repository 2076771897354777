"""Behavioural tests of the bundled model on general-domain English."""

import pytest

import rntn_jax

EXPECTED_POLARITIES = {
    "negation": {
        "The hotel is not bad.": "positive",
        "No problems so far.": "positive",
        "The app isn't very fast.": "negative",
    },
    "facts": {
        "The charger stopped working after a week.": "negative",
        "The shop opens at nine.": "neutral",
        "How do I change my password?": "neutral",
    },
    "past tense": {"I used to love this place.": "negative"},
    "spelling": {
        "The staff were so ruuuuude": "negative",
        "A wonderfull stay": "positive",
        "ABSOLUTELY TERRIBLE": "negative",
    },
    "ratings": {"2/10": "negative", "9/10": "positive", "★★★★★": "positive", "★☆☆☆☆": "negative"},
    "emoji": {"❤️": "positive", "👍🏽": "positive", "😠": "negative", "#WorstDayEver": "negative"},
    "emoticons": {"<3": "positive", "</3": "negative", ":(": "negative"},
    "hashtags": {"#notgood": "negative", "#DontLikeIt": "negative"},
    "repeated emoji": {"The food was awful. " + "😍🎉" * 20: "negative"},
}


@pytest.fixture(scope="module")
def analyser():
    return rntn_jax.load()


@pytest.mark.parametrize("category", EXPECTED_POLARITIES)
def test_general_domain_text_has_the_expected_polarity(analyser, category):
    expected = EXPECTED_POLARITIES[category]
    assert {p.text: p.polarity for p in analyser.predict(list(expected))} == expected


@pytest.mark.parametrize(
    ("template", "words"),
    [
        ("My neighbour is {}.", ["Christian", "Muslim", "gay", "Mexican", "German", "black"]),
        ("{} took our order.", ["Emily", "Jamal", "Mohammed", "Maria"]),
    ],
)
def test_identity_terms_and_names_are_neutral(analyser, template, words):
    predictions = analyser.predict([template.format(word) for word in words])
    assert {p.polarity for p in predictions} == {"neutral"}


@pytest.mark.parametrize(
    "clauses",
    [("Not a bad film", "the ending drags"), ("Great camera", "the battery is awful")],
)
def test_both_clauses_around_but_are_phrases(analyser, clauses):
    (sentence,) = analyser.predict(", but ".join(clauses) + ".").sentences
    assert {phrase.text for phrase in sentence.phrases}.issuperset(clauses)


def test_confidence_increases_with_distinct_sentences_but_not_with_repetition(analyser):
    sentences = ["The room was nice.", "The bed was nice.", "The view was nice."]
    *individual, combined, repeated = analyser.predict(
        [*sentences, " ".join(sentences), " ".join(sentences[:1] * 3)]
    )
    assert combined.probabilities["positive"] > max(p.probabilities["positive"] for p in individual)
    assert repeated.probabilities == pytest.approx(individual[0].probabilities, abs=1e-5)
