"""Sorts the entries of a chat log into conversations, on disk, however the file had them."""

import sqlite3
from collections import Counter
from collections.abc import Iterable, Iterator
from itertools import groupby, pairwise
from operator import itemgetter
from typing import Any

import msgspec

from apps.streams.readers.chat.entries import Entry

SCHEMA = "CREATE TABLE entries (session, user, time0, time1, position, side); CREATE TABLE bodies (body)"

_USER, _AGENT, _BOTH, _NEITHER = range(4)
_SIDES = {"user": _USER, "assistant": _AGENT}
_BATCH_ROWS = 2_000
_BATCH_BYTES = 4 * 2**20
_SURVEYED_ROWS = 20_000

_decode = msgspec.json.Decoder(Entry).decode


class Sorter:
    def __init__(self, database: sqlite3.Connection) -> None:
        self._database = database
        self._keys: list[tuple[Any, ...]] = []
        self._bodies: list[tuple[bytes]] = []
        self._size = 0

    def add(self, entry: Entry) -> bytes:
        """Returns the entry as it is stored."""
        side = _BOTH if entry.is_list or len(entry.messages) > 1 else _SIDES.get(entry.messages[0].role, _NEITHER)
        self._keys.append((entry.session, entry.user, *(entry.time or (None, None)), entry.position, side))
        self._bodies.append((body := msgspec.json.encode(entry),))
        self._size += len(body)
        if len(self._keys) == _BATCH_ROWS or self._size > _BATCH_BYTES:
            self._flush()
        return body

    def conversations(self, reading: int) -> Iterator[tuple[str, str, Iterator[tuple[int | None, Entry]]]]:
        """Each session and user with its entries and their times, oldest first. `reading` is from Dates.settle."""
        self._flush()
        time = f"time{reading}"
        self._borrow("user", f"user != '' AND side IN ({_USER}, {_BOTH})", "session", unless_known=True)
        self._borrow(time, f"{time} IS NOT NULL", "session, user", unless_known=False)
        ties, shuffled = self._survey(time)
        # Only the keys are sorted; the bodies stay where they are.
        self._database.execute(
            f"CREATE TABLE sorted AS SELECT session, user, {time}, position, side, rowid AS place FROM entries "
            f"ORDER BY session, user, {time}, position, rowid {ties}"
        )
        rows = self._database.execute(
            f"SELECT session, user, {time}, position, side, body "
            "FROM sorted CROSS JOIN bodies ON bodies.rowid = place ORDER BY sorted.rowid"
        )
        for (session, user), group in groupby(rows, itemgetter(0, 1)):
            ordered = (_questions_first if shuffled else iter)(group)
            yield session, user, ((row[2], _decode(row[5])) for row in ordered)

    def _flush(self) -> None:
        self._database.executemany("INSERT INTO entries VALUES (?, ?, ?, ?, ?, ?)", self._keys)
        self._database.executemany("INSERT INTO bodies VALUES (?)", self._bodies)
        self._keys, self._bodies, self._size = [], [], 0

    def _borrow(self, column: str, gives: str, within: str, *, unless_known: bool) -> None:
        """Give the rows that lack a value that of the nearest row above that has one, or else below.

        An agent's row often has no user, or the agent's own name there, so a user counts only if known from a giver.
        """
        execute = self._database.execute
        if execute(f"SELECT min({gives}) = max({gives}) FROM entries").fetchone()[0] != 0:
            return
        execute("DROP TABLE IF EXISTS givers")
        execute(
            f"CREATE TABLE givers AS SELECT session, user, rowid AS place, {column} AS gift FROM entries WHERE {gives}"
        )
        execute(f"CREATE INDEX by_place ON givers ({within}, place)")
        same = " AND ".join(f"{key} = entries.{key}" for key in within.split(", "))
        lacks = f"NOT ({gives})"
        if unless_known:
            execute("CREATE INDEX by_gift ON givers (session, gift)")
            lacks += f" AND NOT EXISTS (SELECT 1 FROM givers WHERE {same} AND gift = entries.{column})"
        execute(
            f"UPDATE entries SET {column} = coalesce("
            f"(SELECT gift FROM givers WHERE {same} AND place < entries.rowid ORDER BY place DESC LIMIT 1), "
            f"(SELECT gift FROM givers WHERE {same} AND place > entries.rowid ORDER BY place LIMIT 1), "
            f"{column}) WHERE {lacks}"
        )

    def _survey(self, time: str) -> tuple[str, bool]:
        """Whether rows with equal times run down or up the file, and whether the file has no order at all."""
        rows = self._database.execute(
            f"SELECT session, user, coalesce({time}, 0), coalesce(position, 0), side FROM entries "
            f"WHERE side != {_NEITHER} LIMIT {_SURVEYED_ROWS}"
        ).fetchall()
        steps: Counter[bool] = Counter()
        ends: Counter[tuple[int, int]] = Counter()
        for _, session in groupby(sorted(rows, key=itemgetter(0, 1)), itemgetter(0, 1)):
            runs = [list(run) for _, run in groupby(session, itemgetter(2, 3))]
            steps.update(earlier[0][2:4] > later[0][2:4] for earlier, later in pairwise(runs))
            ends.update((run[0][4], run[-1][4]) for run in runs)
        backwards, forwards = ends[_AGENT, _USER], ends[_USER, _AGENT]
        if steps:
            # A file may list its turns newest first and still put each question above its answer.
            newest_first = steps[True] > steps[False] and backwards >= forwards
        else:
            newest_first = backwards > 4 * forwards and rows[0][2] > rows[-1][2] > 0
        shuffled = min(steps[True], steps[False]) > steps.total() / 10
        return "DESC" if newest_first else "ASC", shuffled


def _questions_first(rows: Iterable[Any]) -> Iterator[Any]:
    """Turn round an answer and a question of the same moment, unless an earlier question awaits that answer."""
    waiting, held = False, None
    for row in rows:
        if held:
            swap = row[4] == _USER and row[2:4] == held[2:4]
            yield from (row, held) if swap else (held,)
            held = None
            if swap:
                continue
        if row[4] == _AGENT and not waiting:
            held = row
        else:
            waiting = row[4] == _USER or (waiting and row[4] == _NEITHER)
            yield row
    if held:
        yield held
