"""Penn Treebank (PTB) tokenisation of plain text, in the sentiment treebank's variant."""

import re
from typing import NamedTuple

from rntn_jax.text.markup import PARAGRAPH_BREAK
from rntn_jax.text.ptb_escaping import escape_token

TITLES = "Mr|Mrs|Ms|Dr|Prof|St|Mt|Sgt|Lt|Capt|Col|Gen|Gov|Sen|Rev|Vs|vs|mr|mrs|ms|dr"
_ABBREVIATIONS = (
    f"{TITLES}|Jr|Sr|Bros|Inc|Co|Corp|Ltd|Ave|Blvd|Ph\\.D|jr|etc|approx|cf|esp|(?<=et\\ )al"
    "|Feb|Apr|Aug|Sept|Oct|Nov|Dec"
)
# Letters and digits of any script with their combining marks, which `\w` would exclude.
_LETTER = (
    r"[^\s!-/:-@\[-`{-\xbf×÷\u2000-\u2bff\u3000-\u3004\u3008-\u3020\ufe0f\uff01\uff0c\uff1f"
    r"\ufffd\U0001f000-\U0001faff]"
)
_CLITIC = r"'(?i:s|re|ve|ll|d|m)\b"
_AUXILIARY = "do|does|did|is|are|was|were|has|have|had|could|would|should|ca|wo|ai"
_MODIFIERS = r"[\u0300-\u036f\u20d0-\u20ff\ufe0f\U0001f3fb-\U0001f3ff\U000e0020-\U000e007f]*+"
_JOINABLE_EMOJI = r"[\u2190-\u2bff\U0001f000-\U0001faff]"
_EMOTICON = r"[:;]-?(?:[()DP]|-[LR]RB-)|</?3"
_EMOJI = re.compile(rf"[\u2300-\u23ff\u2600-\u27bf\u2b00-\u2bff\U0001f000-\U0001faff]+|{_EMOTICON}")
# Faces, hands, hearts and emoticons.
_EMOTIVE_EMOJI = re.compile(rf"[😀-🙏🤐-🤯🥰-🥺👌-👏💓-💟💩❤☹☺]|{_EMOTICON}")
_UNITS = "sec|second|min|minute|hr|hour|day|week|month|year|mile|star"  # as in "<3 hours"

# Alternatives are tried in order. The name of the group that matches is the token type.
_TOKEN = re.compile(
    rf"""\ ?+(?:
      (?P<plain> [A-Za-z]++ (?=[\ ,]) (?<![nN][tT]) (?<!(?i:nnot)) | , )
    | (?P<paragraph> {PARAGRAPH_BREAK} | (?:\r\n?+|\n) [^\S\r\n]*+ [\r\n] )
    | (?P<terminator> [!?]++ | [。！？] | \.(?!\.|\ \.\ \.) )
    | (?P<ellipsis> [.…]{{2,}}+ | … | \.(?:\ \.){{2,}}+ )
    | (?P<dash> --++ | [‒–—―]++ )
    | (?P<negation> (?i: n['`]t | (?<=[a-z])nt ) \b )
    | (?P<abbreviation>
        (?: (?:{_ABBREVIATIONS})\. | (?:[Nn]o|[Vv]ol|[Pp]t)\.(?=\ ?\d) | [A-HJ-Z]\.(?![A-Za-z]\b) )
        (?!\.)
      | (?:[A-Za-z]\.){{2,}}+ (?:[A-Za-z]\b)? | [A-Z]\.[A-Z]\b
      )
    | (?P<emoticon> (?!<3\ (?:{_UNITS})s?\b) (?:{_EMOTICON}) (?!\w) )
    | (?P<star_rating>
        (?=[★⭐]\ufe0f?[★⭐☆]) (?<![★⭐\ufe0f]) (?:[★⭐]\ufe0f?){{1,10}}+ ☆{{0,9}}+ (?![★⭐☆])
      )
    | (?P<word>
        {_CLITIC} | '(?: \d0s | \d\d(?![\d']) | em | till? | n'? ) (?!\w)
      | (?i: can(?=not\b) | (?:{_AUXILIARY})(?=nt\b) )
      | -[LR][RSC]B- | @[A-Za-z]\w*+
      | (?:https?://|www\.) [^\s<>"()\[\]]* [\w/]
      | {_LETTER}+ (?:
          (?: [-_@] | \\?/ | (?:\\?\*)++ | (?!{_CLITIC})(?<![nN])' | (?<=[nN])'(?=n|roll)
            | (?<=\d)[.,:](?=\d) | (?<=[A-Z])&(?=[A-Z]) | \.(?=(?:com|org|net)\b)
          ) {_LETTER}+
        )* (?!(?<=[nN])['`][tT]\b)
      | (?:\\?\*)++ | \\/
      )
    | (?P<quote> `` | '' | ["'`“”„«»‘] )
    | (?P<flag> [\U0001f1e6-\U0001f1ff]{{2}} )
    | (?P<symbol> [^\s\u200c\u200d]{_MODIFIERS} (?:\u200d{_JOINABLE_EMOJI}{_MODIFIERS})*+ )
    )""",
    re.VERBOSE,
)
_PLAIN_GROUP_INDEX = _TOKEN.groupindex["plain"]
# These compounds are often out of vocabulary, whereas their components compose correctly.
_NEGATED_COMPOUND = re.compile(r"(?i:not|never|less-than|far-from)(?:-[^\W_]+)+")
_COMPOUND_COMPONENT = re.compile(r"[^-]+")
_CANONICAL_FORMS = {"ellipsis": "...", "dash": "--", "negation": "n't"}
_CJK_TO_ASCII = str.maketrans("。！？", ".!?")
_DIRECTIONAL_QUOTES = {"``": "``", "„": "``", "«": "``", "”": "''", "»": "''", "`": "`", "‘": "`"}
_TERMINATOR_TYPES = {"terminator", "ellipsis", "abbreviation"}
_EMOJI_TYPES = {"emoticon", "flag", "symbol"}


class Paragraph(NamedTuple):
    """A tokenised paragraph.

    Attributes:
        words: The PTB-escaped tokens.
        spans: The [start, end) character offsets of each token.
        terminator_indices: The indices of the tokens that may end a sentence.
    """

    words: list[str]
    spans: list[tuple[int, int]]
    terminator_indices: list[int]


def tokenise(text: str) -> list[Paragraph]:
    """Split a text into paragraphs of treebank tokens.

    Args:
        text: Plain text, as from `strip_markup`.

    Returns:
        The paragraphs that have at least one token. Their spans are offsets into `text`.
    """
    words, spans, terminator_indices = paragraph = Paragraph([], [], [])
    paragraphs, is_quoted = [paragraph], False
    for match in _TOKEN.finditer(text):
        if word := match[_PLAIN_GROUP_INDEX]:  # fast path for the common case
            words.append(word)
            spans.append(match.span(_PLAIN_GROUP_INDEX))
            continue
        token_type = match.lastgroup or ""
        word, span = match[token_type], match.span(token_type)
        if token_type == "paragraph":
            words, spans, terminator_indices = paragraph = Paragraph([], [], [])
            paragraphs.append(paragraph)
            is_quoted = False
            continue
        if token_type == "quote":
            word = _DIRECTIONAL_QUOTES.get(word) or _disambiguate_quote(text, *span, is_quoted)
            is_quoted = word == "``" or (is_quoted and word != "''")
        else:
            if token_type in _TERMINATOR_TYPES:
                terminator_indices.append(len(words))
            word = _normalise_token(token_type, word)
            if token_type in _EMOJI_TYPES and words and is_emoji(word) and is_emoji(words[-1]):
                # Consecutive emoji collapse into one token: the first emotive one, if there is any.
                spans[-1] = spans[-1][0], span[1]
                if _EMOTIVE_EMOJI.match(word) and not _EMOTIVE_EMOJI.match(words[-1]):
                    words[-1] = word
                continue
            if "-" in word and _NEGATED_COMPOUND.fullmatch(match[token_type]):
                for component in _COMPOUND_COMPONENT.finditer(text, *span):
                    words.append(escape_token(component[0]))
                    spans.append(component.span())
                continue
        words.append(word)
        spans.append(span)
    return [paragraph for paragraph in paragraphs if paragraph.words]


def is_emoji(word: str) -> bool:
    """Return whether `word` is an emoji or an emoticon."""
    return bool(_EMOJI.fullmatch(word))


def _normalise_token(token_type: str, token: str) -> str:
    """Return the treebank form of `token`, which matched the `token_type` group of `_TOKEN`."""
    if token_type == "terminator":  # the treebank's vocabulary has "!", but not "!!!!"
        return "".join(dict.fromkeys(token)).translate(_CJK_TO_ASCII)
    if token_type == "star_rating":
        n_filled, n_empty = token.count("★") + token.count("⭐"), token.count("☆")
        rating = round(5 * n_filled / (n_filled + n_empty)) if n_empty else min(n_filled, 5)
        return escape_token(f"{rating}/5")
    if token == "</3":  # `escape_token` would escape the slash
        return "💔"
    if token_type == "symbol" and is_emoji(token[0]):
        return token[0]  # skin tone, gender and style modifiers do not affect sentiment
    return _CANONICAL_FORMS.get(token_type) or escape_token(token)


def _disambiguate_quote(text: str, start: int, end: int, is_quoted: bool) -> str:
    """Return the opening or closing PTB form of the quote `text[start:end]`, by its context."""
    quote = text[start:end]
    before, after = text[start - 1 : start] or " ", text[end : end + 1] or " "
    if before.isspace() and after.isspace():  # in pre-tokenised text, '' and ' always close
        is_opening = quote in '"“' and not is_quoted
    else:
        starts_word = after.isalnum() and not before.isalnum()
        is_opening = before.isspace() or before in "([{" or starts_word
    if quote == "'":
        return "`" if is_opening else "'"
    return "``" if is_opening else "''"
