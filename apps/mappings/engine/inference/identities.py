"""Which values name the conversation, the user, the agent's version and the source."""

from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from functools import cached_property
from itertools import pairwise

from msgspec import Struct, structs

from apps.conversations.turns import AGENT, USER

from ..pointers import Pointer, scalar_text
from ..spans import is_trace_row, started
from .names import identity_hint, label_hint, may_be_identity
from .sample import Span
from .texts import Candidate, Source

_MAX_VALUE_LENGTH = 200
_SPANS_SEARCHED = 12
_STANDARD = ("/metadata/user_id", "/metadata/session_id", "/metadata/agent_version", "/metadata/environment")
_SCOPE_COSTS = {"current": 0.0, "root": 0.1, "trace": 0.6}
_PLACEHOLDERS = ("none", "null", "undefined", "unknown")


class Column(Struct):
    """One path's values, by the number of the turn."""

    scope: str
    path: str
    values: dict[int, str]
    has_numbers: bool = False

    @property
    def source(self) -> Source:
        return Source(self.path, "string" if self.has_numbers else "none", self.scope)


class Table:
    """The short values that go with each of some turns."""

    def __init__(self, turns: Sequence[Span], exchanges: Sequence[tuple[str, str]] = ()) -> None:
        """`exchanges` has each turn's question and reply, where those are known."""
        self.turns = turns
        self.exchanges = exchanges

    @cached_property
    def near(self) -> list[Column]:
        def root(turn: Span) -> list[Span]:
            return [span] if (span := turn.trace.root_of(turn)) and not turn.record["is_root"] else []

        return [*self._columns("current", lambda turn: [turn]), *self._columns("root", root)]

    @cached_property
    def far(self) -> list[Column]:
        def others(turn: Span) -> list[Span]:
            # The ids that a tool is given may be anybody's.
            spans = (span for span in turn.trace.by_id.values() if span.kind != "tool")
            kinds = {(span.name, span.kind, is_trace_row(span.record)): span for span in spans}
            return [*list(kinds.values())[:_SPANS_SEARCHED], *turn.trace.calls_beneath(turn)] if len(kinds) > 1 else []

        return list(self._columns("trace", others))

    @cached_property
    def links(self) -> list[tuple[int, int]]:
        """Pairs of turns of one conversation: the second has the first's question and reply in its history."""
        counts = Counter(self.exchanges)
        unique = {exchange: number for number, exchange in enumerate(self.exchanges) if counts[exchange] == 1}
        links = set()
        for number, turn in enumerate(self.turns if unique else ()):
            said = max((dialog.said for _, dialog in turn.dialogs), key=len, default=[])
            for (first, question), (second, reply) in pairwise(said):
                earlier = unique.get((question.strip(), reply.strip()), number)
                if (first, second) == (USER, AGENT) and started(self.turns[earlier].record) < started(turn.record):
                    links.add((earlier, number))
        return sorted(links)

    def sessions(self) -> list[Candidate]:
        return self._ranked(self._as_session)

    def users(self, session: Source | None) -> list[Candidate]:
        columns = (column for column in self._all(session) if session and column.source.path == session.path)
        sessions = next((column.values for column in columns if session and column.scope == session.scope), {})
        candidates = self._ranked(lambda column: self._as_user(column, sessions))
        return [candidate for candidate in candidates if not session or candidate.source.path != session.path]

    def labels(self, field: str) -> list[Candidate]:
        def judge(column: Column) -> tuple[float, str]:
            return label_hint(column.path, field), f"Its name says that it is the {field}."

        return self._ranked(judge, look_far=self._somewhere(_STANDARD[2 if field == "version" else 3]))

    def completed(self, candidates: list[Candidate], *, may_differ: bool = False) -> Candidate:
        """The best candidate, with another spelling as its fallback if that fills the gaps."""
        best = candidates[0]
        for other in candidates[1:] if best.found < len(self.turns) and best.source.scope != "trace" else ():
            if other.source.scope != best.source.scope:
                continue
            readings = ((best.source.read(turn), other.source.read(turn)) for turn in self.turns)
            values = [{value for value in pair if type(value) is str} for pair in readings]
            if (found := sum(map(bool, values))) > best.found and (may_differ or max(map(len, values)) == 1):
                transform = "none" if best.source.transform == other.source.transform == "none" else "string"
                source = structs.replace(best.source, fallback=other.source.path, transform=transform)
                return structs.replace(best, source=source, found=found)
        return best

    def _all(self, wanted: Source | None) -> list[Column]:
        return self.far if wanted and wanted.scope == "trace" else self.near

    def _somewhere(self, path: str) -> bool:
        pointer = Pointer(path)
        return any(pointer.get(span) for trace in {turn.trace for turn in self.turns} for span in trace.tree.working)

    def _ranked(self, judge: Callable[[Column], tuple[float, str]], *, look_far: bool = True) -> list[Candidate]:
        def judged(columns: list[Column]) -> list[Candidate]:
            found = []
            for column in columns:
                score, why = judge(column)
                if score > 0:
                    score += 0.25 * (column.path in _STANDARD) - _SCOPE_COSTS[column.scope]
                    score += 0.05 * column.path.startswith("/metadata/")
                    example = next(iter(column.values.values()))
                    found.append(Candidate(column.source, score, len(column.values), example, why))
            return found

        candidates = judged(self.near)
        if look_far and not any(candidate.found * 4 > 3 * len(self.turns) for candidate in candidates):
            candidates += judged(self.far)
        return sorted(candidates, key=_rank)

    def _columns(self, scope: str, holders: Callable[[Span], list[Span]]) -> Iterator[Column]:
        columns: dict[str, Column] = {}
        unusable: set[str] = set()
        for number, turn in enumerate(self.turns):
            for span in holders(turn):
                for path, value in span.contents.scalars.items():
                    if type(value) in (bool, float) or path in unusable or path in span.contents.transforms:
                        continue
                    text = scalar_text(value) or ""
                    column = columns.get(path) or columns.setdefault(path, Column(scope, path, {}))
                    column.has_numbers |= type(value) is int
                    if len(text) > _MAX_VALUE_LENGTH or "\n" in text or column.values.setdefault(number, text) != text:
                        unusable.add(path)
        for path, column in columns.items():
            if path not in unusable and not all(text.lower() in _PLACEHOLDERS for text in column.values.values()):
                yield column

    def _agreement(self, column: Column) -> tuple[int, int]:
        """Of the links whose turns both have a value, how many have the same one, and how many there are."""
        values = column.values
        same = [values[first] == values[second] for first, second in self.links if first in values and second in values]
        return sum(same), len(same)

    def _as_session(self, column: Column) -> tuple[float, str]:
        hint = _named(column, "session")
        if not hint and (_named(column, "user") or not _looks_like_ids(column)):
            return 0, ""
        same, links = self._agreement(column)
        distinct = len(set(column.values.values()))
        if hint and links > 1 and same * 3 < links:
            # Stock exchanges link strangers, so this only lets a value that does follow the links win.
            return 0.75, "Its name says that it is the conversation."
        follows = links > 0 and same >= 0.8 * links and distinct > 1
        because = f"it stays the same in {same} of {links} pairs of turns that continue one another"
        if hint:
            is_constant = distinct == 1 and len(column.values) > 3
            why = "Its name says that it is the conversation" + (f", and {because}." if follows else ".")
            return hint + follows - 1.5 * is_constant, why
        conversations = len(self.turns) - len({later for _, later in self.links})
        if follows and links > 1 and distinct * 2 > conversations:
            return 1 + 0.5 * min(distinct / conversations, 1), f"It differs between conversations, and {because}."
        return 0, ""

    def _as_user(self, column: Column, sessions: dict[int, str]) -> tuple[float, str]:
        hint = _named(column, "user")
        if not hint and (_named(column, "session") or not _looks_like_ids(column)):
            return 0, ""
        pairs = {(sessions[number], value) for number, value in column.values.items() if number in sessions}
        conversations = len({session for session, _ in pairs})
        distinct = len(set(column.values.values()))
        is_steady = len(pairs) == conversations
        recurs = is_steady and distinct < conversations
        because = "it stays the same within a conversation and comes back in others"
        if hint:
            why = "Its name says that it is the user" + (f", and {because}." if recurs else ".")
            # A chat may have several people in it, but a value that changes with every turn would split every one.
            splits = len(pairs) > 1.5 * conversations
            return (0 if splits else hint + 0.5 * recurs - 1.5 * (distinct == 1 and conversations > 3)), why
        if recurs and distinct > 2 and distinct * 2 > conversations:
            return 1, f"It looks like an id, and {because}."
        return 0, ""


def _rank(candidate: Candidate) -> tuple[bool, float, int, str]:
    """The standard key wins even if it is rarer: anonymous turns have an account or a release too."""
    path = candidate.source.path
    is_standard = path in _STANDARD and candidate.score > 4 and candidate.found > 2
    return not is_standard, -candidate.score * candidate.found, len(path), path


def _named(column: Column, field: str) -> float:
    hint = identity_hint(column.path, field)
    # A bare `user` or `chat` may be what was said.
    is_speech = hint in (2, 4) and any(text.count(" ") > 2 for text in column.values.values())
    return 0 if is_speech else hint


def _looks_like_ids(column: Column) -> bool:
    return may_be_identity(column.path) and all(
        len(text) > 2 and " " not in text and ("@" in text or any(map(str.isdigit, text)))
        for text in column.values.values()
    )
