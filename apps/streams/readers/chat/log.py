"""A chat log as records. Its rows wait on disk until the file ends, since any row may belong before any other."""

from collections.abc import Iterable, Iterator
from hashlib import sha256
from itertools import chain

from msgspec.json import decode, encode

from apps.connections.providers.records import Record
from apps.core.hashing import digest
from apps.streams.readers.chat.entries import Entry, EntryReader
from apps.streams.readers.chat.messages import BadRow
from apps.streams.readers.chat.ordering import SCHEMA, Sorter
from apps.streams.readers.chat.turns import Conversation
from apps.streams.readers.dates import MICRO, Dates
from apps.streams.readers.rows import BrokenFile, Notes, Row, Unreadable, unreadable
from apps.streams.readers.spill import scratch_database

Timed = Iterator[tuple[int | None, Entry]]


def chat_records(rows: Iterable[Row], notes: Notes, *, dates: Dates, now: float) -> Iterator[Record]:
    broken = None
    with scratch_database(f"{SCHEMA}; CREATE TABLE bad (record)") as database:
        reader, sorter, nameless = EntryReader(dates, notes), Sorter(database), sha256()
        try:
            for row in rows:
                try:
                    if type(row.value) is Unreadable:
                        raise BadRow
                    entries = reader.read(row.value, row.line)
                except BadRow as error:
                    database.execute("INSERT INTO bad VALUES (?)", [encode(unreadable(row, str(error)))])
                    continue
                for entry in entries:
                    body = sorter.add(entry)
                    if not entry.session:
                        nameless.update(body)
        except BrokenFile as error:
            broken = error
        reading, clock = dates.settle(), round(now * MICRO)
        for session, user, timed in sorter.conversations(reading):
            for name, members in _sessions(session, user, timed, nameless.hexdigest(), notes):
                for record in Conversation(name, user, reading=reading, now=clock).records(members):
                    if "undated" in record["native"]:
                        notes.add("Messages without a time were dated to the moment of the import.")
                    yield record
            if not user:
                notes.add("Conversations without a user id have their session id as the user.")
        yield from (decode(data) for (data,) in database.execute("SELECT * FROM bad"))
    if broken:
        raise broken


def _sessions(session: str, user: str, entries: Timed, file_digest: str, notes: Notes) -> Iterator[tuple[str, Timed]]:
    time, first = next(entries)
    entries = chain([(time, first)], entries)
    if first.alone:
        for copy, entry in enumerate(entries, 1):
            yield session if copy == 1 else f"{session}-{copy}", iter([entry])
    elif session:
        yield session, entries
    elif user:
        notes.add("The file has no session ids, so each user's messages were read as one conversation.")
        yield user, entries
    else:
        notes.add("The file has no session or user ids, so its messages were read as one conversation.")
        # A first message and its time name a conversation even as it grows. Without a time, only the whole does.
        name = digest([time, first.messages[0].text]) if time else file_digest
        yield f"chat-{name[:20]}", entries
