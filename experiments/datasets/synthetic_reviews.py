"""Synthetic film reviews with HTML, negation and mixed polarity, for offline use."""

import random

_ADJECTIVES_BY_POLARITY = (
    ("awful", "bad", "boring", "clumsy", "dreadful", "dull", "stupid", "weak", "worthless"),
    ("brilliant", "charming", "clever", "funny", "good", "great", "stunning", "superb", "warm"),
)
_FIXED_SENTENCES_BY_POLARITY = (
    ("I hated it.", "What a waste!", "Avoid it."),
    ("I loved it.", "What a joy!", "Go."),
)
_ASPECTS = ("film", "plot", "cast", "score", "ending", "script", "dialogue", "pacing")
_SYNOPSIS_SUBJECTS = ("king", "queen", "man", "woman", "doctor", "pilot", "thief", "teacher")
_SYNOPSIS_VERBS = ("studies", "teaches", "gives up", "writes about")
_SYNOPSIS_OBJECTS = ("physics", "chemistry", "music", "history", "law")
_AGREEMENT_PROBABILITY = 0.85  # the probability that a sentence has the polarity of its review


def generate_synthetic_review(label: int, rng: random.Random) -> str:
    """Generate a neutral one-sentence synopsis, followed by 3 to 8 opinion sentences.

    Args:
        label: The polarity of the review: 0 is negative, 1 is positive.
        rng: The random number generator.

    Returns:
        The review, with HTML line breaks after the synopsis.
    """
    synopsis_words = map(rng.choice, (_SYNOPSIS_SUBJECTS, _SYNOPSIS_VERBS, _SYNOPSIS_OBJECTS))
    synopsis = f"A {' '.join(synopsis_words)}."
    opinions = []
    for _ in range(rng.randint(3, 8)):
        polarity = label if rng.random() < _AGREEMENT_PROBABILITY else 1 - label
        opinions.append(_generate_opinion(polarity, rng))
    return f"{synopsis}<br /><br />{' '.join(opinions)}"


def _generate_opinion(polarity: int, rng: random.Random) -> str:
    if rng.random() < 0.2:
        return rng.choice(_FIXED_SENTENCES_BY_POLARITY[polarity])
    is_negated = rng.random() < 0.2
    aspect = rng.choice(_ASPECTS)
    if is_negated:
        return f"The {aspect} is not {rng.choice(_ADJECTIVES_BY_POLARITY[1 - polarity])}."
    return f"The {aspect} is {rng.choice(_ADJECTIVES_BY_POLARITY[polarity])}."
