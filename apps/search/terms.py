"""Text as search terms. Done here and not by the database, so that every database finds the same sessions.

A unit is a word, a symbol, or one character of a script that is written without spaces. A term is up to three units
that no space separates, each ended by a dot, and a query matches the beginnings of terms. So `order-17` and `退款申请`
are found as typed, and so is every part of them.
"""

import re
import unicodedata
from collections.abc import Iterable
from functools import cache, lru_cache

UNITS_PER_TERM = 3
LONGEST_UNIT = 40
SHORTEST_PREFIX = 3

_UNSPACED = (
    "\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff"  # Thai, Lao, Myanmar, Khmer
    "\u3005-\u3007\u3040-\u30ff\u3400-\u9fff\uac00-\ud7a3\U00020000-\U0003ffff"  # Kana, Han, Hangul
)
# Accents, Hebrew points, Arabic vowels and tatweel, and what is invisible or only picks a glyph.
_IGNORED = re.compile(
    "[\u00ad\u0300-\u036f\u0591-\u05bd\u05bf\u05c1\u05c2\u05c7\u0610-\u061a\u0640\u064b-\u065f\u0670"
    "\u200d-\u200f\u202a-\u202e\u2066-\u2069\ufe00-\ufe0f\U0001f3fb-\U0001f3ff]"
)
_SAME_LETTER = str.maketrans(
    dict(zip("ıłøđħٱىیکة", "ilodhاييكه", strict=True))
    | {"æ": "ae", "œ": "oe"}
    | {chr(zero + digit): str(digit) for zero in (0x660, 0x6F0) for digit in range(10)}
)
_ARABIC_ARTICLE = re.compile(r"(?<!\w)(?:[وبكف]?ال|لل)(?=\w{3})")
_ASCII_UNIT = re.compile(r"[a-z0-9]+|[$%+#]")


def index_terms(texts: Iterable[str]) -> str:
    """Each distinct term, with a space before it."""
    terms: set[str] = set()
    for chunk in set(" ".join(texts).split()):
        terms.update(_short_terms(chunk) if len(chunk) <= LONGEST_UNIT else _terms(chunk))
    return " ".join(["", *terms])


def query_terms(query: str) -> list[str]:
    """What a session's terms must begin with, longest first. Numbers and very short words match only whole."""
    terms = set()
    for units in filter(None, map(_units, query.split())):
        for start in range(max(1, len(units) - UNITS_PER_TERM + 1)):
            *first, last = units[start : start + UNITS_PER_TERM]
            is_prefix = start + UNITS_PER_TERM >= len(units) and len(last) >= SHORTEST_PREFIX and not last.isdigit()
            terms.add(".".join([*first, last]) + ("" if is_prefix else "."))
    return sorted(terms, key=lambda term: (-len(term), term))


def has_all(terms: str, wanted: Iterable[str]) -> bool:
    return all(f" {term}" in terms for term in wanted)


def locate(text: str, query: str) -> list[tuple[int, int]]:
    """The spans of the text that the query's words match, in order, for showing them."""
    wanted = query_terms(query)
    spans: list[tuple[int, int]] = []
    for chunk in re.finditer(r"\S+", text):
        terms = index_terms([chunk[0]])
        if not any(f" {term}" in terms for term in wanted):
            continue
        pieces = list(_unit_pattern().finditer(chunk[0]))
        units = ["".join(f"{unit}." for unit in _units(piece[0])) for piece in pieces]
        for first in range(len(pieces)):
            window = "".join(units[first : first + UNITS_PER_TERM])
            if term := next((term for term in wanted if window.startswith(term)), None):
                last = min(first + term.rstrip(".").count("."), len(pieces) - 1)
                start, end = chunk.start() + pieces[first].start(), chunk.start() + pieces[last].end()
                if spans and start <= spans[-1][1]:
                    start, end = spans[-1][0], max(end, spans.pop()[1])
                spans.append((start, end))
    return spans


def _terms(chunk: str) -> list[str]:
    units = _units(chunk)
    return [".".join(units[start : start + UNITS_PER_TERM]) + "." for start in range(len(units))]


_short_terms = lru_cache(maxsize=50_000)(_terms)


def _units(chunk: str) -> list[str]:
    if chunk.isascii():
        units = _ASCII_UNIT.findall(chunk.lower())
    else:
        plain = _IGNORED.sub("", unicodedata.normalize("NFKD", chunk).casefold()).translate(_SAME_LETTER)
        units = _unit_pattern().findall(_ARABIC_ARTICLE.sub("", unicodedata.normalize("NFC", plain)))
    return [unit[:LONGEST_UNIT] for unit in units]


@cache
def _unit_pattern() -> re.Pattern[str]:
    # `\w` leaves out the vowel signs of Indic scripts, and `re` has no class for marks or symbols.
    kinds = "".join(unicodedata.category(chr(code))[0] for code in range(0x20000))
    marks, symbols = (
        "".join(f"{chr(run.start())}-{chr(run.end() - 1)}" for run in re.compile(f"{kind}+").finditer(kinds, 128))
        for kind in "MS"
    )
    return re.compile(rf"(?=\w)[{_UNSPACED}][{marks}]*|(?:[^\W_{_UNSPACED}]+[{marks}]*)+|[$%+#{symbols}]")
