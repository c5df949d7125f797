"""Where a group of similar spans keeps the user's words and the agent's reply."""

from collections import Counter
from collections.abc import Sequence
from typing import Any

from msgspec import Struct

from ..pointers import Pointer
from ..values import TEXT_TRANSFORMS, Fault, is_data, is_error_text
from .names import side, speech_hint
from .sample import Span

CONVINCING = 3.0
PLAUSIBLE = 2.5
"""Enough where nothing is convincing."""

_ALWAYS_ONE_WORD = 1.5
_AS_MESSAGES = 6.0
_CONFIRMED = 3.0
_ONLY_PROSE = 2.0
_TRANSFORMS = ("none", "string", "json", "text_blocks", "last_user_message", "last_agent_message")


class Source(Struct, frozen=True):
    """Where a field's value is, and how to read it."""

    path: str
    transform: str = "none"
    scope: str = "current"
    fallback: str = ""

    def read(self, span: Span) -> Any:
        """Text, or a Fault."""
        holder = span.trace.root_of(span) if self.scope == "root" else span
        for path in filter(None, (self.path, self.fallback)):
            if holder and (value := Pointer(path).get(holder.record)) is not None:
                return TEXT_TRANSFORMS[self.transform](value)
        return Fault.MISSING


class Candidate(Struct):
    source: Source
    score: float
    """The mean over the spans that have it."""

    found: int
    example: str
    why: str


class _Sighting(Struct):
    score: float
    transform: str
    text: str
    confirmed: bool = False


def text_candidates(spans: Sequence[Span], field: str, *, replies: Source | None = None) -> list[Candidate]:
    """The best first. `replies` tells a list that ends in this turn from one that ends in the turn before."""
    by_path: dict[str, list[_Sighting]] = {}
    for span in spans:
        seen = _plain_texts(span, field) | (_questions(span, replies) if field == "input" else _replies(span))
        for path, sighting in seen.items():
            if not (field == "output" and sighting.text and is_error_text(sighting.text, span.record["error"])):
                by_path.setdefault(path, []).append(sighting)
    candidates = [_candidate(path, sightings, field) for path, sightings in by_path.items()]
    return sorted(
        (candidate for candidate in candidates if candidate.score > 0),
        key=lambda each: (-round(each.score * each.found, 3), len(each.source.path), each.source.path),
    )


def is_prose(text: str) -> bool:
    start = text[:200].strip()
    is_markup = start.startswith("<") and text.rstrip().endswith(">")
    return (" " in start or not start.isascii()) and not (is_markup or is_data(text))


def _candidate(path: str, sightings: list[_Sighting], field: str) -> Candidate:
    transforms = Counter(sighting.transform for sighting in sightings)
    # An SDK that writes text as JSON quotes all of it. A few quotations are the speakers' own.
    if transforms["json"] < transforms["none"]:
        del transforms["json"]
    transform = max(transforms, key=_TRANSFORMS.index)
    texts = [sighting.text for sighting in sightings if sighting.text]
    score = sum(sighting.score for sighting in sightings) / len(sightings)
    confirmed = sum(sighting.confirmed for sighting in sightings)
    speaker = "user" if field == "input" else "agent"
    if transform.startswith("last_"):
        why = f"It holds chat messages, and the last one from the {speaker} is taken."
    elif confirmed:
        why = f"In {confirmed} of {len(sightings)} spans, the model calls have this text as the {speaker}'s message."
    else:
        why = f"It holds text on the span's {field} side, and nothing there looks more like the {speaker}'s words."
    if not transform.startswith("last_") and len(texts) > 2 and len(set(texts)) == 1:
        score -= 0.75 if field == "input" or is_prose(texts[0]) else _ALWAYS_ONE_WORD
    return Candidate(Source(path, transform), score, len(sightings), texts[0] if texts else "", why)


def _questions(span: Span, replies: Source | None) -> dict[str, _Sighting]:
    reply = replies.read(span) if replies else None
    found = {}
    for path, dialog in span.contents.dialogs.items():
        if dialog.question and (not dialog.reply or replies is None or dialog.reply == reply):
            score = _AS_MESSAGES - (2.5 if side(path) == "output" else 1 if dialog.reply else 0)
            found[path] = _Sighting(score - 0.25 * dialog.is_printed, "last_user_message", dialog.question)
    return found


def _replies(span: Span) -> dict[str, _Sighting]:
    found = {}
    dialogs = span.contents.dialogs
    for path, dialog in dialogs.items():
        if side(path) == "output" and (dialog.reply or dialog.asks_for_tool):
            found[path] = _Sighting(_AS_MESSAGES - 0.25 * dialog.is_printed, "last_agent_message", dialog.reply)
        elif dialog.reply and "history" not in path.lower() and span.kind != "llm":
            # A transcript that ends in a reply is the history of a new question, if there is one beside it.
            asked = any(each.score >= CONVINCING for each in _plain_texts(span, "input").values())
            if not (asked and side(path) == "input"):
                found[path] = _Sighting(CONVINCING + 0.5 * (not side(path)), "last_agent_message", dialog.reply)
    return found


def _plain_texts(span: Span, field: str) -> dict[str, _Sighting]:
    contents = span.contents
    inside_dialogs = tuple(f"{path}/" for path, dialog in contents.dialogs.items() if path not in contents.lists)
    found: dict[str, _Sighting] = {}
    for path, value in contents.scalars.items():
        hint = speech_hint(path, field)
        if hint is None or type(value) is bool:
            continue
        if type(value) is not str:
            found[path] = _Sighting(0, "string", "")
        elif not is_data(value):
            if path.startswith(inside_dialogs) and any(value in text for text in _own_texts(span)):
                continue
            found[path] = _Sighting(hint, contents.transforms.get(path, "none"), value)
    if not any(sighting.text for sighting in found.values()):
        return found
    heard = _heard(span, field)
    prose = [sighting for sighting in found.values() if sighting.score and is_prose(sighting.text)]
    for sighting in found.values():
        text = sighting.text.strip()
        # A prompt template wraps the user's words, and an app may trim or parse the model's reply.
        if text and (text in heard or (len(text) > 7 and is_prose(text) and any(text in said for said in heard))):
            sighting.confirmed = True
            sighting.score += _CONFIRMED
        elif len(prose) == 1 and prose[0] is sighting and sighting.score < CONVINCING:
            sighting.score += _ONLY_PROSE + 0.75
    return found


def _own_texts(span: Span) -> list[str]:
    return [text for dialog in span.contents.dialogs.values() for _, text in dialog.said[-2:]]


def _heard(span: Span, field: str) -> set[str]:
    if field == "input":
        return {dialog.question.strip() for _, dialog in span.dialogs}
    return {dialog.reply.strip() for where, dialog in span.dialogs if where != "input"}
