"""Text as the terms that keyword search matches: English stems, and Chinese characters alone and in pairs."""

import unicodedata
from collections.abc import Iterator
from functools import lru_cache
from itertools import pairwise

import regex
import snowballstemmer

# Scripts that put no space between words.
_UNSPACED = r"\p{Han}\p{Hiragana}\p{Katakana}\p{Hangul}\p{Thai}"
_WORD = rf"[[\p{{L}}\p{{M}}]--[{_UNSPACED}]]+|\p{{N}}+"
_RUNS = regex.compile(rf"([{_UNSPACED}]+)|({_WORD})", regex.V1)
_PIECES = regex.compile(rf"[{_UNSPACED}\p{{S}}#]|{_WORD}", regex.V1)
_HUMP = regex.compile(r"(?<=\p{Ll})(?=\p{Lu})|(?<=\p{Lu})(?=\p{Lu}\p{Ll}{2})")
_LETTER = regex.compile(r"\p{L}")
_LONGEST_STEMMED = 40
_STOP_WORDS = frozenset(
    """a about also am an and any are as at be been being but by can could did do does for from had has have he her
    his how i if in into is it its just like ll m may me might my need of on or our please re s she should so some t
    than that the their them then there these they this those to us ve want was we were what when where which who
    whom why will with would you your""".split()  # noqa: SIM905
)


def spaced(text: str) -> str:
    """getHTTPStatus and get_http_status as the words that they are made of."""
    return _HUMP.sub(" ", unicodedata.normalize("NFKC", text)).replace("_", " ")


def terms(text: str) -> Iterator[str]:
    for characters, word in _RUNS.findall(spaced(text).casefold()):
        if characters:
            yield from characters
            yield from map("".join, pairwise(characters))
        elif word not in _STOP_WORDS:
            yield _stem(word)


def phrase(text: str) -> str:
    """One phrase is inside another only as whole words: "refunds" holds "refund", and "party" does not hold "art"."""
    pieces = _PIECES.findall(unicodedata.normalize("NFKC", text).casefold())
    return f" {' '.join(map(_stem, pieces))} " if pieces else ""


def english_share(text: str) -> float:
    """How much of it an English model can read. A character of another script says as much as several letters."""
    letters = _LETTER.findall(text)
    english = sum(letter < "\u0250" for letter in letters)
    return english / (english + 4 * (len(letters) - english)) if letters else 0


@lru_cache(maxsize=30_000)
def _stem(word: str) -> str:
    # A stemmer keeps state, so threads cannot share one.
    is_english = word.isascii() and len(word) <= _LONGEST_STEMMED
    return str(snowballstemmer.stemmer("english").stemWord(word)) if is_english else word
