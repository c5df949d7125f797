"""Keys, tokens and passwords: by the form that their issuer gives them, or by the name that they stand under."""

import re
from collections.abc import Collection, Iterator

from apps.llm.masking.found import KEY, Found

_BY_FORM = re.compile(
    r"(?:sk-|sk_|rk_|pk-lf-|whsec_|lsv2_|gh[pousr]_|github_pat_|glpat-|xox[a-z]-|xapp-|hf_|gsk_|xai-|npm_|pypi-"
    r"|shpat_|AIza|ya29\.|SG\.|eyJ|AKIA|ASIA)(?a:[\w-]{12,}+(?:\.[\w-]{10,}+){0,2})"
)
_NAMES = ("key", "secret", "token", "passw", "pwd", "passphrase")
_NAME = re.compile(r"(?:api|access|secret|private|license|auth)[ _-]?key|secret|token|pass(?:word|wd|phrase)|pwd")
_VALUE = r"""(?P<value>[^\s"'`\\,;&<>()\[\]{}]{4,}+)"""
_AFTER_NAME = re.compile(
    rf"""[\\"'*]{{0,8}}+(?: {{0,3}}(?P<sign>[:=])| (?:is|was|to)\b:?) {{0,3}}(?P<quote>[\\"'`*]{{0,8}}+){_VALUE}"""
)
_QUOTED = re.compile(r"""[^"\\\n]{4,200}+(?=\\*+")""")
_SCHEMES = re.compile("bearer "), re.compile("basic ")
_CREDENTIALS = re.compile(r"(?a:[\w.~+/-]{12,}+=*)")
_IN_URL = re.compile(r"""://[^\s/:@"]{0,64}+:([^\s/@"]{1,200}+)@""")
_PRIVATE_KEY = re.compile(r"-----(BEGIN|END) [A-Z ]{0,24}PRIVATE KEY(?: BLOCK)?-----")
_KEY_LINES = re.compile(
    r"(?:\s*+(?:[A-Za-z0-9+/=]{16,}+|(?:Proc-Type|DEK-Info): [\w,-]++))*+"
    r"(?:\s*+[A-Za-z0-9+/=]++(?=\s*+-----))?"
)
_LINES_BACKWARDS = re.compile(r"\s*+[A-Za-z0-9+/=]*+(?:\s*+[A-Za-z0-9+/=]{16,}+)*+")
_WORD = re.compile(r"""[^\s"'`\\,;&<>()\[\]{}=:]{6,}+""")
_IRREGULAR = re.compile(r"[^a-z_.-]")
_NO_WORD = re.compile(r"[^A-Za-z_.?!:*-]|[a-z][A-Z].*[a-z][A-Z].*[a-z][A-Z]")


def find_keys(text: str) -> Iterator[Found]:
    for match in _BY_FORM.finditer(text):
        previous = text[match.start() - 1 : match.start()]
        if not (previous.isascii() and previous.isalnum()) and _IRREGULAR.search(match[0], 4):
            yield _key(text, *match.span())
    for match in _IN_URL.finditer(text):
        yield _key(text, *match.span(1))
    yield from _private_keys(text)
    # The one letter whose lower case is longer, which would shift every place after it.
    lower = text.replace("\u0130", "I").lower()
    for scheme in (match for pattern in _SCHEMES for match in pattern.finditer(lower)):
        if (token := _CREDENTIALS.match(text, scheme.end())) and is_random(value := token[0].rstrip(".")):
            yield _key(text, token.start(), token.start() + len(value))
    if any(name in lower for name in _NAMES):
        yield from _named(text, lower)


def find_again(text: str, keys: Collection[str]) -> Iterator[Found]:
    """The places where keys that were known by their name stand without it."""
    for word in _WORD.finditer(text):
        if (value := word[0].rstrip(".?")) in keys:
            yield _key(text, word.start(), word.start() + len(value))


def _named(text: str, lower: str) -> Iterator[Found]:
    place = 0
    while name := _NAME.search(lower, place):
        place = name.end()
        if not (match := _AFTER_NAME.match(text, place)):
            continue
        start, value, place = match.start("value"), match["value"].rstrip(".?*"), match.end()
        if not name[0].startswith("p") or "key" in name[0]:
            is_secret = len(value) >= 12 and is_random(value) and not value.replace(".", "").isdigit()
        elif match["sign"] and '"' in match["quote"] and (quoted := _QUOTED.match(text, start)):
            is_secret, value = True, quoted[0]
        else:
            is_secret = match["sign"] == "=" or is_random(value)
        if is_secret and value:
            yield _key(text, start, start + len(value))


def _private_keys(text: str) -> Iterator[Found]:
    """Also either half of one that was cut."""
    done = 0
    for line in _PRIVATE_KEY.finditer(text):
        if line.start() < done:
            continue
        if line[1] == "BEGIN":
            start, end = line.start(), _extent(_KEY_LINES, text, line.end())
            closing = _PRIVATE_KEY.search(text, end, end + 60)
            end = closing.end() if closing and closing[1] == "END" else end
        else:
            start, end = line.start() - _extent(_LINES_BACKWARDS, text[done : line.start()][::-1], 0), line.end()
        done = end
        yield _key(text, start, end)


def _extent(pattern: re.Pattern[str], text: str, start: int) -> int:
    return match.end() if (match := pattern.match(text, start)) else start


def is_random(value: str) -> bool:
    """Whether it is unlike a word or a variable's name."""
    return bool(_NO_WORD.search(value[:80]))


def _key(text: str, start: int, end: int) -> Found:
    return Found(start, end, KEY, text[start:end])
