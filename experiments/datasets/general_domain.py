"""Loaders for the general-domain English datasets. `third_party/` describes and credits each.

Every loader raises `InputError` if a file cannot be obtained or fails its checksum.
"""

import csv
import io
import json
import re
from collections.abc import Iterator
from typing import Literal, NamedTuple
from xml.etree import ElementTree

import numpy as np
from jaxtyping import Int

from experiments.datasets.sources import locate_published_file, read_members
from rntn_jax.labels.label_set import THREE_CLASSES
from rntn_jax.labels.polarity import NEGATIVE, NEUTRAL, POSITIVE

Split = Literal["train", "dev", "test"]
DYNASENT_ROUNDS = 1, 2
_LIU_REVIEW_SETS = 1, 2
_SUBJQA_FILES = (
    *(f"{domain}_train.csv" for domain in ("electronics", "grocery", "tripadvisor")),
    *(f"{domain}_test.csv" for domain in ("electronics", "grocery", "tripadvisor", "books")),
)
_FEATURE_ANNOTATION = re.compile(r"([^,\[\]\n]+)\[[+-]\d?\]")
# The other emotions, such as approval and surprise, have no consistent polarity.
_EMOTIONS_BY_POLARITY = {
    NEGATIVE: "anger annoyance disappointment disgust embarrassment fear grief nervousness sadness",
    NEUTRAL: "neutral",
    POSITIVE: "admiration amusement excitement gratitude joy love optimism pride relief",
}


class LabelledTexts(NamedTuple):
    """Texts with one label each.

    Attributes:
        texts: The raw texts.
        labels: The class index of each text. Some datasets use -1 for an unlabelled text.
    """

    texts: list[str]
    labels: Int[np.ndarray, " texts"]

    @classmethod
    def from_pairs(cls, pairs: Iterator[tuple[str, int]]) -> "LabelledTexts":
        """Collect `pairs` of a text and its label. There must be at least one pair."""
        texts, labels = zip(*pairs, strict=True)
        return cls(list(texts), np.array(labels))

    def take(self, indices: Int[np.ndarray, " selected"]) -> "LabelledTexts":
        """Return the texts and labels at `indices`."""
        return LabelledTexts([self.texts[i] for i in indices], self.labels[indices])

    def sample(self, max_texts: int) -> "LabelledTexts":
        """Draw up to `max_texts` texts without replacement, with a fixed seed."""
        return self.take(np.random.default_rng(0).permutation(len(self.texts))[:max_texts])


class Aspect(NamedTuple):
    """An aspect term in a sentence.

    Attributes:
        text: The sentence.
        start: The index of the term's first character.
        end: The index after its last character.
        polarity: The polarity of the sentence's opinion of the term.
    """

    text: str
    start: int
    end: int
    polarity: int


class ProductReviews(NamedTuple):
    """The reviews of one product.

    Attributes:
        sentences: The sentences of all the reviews.
        features: The annotated product features, in lower case.
    """

    sentences: list[str]
    features: set[str]


def load_dynasent(round_number: int, split: Split) -> LabelledTexts:
    """Load one round of DynaSent.

    Args:
        round_number: An item of `DYNASENT_ROUNDS`.
        split: "test" is the published test set. "dev" is every sixth sentence of the published
            dev set, and "train" is the remainder of that set.

    Returns:
        Sentences with three-class labels.
    """
    rows = _read_csv("dynasent", "test_all.csv" if split == "test" else "val_all.csv")
    sentences = LabelledTexts.from_pairs(
        (row["sentence"], THREE_CLASSES.names.index(row["label"]))
        for row in rows
        if row["source"] == f"dynasent_r{round_number}"
    )
    if split == "test":
        return sentences
    is_dev = np.arange(len(sentences.texts)) % 6 == 0
    return sentences.take(np.flatnonzero(is_dev == (split == "dev")))


def load_tweeteval(split: Literal["dev", "test"]) -> LabelledTexts:
    """Load the tweets of `split`, with three-class labels. They are for evaluation only."""
    prefix = "val" if split == "dev" else split
    texts = _read_lines("tweeteval", f"{prefix}_text.txt")
    labels = _read_lines("tweeteval", f"{prefix}_labels.txt")
    return LabelledTexts(texts, np.array(labels, int))


def load_cebab() -> LabelledTexts:
    """Load short restaurant reviews, labelled with the majority rating from 0 to 4, or -1."""
    file_names = {"train_inclusive.json", "dev.json", "test.json"}
    archive_path = locate_published_file("cebab", "CEBaB-v1.1.zip")
    return LabelledTexts.from_pairs(
        (review["description"], int(rating) - 1 if rating.isdigit() else -1)
        for _, content in read_members(archive_path, lambda member: member.name in file_names)
        for review in json.loads(content)
        for rating in [review["review_majority"]]
    )


def load_goemotions() -> LabelledTexts:
    """Load Reddit comments, labelled with the polarity common to all their emotions, or -1."""
    emotion_names = _read_lines("goemotions", "labels.txt")
    polarity_by_emotion = {
        emotion: polarity
        for polarity, emotions in _EMOTIONS_BY_POLARITY.items()
        for emotion in emotions.split()
    }

    def parse_line(line: str) -> tuple[str, int]:
        text, emotion_ids, _ = line.split("\t")
        emotions = (emotion_names[int(emotion_id)] for emotion_id in emotion_ids.split(","))
        polarities = {polarity_by_emotion.get(emotion, -1) for emotion in emotions}
        text = text.replace("[NAME]", "Alex").replace("[RELIGION]", "Christian")
        return text, polarities.pop() if len(polarities) == 1 else -1

    lines = _read_lines("goemotions", "train.tsv") + _read_lines("goemotions", "dev.tsv")
    return LabelledTexts.from_pairs(map(parse_line, lines))


def load_pros_and_cons() -> LabelledTexts:
    """Load the "Pros" and "Cons" fields of product reviews, labelled positive and negative."""
    content = "\n".join(_read_liu_archive("pros_cons.zip"))
    return LabelledTexts.from_pairs(
        (text, POSITIVE if tag == "Pros" else NEGATIVE)
        for tag, text in re.findall(r"<(Pros|Cons)>(.+)</\1>", content)
    )


def load_product_sentences() -> list[str]:
    """Load the sentences of Liu's product reviews. They are for evaluation only."""
    return [
        sentence
        for set_number in _LIU_REVIEW_SETS
        for reviews in load_product_reviews(set_number)
        for sentence in reviews.sentences
    ]


def load_product_reviews(set_number: int) -> list[ProductReviews]:
    """Load the reviews of each product in Liu's set `set_number`, which is 1 or 2."""
    products = []
    for content in _read_liu_archive(f"product_reviews_{set_number}.zip"):
        # The format of a line is `zoom[+2], lens cap[-1]##The sentence.`
        features = _FEATURE_ANNOTATION.findall(re.sub(r"##.*", "", content))
        sentences = re.findall(r"##(.+)", content)
        products.append(ProductReviews(sentences, {name.strip().lower() for name in features}))
    return products


def load_product_titles() -> list[str]:
    """Load the titles of Liu's product reviews. Most are fragments without a verb."""
    contents = (
        content
        for set_number in _LIU_REVIEW_SETS
        for content in _read_liu_archive(f"product_reviews_{set_number}.zip")
    )
    return re.findall(r"\[t\](.+)", "\n".join(contents))


def load_mams_sentences(split: Literal["train", "val", "test"]) -> list[str]:
    """Load the restaurant sentences of the MAMS `split`, without their aspect labels."""
    document = ElementTree.parse(locate_published_file("mams", f"{split}.xml"))
    return [element.text or "" for element in document.iter("text")]


def load_mams_aspects(split: Literal["train", "val", "test"]) -> list[Aspect]:
    """Load the aspect terms of the MAMS `split`."""
    document = ElementTree.parse(locate_published_file("mams", f"{split}.xml"))
    return [
        Aspect(
            sentence.findtext("text", ""),
            int(term.attrib["from"]),
            int(term.attrib["to"]),
            THREE_CLASSES.names.index(term.attrib["polarity"]),
        )
        for sentence in document.iter("sentence")
        for term in sentence.iter("aspectTerm")
    ]


def load_subjqa() -> list[str]:
    """Load deduplicated reviews of electronics, groceries, hotels and books."""
    rows = (row for file_name in _SUBJQA_FILES for row in _read_csv("subjqa", file_name))
    reviews = dict.fromkeys(row["review"] for row in rows)
    return [review.removesuffix("ANSWERNOTFOUND") for review in reviews]


def load_banking77() -> list[str]:
    """Load customer-support queries to a bank."""
    return [row["text"] for row in _read_csv("banking77", "train.csv")]


def load_clinc_requests() -> list[str]:
    """Load requests to a virtual assistant, in lower case and without punctuation."""
    splits = json.loads(locate_published_file("clinc150", "data_full.json").read_bytes())
    return [text for examples in splits.values() for text, _ in examples]


def load_wikipedia_sentences() -> list[str]:
    """Load factual sentences from Wikipedia, in lower case and without punctuation."""
    return _read_lines("clinc150", "all_wiki_sents.txt")


def _read_lines(dataset: str, file_name: str) -> list[str]:
    content = locate_published_file(dataset, file_name).read_text("utf-8")
    return content.removesuffix("\n").split("\n")


def _read_csv(dataset: str, file_name: str) -> list[dict[str, str]]:
    content = locate_published_file(dataset, file_name).read_text("utf-8")
    return list(csv.DictReader(io.StringIO(content)))


def _read_liu_archive(file_name: str) -> list[str]:
    archive_path = locate_published_file("liu", file_name)
    members = read_members(archive_path, lambda member: member.name != "README.txt")
    return [content.decode("utf-8", "replace") for _, content in members]  # not all are valid UTF-8
