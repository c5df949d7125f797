"""Cuts one conversation into a record for each turn."""

from collections.abc import Iterable, Iterator
from hashlib import blake2b
from itertools import islice
from typing import Any

from apps.connections.providers.records import Record, new_record
from apps.core import jsontext
from apps.core.times import to_iso
from apps.streams.readers.chat.entries import Entry
from apps.streams.readers.chat.messages import Message, ToolUse
from apps.streams.readers.dates import MICRO
from apps.streams.readers.rows import MIB

# A log with one side only would otherwise be a single turn of any size.
_MOST_TURN_SIZE = 8 * MIB
_MESSAGE_OVERHEAD = 1_000
_MOST_CALLS_SEARCHED = 100
"""For a result that has no id. A reply keeps fewer calls than this."""


class Conversation:
    def __init__(self, session: str, user: str, *, reading: int, now: int) -> None:
        self._session, self._user = session, user or session
        self._reading, self._now = reading, now
        self._created = self._time = self._turns_at_time = 0
        self._begin()

    def records(self, entries: Iterable[tuple[int | None, Entry]]) -> Iterator[Record]:
        history: list[Message] = []
        history_time = None
        for entry_time, entry in entries:
            messages = entry.messages
            if entry.is_list:
                same_time = entry_time is not None and entry_time == history_time
                messages = messages[_repeated(history, messages, same_time=same_time) :]
                if messages:
                    history, history_time = entry.messages, entry_time
            for message in messages:
                if (message.role == "user" and self._answered) or self._size > _MOST_TURN_SIZE:
                    yield from self._finish()
                self._add(message, entry, entry_time)
        yield from self._finish()

    def _begin(self) -> None:
        self._messages: list[dict[str, Any]] = []
        self._metadata: dict[str, Any] = {}
        self._calls: list[dict[str, str]] = []
        self._unanswered: dict[str | int, dict[str, str]] = {}
        self._asked = self._answered = False
        self._start = self._end = self._size = 0

    def _add(self, message: Message, entry: Entry, entry_time: int | None) -> None:
        if message.role == "system":
            return
        own_time = message.time[self._reading] if message.time else 0
        time = own_time or entry_time or 0
        self._start, self._end = self._start or time, max(self._end, time)
        self._size += len(message.text) + _MESSAGE_OVERHEAD
        if entry.metadata:
            self._metadata |= entry.metadata
        if message.role == "user":
            self._asked = True
        elif self._asked:
            self._answered = True
        for tool in message.tools:
            self._use(tool)
        if message.role == "tool" or not message.text.strip():
            return
        item: dict[str, Any] = {"role": message.role, "content": message.text}
        if own_time:
            item["created_at"] = to_iso(own_time / MICRO)
        if message.role == "assistant":
            learnings = message.learnings
            if learnings is None and message is entry.messages[-1]:
                learnings = entry.learnings
            if learnings is not None:
                item["retrieved_learnings"] = learnings
            if self._calls and not self._unanswered:
                item["tool_calls"], self._calls = self._calls, []
        self._messages.append(item)

    def _use(self, tool: ToolUse) -> None:
        self._size += len(tool.text) + _MESSAGE_OVERHEAD
        if not tool.is_result:
            call = {"name": tool.name, "arguments": tool.text, "result": "", "error": ""}
            self._unanswered[tool.id if tool.id and tool.id not in self._unanswered else self._size] = call
            self._calls.append(call)
            return
        oldest = islice(self._unanswered.items(), _MOST_CALLS_SEARCHED)
        candidates = (key for key, call in oldest if tool.name in ("", call["name"]))
        if (key := tool.id if tool.id in self._unanswered else next(candidates, None)) is None:
            self._calls.append(call := {"name": tool.name, "arguments": "", "result": "", "error": ""})
        else:
            call = self._unanswered.pop(key)
        call["error" if tool.failed else "result"] = tool.text

    def _finish(self) -> Iterator[Record]:
        messages = self._messages
        if self._calls:
            if not messages or messages[-1]["role"] != "assistant":
                messages.append({"role": "assistant", "content": ""})
            messages[-1]["tool_calls"] = messages[-1].get("tool_calls", []) + self._calls
        if messages:
            yield self._record(messages)
        self._begin()

    def _record(self, messages: list[dict[str, Any]]) -> Record:
        time = max(self._start, self._time)
        self._turns_at_time = self._turns_at_time + 1 if time == self._time else 1
        self._time, self._created = time, max(time or self._now, self._created + 1)
        first = messages[0]
        identity = [self._user, self._session, time, self._turns_at_time, first["role"], first["content"]]
        id = "chat:" + blake2b(jsontext.encode(identity), digest_size=16).hexdigest()
        start = self._created / MICRO
        return new_record(
            id=id,
            span_id=id,
            trace_id=id,
            created=to_iso(start),
            messages=messages,
            metadata=self._metadata | {"user_id": self._user, "session_id": self._session},
            span_attributes={"name": "turn", "type": "task"},
            metrics={"start": start, "end": max(start, self._end / MICRO)},
            native={"format": "chat"} if time else {"format": "chat", "undated": True},
        )


def _repeated(history: list[Message], messages: list[Message], *, same_time: bool) -> int:
    """How many of a row's messages the session's previous row had already."""
    shared = min(len(history), len(messages))
    if any((old.role, old.text) != (new.role, new.text) for old, new in zip(history, messages, strict=False)):
        return 0
    # One turn logged twice over is a user saying the same thing again, unless the time is the same too.
    one_turn = len(history) == len(messages) and sum(message.role == "user" for message in messages) < 2
    return 0 if one_turn and not same_time else shared
