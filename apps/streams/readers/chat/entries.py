"""A row of a chat log (a message, a turn or a whole conversation) as messages, with who wrote them and when."""

from collections.abc import Iterator
from typing import Any

import msgspec

from apps.connections.providers.records import MAX_ID_LENGTH
from apps.connections.providers.values import as_list, as_object, decode_text
from apps.core.hashing import digest
from apps.streams.readers.chat.columns import Columns, find_columns, message_list_key
from apps.streams.readers.chat.messages import (
    BadRow,
    Message,
    read_calls,
    read_content,
    read_learnings,
    read_message,
    unwrapped,
)
from apps.streams.readers.dates import Dates, Moment
from apps.streams.readers.rows import Notes

_REPLY_KEYS = ("response", "completion", "output", "answer", "reply")
_TOOL_KEYS = frozenset({"tool_calls", "toolCalls", "tool_call_id", "function_call"})
_ID_KEYS = ("id", "uuid", "ID", "Id", "_id")
_UNIQUE_ID_LENGTH = 16


class Entry(msgspec.Struct, array_like=True, gc=False):
    messages: list[Message]
    metadata: dict[str, Any]
    session: str
    user: str
    time: Moment | None
    position: int | None
    learnings: Any = None
    is_list: bool = False  # It may repeat the session's earlier messages.
    alone: bool = False  # It is a session of its own, even beside an identical entry.


class EntryReader:
    def __init__(self, dates: Dates, notes: Notes) -> None:
        self._dates = dates
        self._notes = notes

    def read(self, row: Any, line: int) -> list[Entry]:
        """Raises BadRow."""
        if type(row) is list:
            row = {"messages": row}
        if type(row) is not dict:
            raise BadRow("The row is not a JSON object.")
        if "metadata" in row and type(metadata := decode_text(row["metadata"])) is dict:
            row = metadata | {key: value for key, value in row.items() if key != "metadata"}
        if key := message_list_key(row):
            return self._conversation(row, key, line)
        columns = find_columns(tuple(row))
        if not (columns.is_table or "role" in row):
            raise BadRow("The row has no list of messages, no role with a text, and no question with an answer.")
        entry = self._entry(row, columns, line)
        entry.messages = self._messages(row, columns, entry.time, line)
        if not entry.session and columns.is_turn:
            if columns.session or not entry.user:
                self._stand_alone(entry, row)
        elif not entry.session and columns.session:
            raise BadRow(f'The message has no session: "{columns.session}" is empty.')
        if not entry.messages:
            raise BadRow("The row has no text.")
        return [entry]

    def _conversation(self, row: dict[str, Any], key: str, line: int) -> list[Entry]:
        items = row[key]
        if not all(type(item) is dict for item in items):
            raise BadRow("An item of the list of messages is not a JSON object.")
        outer = {name: value for name, value in row.items() if name != key}
        columns = find_columns(tuple(outer))
        first = find_columns(tuple(items[0]))
        if not columns.session and first.session and items[0][first.session]:
            return [entry for item in items for entry in self.read(outer | item, line)]
        entry = self._entry(outer, columns, line)
        entry.is_list = True
        entry.learnings = read_learnings(outer, columns)
        entry.messages = list(self._listed(items, entry, line))
        if entry.messages and entry.messages[-1].role == "user":
            entry.messages += _separate_reply(outer)
        if not entry.messages:
            raise BadRow("The conversation has no message from a user or an agent.")
        entry.time = entry.time or next((message.time for message in entry.messages if message.time), None)
        if not entry.session:
            self._stand_alone(entry, row)
        return [entry]

    def _listed(self, items: list[dict[str, Any]], entry: Entry, line: int) -> Iterator[Message]:
        for item in items:
            if "content" not in item:
                item = unwrapped(item)
            columns = find_columns(tuple(item))
            time = self._time(item, columns, line) if columns.time or columns.date else None
            for message in self._messages(item, columns, time, line):
                if columns.user and not entry.user and message.role == "user":
                    entry.user = _identifier(item[columns.user])
                if message.role != "system":
                    yield message

    def _messages(self, row: dict[str, Any], columns: Columns, time: Moment | None, line: int) -> list[Message]:
        if not columns.is_turn:
            message = read_message(row, columns)
            message.time = time
            return [message] if message.text.strip() or message.tools or message.role == "system" else []
        tools = read_calls(row)
        question, answer = read_content(row[columns.question], []), read_content(row[columns.answer], tools)
        end = self._moment(row[columns.end], line) if columns.end and time else None
        reply = Message("assistant", answer, end, tools, read_learnings(row, columns))
        return [
            message for message in (Message("user", question, time), reply) if message.text.strip() or message.tools
        ]

    def _entry(self, row: dict[str, Any], columns: Columns, line: int) -> Entry:
        get = row.get
        metadata = {key: value for key in columns.others if key not in _TOOL_KEYS and (value := row[key]) != ""}
        for name, key in (("agent_version", columns.version), ("environment", columns.environment)):
            if key and (value := _identifier(row[key])):
                metadata[name] = value
        time = self._time(row, columns, line)
        position = str(get(columns.position)).strip() if columns.position else ""
        # A bare id may well be random, so it only breaks ties between equal times.
        ordered = position.isdecimal() and len(position) < 19 and (time or columns.position not in _ID_KEYS)
        session = _identifier(row[columns.session]) if columns.session else ""
        user = _identifier(row[columns.user]) if columns.user else ""
        return Entry([], metadata, session, user, time, int(position) if ordered else None)

    def _stand_alone(self, entry: Entry, row: dict[str, Any]) -> None:
        id = next((_identifier(row[key]) for key in _ID_KEYS if key in row), "")
        if entry.is_list and len(id) >= _UNIQUE_ID_LENGTH:
            entry.session = id
            return
        # Short ids, such as 1 or conv-1, come round again in the next file.
        content = digest([entry.user, entry.time, entry.messages, entry.metadata])
        entry.session, entry.alone = f"{id[:40] or 'chat'}-{content[:20]}", True
        self._notes.add("Rows without a session id were each read as a conversation of their own.")

    def _time(self, row: dict[str, Any], columns: Columns, line: int) -> Moment | None:
        clock = row[columns.time] if columns.time else None
        day = row[columns.date] if columns.date else None
        if type(day) is str and type(clock) is str and ":" in clock[:4]:
            return self._moment(f"{day} {clock}", line)
        return self._moment(clock or day, line)

    def _moment(self, value: Any, line: int) -> Moment | None:
        if value is None or (type(value) is str and value.strip() in ("", "NULL", "null", "NaT", "N/A", "NA", "-")):
            return None
        try:
            return self._dates.read(value, line)
        except ValueError:
            raise BadRow(f'"{str(value)[:60]}" is not a date and time. Write it as 2026-02-01T09:30:00Z.') from None


def _separate_reply(row: dict[str, Any]) -> list[Message]:
    """Logs of model requests keep the reply beside the messages that were sent."""
    reply = next((row[key] for key in _REPLY_KEYS if row.get(key)), None)
    if choices := as_list(as_object(reply).get("choices")):
        reply = as_object(choices[0]).get("message")
    text = read_content(reply, []) if type(reply) is not dict or "content" in reply else ""
    return [Message("assistant", text)] if text.strip() else []


def _identifier(value: Any) -> str:
    if type(value) is dict:
        value = value.get("id")
    text = value.strip() if type(value) is str else str(value) if type(value) in (int, float) else ""
    if len(text) > MAX_ID_LENGTH:
        raise BadRow(f"An id is longer than {MAX_ID_LENGTH} characters.")
    return text
