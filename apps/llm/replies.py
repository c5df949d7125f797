"""Finds the answer in a reply that may wrap it in prose, a code fence or thinking, and may quote the transcript."""

import json
import re
from collections.abc import Collection
from typing import Any

from apps.core import jsontext
from apps.llm.errors import ContradictoryReply, MalformedReply

_MAX_OBJECTS = 200
_OBJECT_START = re.compile(r'\{\s*"')
_THINKING_START = re.compile(r"\s*<think(?:ing)?>")
_THINKING_END = re.compile(r"</think(?:ing)?>")
# Some chat templates open the block themselves. No JSON string has the start of a line in it.
_UNOPENED_THINKING_END = re.compile(r"^</think(?:ing)?>", re.MULTILINE)
_FENCE = re.compile(r"```(?:json)?", re.IGNORECASE)
_NOT_WORDS = re.compile(r"\\u[0-9a-fA-F]{4}|\\[nrt]|[^A-Za-z0-9{}:]")


def find_answer(reply: str, *, keys: Collection[str], prompt: str) -> dict[str, Any]:
    """The one JSON object that has any of the keys. `prompt` is the text that the model was asked about."""
    text = _after_thinking(reply)
    found, prose = _split(text, keys)
    if not found:
        raise MalformedReply("The reply has no JSON object with the fields that were asked for.")
    source, answer = found[0]
    if any(other != answer for _, other in found):
        raise ContradictoryReply("The reply has several answers that differ.")
    if any(re.search(rf"""["']{re.escape(key)}["']\s*:""", prose) for key in keys):
        raise MalformedReply("The reply has part of a second answer that is not valid JSON.")
    # A model that talks around an object taken from the transcript is quoting it.
    if _FENCE.sub("", reply.replace(source, "")).strip() and _words(source) in _words(prompt):
        raise MalformedReply("The only answer in the reply is quoted from the conversation.")
    try:
        return jsontext.decode(json.dumps(answer))
    except jsontext.InvalidJSON:
        raise MalformedReply("The reply is not valid JSON.") from None


def shows_thinking(reply: str) -> bool:
    return bool(_THINKING_START.match(reply))


def _after_thinking(reply: str) -> str:
    if end := (_THINKING_END if shows_thinking(reply) else _UNOPENED_THINKING_END).search(reply):
        return reply[end.end() :]
    return "" if shows_thinking(reply) else reply


def _split(text: str, keys: Collection[str]) -> tuple[list[tuple[str, dict[str, Any]]], str]:
    """The objects that could be the answer, each with its source, and the text around them."""
    found: list[tuple[str, dict[str, Any]]] = []
    prose: list[str] = []
    prose_start = position = 0
    for _ in range(_MAX_OBJECTS):
        if not (match := _OBJECT_START.search(text, position)):
            return found, "".join(prose) + text[prose_start:]
        position = match.start() + 1
        try:
            value, end = _decoder.raw_decode(text, match.start())
        except ValueError, RecursionError:
            continue
        if not value.keys().isdisjoint(keys):
            found.append((text[match.start() : end], value))
            prose.append(text[prose_start : match.start()])
            position = prose_start = end
    raise MalformedReply("The reply has too many JSON objects to tell which is the answer.")


def _without_conflicts(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    value = dict(pairs)
    if len(value) < len(pairs) and any(value[key] != item for key, item in pairs):
        raise ContradictoryReply("The reply gives one field two different values.")
    return value


def _words(text: str) -> str:
    """The same for a piece of JSON however it was spaced or escaped."""
    return _NOT_WORDS.sub("", text).lower()


_decoder = json.JSONDecoder(object_pairs_hook=_without_conflicts, strict=False)
