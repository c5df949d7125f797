import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from functools import lru_cache
from itertools import count

from apps.llm.masking.addresses import find_addresses
from apps.llm.masking.escapes import Unescaped
from apps.llm.masking.found import CARD, EMAIL, KEY, PHONE, Found
from apps.llm.masking.keys import find_again, find_keys, is_random
from apps.llm.masking.numbers import find_numbers

NOTE = (
    "Private values are hidden from you, but were not from those who spoke. Each is replaced by its kind and a number "
    "in square brackets, and the same value always has the same number."
)

_PLACEHOLDER = re.compile(rf"\[(?:{CARD}|{EMAIL}|{PHONE}|{KEY})_\d{{1,9}}\]")
_REACH = 300

Scan = tuple[Unescaped, Sequence[Found]]


def mask(text: str) -> str:
    return _masked([text], [_scan(text)])[0]


def mask_prompt(system: str, user: str) -> tuple[str, str]:
    """One value gets one placeholder in both texts, and the model is told what placeholders are."""
    masked = _masked([system, user], [_scan_once(system), _scan(user)])
    return (system, user) if masked == [system, user] else (f"{masked[0]}\n\n{NOTE}", masked[1])


def value_around(text: str, place: int) -> tuple[int, int]:
    """The nearest places before and after this one at which text can be cut without leaving half of a value."""
    offset = max(0, place - _REACH)
    plain, found = _scan(text[offset : place + _REACH])
    spans = [(offset + plain.in_source(each.start), offset + plain.in_source(each.end)) for each in found]
    split = [span for span in spans if span[0] < place < span[1]] or [(place, place)]
    return min(start for start, _ in split), max(end for _, end in split)


def _scan(source: str) -> Scan:
    text = (plain := Unescaped(source)).text
    return plain, (*find_keys(text), *find_addresses(text), *find_numbers(text))


_scan_once = lru_cache(maxsize=32)(_scan)


def _masked(sources: list[str], scans: Sequence[Scan]) -> list[str]:
    sure = [each for _, found in scans for each in found if each.is_sure]
    if not sure:
        return sources
    names = _Names(sure, taken={name for source in sources for name in _PLACEHOLDER.findall(source)})
    keys = {each.value for each in sure if each.kind == KEY and is_random(each.value)}
    results = []
    for source, (plain, found) in zip(sources, scans, strict=True):
        hidden = [*filter(names.is_private, found), *(find_again(plain.text, keys) if keys else ())]
        parts: list[str] = []
        done = 0
        for each in _apart(hidden):
            parts += source[done : plain.in_source(each.start)], names.of(each)
            done = plain.in_source(each.end)
        results.append("".join([*parts, source[done:]]))
    return results


def _apart(found: Iterable[Found]) -> Iterator[Found]:
    """In order. Where two overlap, the second keeps only what lies beyond the first."""
    done = 0
    for each in sorted(found, key=lambda each: (each.start, -each.end)):
        if each.end > done:
            yield each if each.start >= done else each._replace(start=done)
            done = each.end


class _Names:
    def __init__(self, sure: Sequence[Found], *, taken: set[str]) -> None:
        phones = [each.value for each in sure if each.kind == PHONE and each.value.startswith("+")]
        # A number is the same with and without its country code, which has up to three digits.
        self._in_full = {phone[length:]: phone for phone in phones for length in (1, 2, 3, 4)}
        self._in_full |= {f"1{each.value}": each.value for each in sure if self._is_american(each)}
        self._private = set(map(self._identity, sure))
        self._taken = taken
        self._given: dict[tuple[str, str], str] = {}
        self._counters: defaultdict[str, Iterator[int]] = defaultdict(lambda: count(1))

    def is_private(self, found: Found) -> bool:
        return self._identity(found) in self._private

    def of(self, found: Found) -> str:
        if (identity := self._identity(found)) not in self._given:
            names = (f"[{found.kind}_{number}]" for number in self._counters[found.kind])
            self._given[identity] = next(name for name in names if name not in self._taken)
        return self._given[identity]

    def _identity(self, found: Found) -> tuple[str, str]:
        return found.kind, self._in_full.get(found.value, found.value) if found.kind == PHONE else found.value

    def _is_american(self, found: Found) -> bool:
        return found.kind == PHONE and len(found.value) == 10 and found.value not in self._in_full
