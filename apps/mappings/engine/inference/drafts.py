"""One proposed rule, with the reason for each of its choices."""

from collections.abc import Sequence
from typing import Any

from msgspec import structs, to_builtins

from apps.conversations.turns import USER

from ..dialects import INTERNAL_ROLES
from ..pointers import Pointer, opened
from .conditions import Condition
from .identities import Table
from .learnings import find_references, find_shadow
from .names import identity_hint, is_sequence
from .sample import Span
from .texts import Candidate, Source
from .turns import Plan

_TRACE_ID = "/root_span_id"
_EXAMINED = 100
_LONG_CONVERSATION = 5
_CHAT_KEYS = {"user": "user_id", "session": "session_id", "version": "agent_version", "source": "environment"}
_FIELDS = ("user", "session", "input", "output", "version", "references", "source", "timestamp", "completion")


class Draft:
    def __init__(self, turns: Sequence[Span], alike: Sequence[Span] = ()) -> None:
        self.turns = turns
        self.alike = alike
        self.when: list[Condition] = []
        self.sources: dict[str, Source] = {}
        self.settings: dict[str, Any] = {}
        self.evidence: dict[str, str] = {}
        self.warnings: list[str] = []
        self.choose("timestamp", Source("/created"), "Every record has its start here.")
        self.choose("completion", Source("/metrics/end"), "A record has an end once it is finished.")

    def choose(self, field: str, source: Source, why: str) -> None:
        self.sources[field], self.evidence[field] = source, why

    def take(self, field: str, candidate: Candidate | None) -> None:
        if candidate:
            where = {"root": " It is on the root span.", "trace": " It is on other spans of the trace."}
            self.choose(field, candidate.source, candidate.why + where.get(candidate.source.scope, ""))

    def rule(self, name: str) -> dict[str, Any]:
        fields: dict[str, Any] = {field: {} for field in _FIELDS} | to_builtins(self.sources)
        return {"name": name, "when": self.when, "fields": fields, **self.settings}

    def needs_version_3(self) -> bool:
        # Only version 3 reads every dialect of message that the sample was read with.
        if self.settings.get("turn_layout") == "history_append" or not self._has_plain_events():
            return True
        for field, source in self.sources.items():
            transform = source.transform
            if (
                source.scope == "trace"
                or transform.startswith("last_")
                or (transform == "json" and field != "references")
            ):
                return True
        paths = [(source.scope, path) for source in self.sources.values() for path in (source.path, source.fallback)]
        paths += [(condition.get("scope", "current"), condition["path"]) for condition in self.when]
        return any(
            Pointer(path, opens_text=False).get(span.record) is None and Pointer(path).get(span.record) is not None
            for scope, path in paths
            for turn in self.turns[:_EXAMINED]
            if path and (span := turn.trace.root_of(turn) if scope == "root" else turn)
        )

    def _has_plain_events(self) -> bool:
        if "event_message_path" not in self.settings:
            return True
        message, sequence = (self.settings[f"event_{part}_path"] for part in ("message", "sequence"))
        role, content, number = (
            Pointer(path, opens_text=False) for path in (f"{message}/role", f"{message}/content", sequence)
        )
        return all(
            role.get(event) in ("user", "assistant", *INTERNAL_ROLES)
            and None not in (content.get(event), number.get(event))
            for event in (turn.record for turn in self.turns)
        )


def table_of(plan: Plan) -> Table:
    turns = plan.turns[:_EXAMINED]
    return Table(turns or plan.alike[:_EXAMINED], [plan.exchange(turn) for turn in turns])


def span_draft(plan: Plan) -> Draft:
    draft = Draft(plan.turns or plan.alike, plan.alike)
    draft.take("input", plan.question)
    draft.take("output", plan.answer)
    table = table_of(plan)
    _add_context(draft, table)
    draft.take("shadow", find_shadow(table.turns))
    if extra := _unremembered_calls(table):
        draft.warnings.append(
            f"Some sampled model calls ({extra}) are followed in their trace by one that does not continue from them. "
            "If those are steps and not turns, log a span around each turn with the user's words and the reply."
        )
    if _logs_whole_conversations(plan, table, draft.sources["session"]):
        path = plan.question.source.path
        draft.settings |= {"turn_layout": "history_append", "messages_path": path, "history_unbranched": True}
        del draft.sources["input"], draft.evidence["input"]
        draft.evidence["messages_path"] = "It holds whole conversations, whose earlier turns have no span of their own."
    return draft


def chat_draft(spans: Sequence[Span]) -> Draft:
    draft = Draft(spans)
    draft.when = [{"path": "/native/format", "op": "eq", "values": ["chat"]}]
    draft.settings = {"turn_layout": "turn_array", "messages_path": "/messages", "allow_user_only": True}
    draft.evidence["messages_path"] = "Each record of a chat log has the messages of one turn here."
    # The reader has settled these already, and the next file may have labels that this one lacks.
    for field, key in _CHAT_KEYS.items():
        draft.choose(field, Source(f"/metadata/{key}"), f"A chat log's {field} is always put here.")
    return draft


def event_draft(spans: Sequence[Span]) -> Draft | None:
    """A rule for spans that each hold one numbered message, if both the user and the agent have some."""
    holders: dict[str, list[Span]] = {}
    for span in spans[: _EXAMINED * 10]:
        for path, dialog in span.contents.dialogs.items():
            if len(dialog.said) == 1 and type(opened(Pointer(path).get(span.record))) is dict:
                holders.setdefault(path, []).append(span)
    for path, events in holders.items():
        counters = (counter for counter in events[0].contents.scalars if is_sequence(counter))
        counter = next(
            (each for each in counters if all(type(e.contents.scalars.get(each)) is int for e in events)), ""
        )
        if counter and len({event.contents.dialogs[path].said[0][0] for event in events}) == 2:
            draft = Draft(events)
            draft.settings = {"turn_layout": "message_event", "history_unbranched": True}
            draft.settings |= {"event_message_path": path, "event_sequence_path": counter}
            draft.when = [{"path": path, "op": "exists"}]
            draft.evidence["event_message_path"] = "Each of these spans has one message here."
            draft.evidence["event_sequence_path"] = "It is a whole number whose name says that it is a position."
            _add_context(draft, Table(events[:_EXAMINED]))
            return draft
    return None


def _add_context(draft: Draft, table: Table) -> None:
    add_identities(draft, table)
    if found := find_references(table.turns):
        draft.take("references", found[0])
        draft.settings |= found[1]
    else:
        _expect(draft, "references", "/metadata/reflexio/retrieved_learnings", "json")


def add_identities(draft: Draft, table: Table) -> None:
    _add_session(draft, table)
    _add_user(draft, table)
    for field in ("session", "user"):
        source = draft.sources[field]
        is_stand_in = source.path == _TRACE_ID or (field == "user" and source == draft.sources["session"])
        if not is_stand_in and not identity_hint(source.path, field):
            draft.warnings.append(f"{source.path} behaves like a {field} id, but is not named as one. Check it.")
    for field in ("version", "source"):
        if candidates := table.labels(field):
            draft.take(field, table.completed(candidates, may_differ=True))
        else:
            _expect(draft, field, f"/metadata/{_CHAT_KEYS[field]}", "string")


def _expect(draft: Draft, field: str, path: str, transform: str) -> None:
    """A label that the sample lacks may be in the rest of the traffic, or be added later. Its absence holds nothing."""
    scope = "root" if draft.sources["session"].scope == "root" else "current"
    draft.choose(field, Source(path, transform, scope), "No sampled turn has this. Any that does will have it here.")


def _add_session(draft: Draft, table: Table) -> None:
    if not (candidates := table.sessions()):
        draft.choose("session", Source(_TRACE_ID), "No session id was found, so each trace is a conversation.")
        draft.warnings.append(
            "No session id was found, so each trace counts as its own conversation. "
            "To join turns, log a session id or map the value that you use as one."
        )
        return
    session = table.completed(candidates)
    draft.take("session", session)
    lacking = len(table.turns) - session.found
    if _is_usual(lacking, table) and not session.source.fallback and session.source.scope != "trace":
        draft.sources["session"] = structs.replace(session.source, fallback=_TRACE_ID)
        draft.warnings.append(f"{_share(lacking, table)} no session id. Each of their traces counts as a conversation.")
    elif lacking:
        draft.warnings.append(f"{_share(lacking, table)} no session id and will be held.")


def _add_user(draft: Draft, table: Table) -> None:
    session = draft.sources["session"]
    if not (candidates := table.users(session)):
        draft.choose("user", session, "No user id was found, so the session id stands in for it.")
        draft.warnings.append("No user id was found, so each conversation counts as having its own user.")
        return
    user = table.completed(candidates)
    draft.take("user", user)
    lacking = len(table.turns) - user.found
    if _is_usual(lacking, table) and _can_stand_in(session, user.source, table):
        transform = "none" if user.source.transform == session.transform else "string"
        path = _TRACE_ID if session.fallback == _TRACE_ID and _lacks_both(session, user.source, table) else session.path
        draft.sources["user"] = structs.replace(user.source, fallback=path, transform=transform)
        draft.warnings.append(f"{_share(lacking, table)} no user id. Their conversations each count as another user's.")
    elif lacking:
        draft.warnings.append(f"{_share(lacking, table)} no user id and will be held.")


def _is_usual(lacking: int, table: Table) -> bool:
    """Whether so many turns lack an id that it is how the app works, and not a fault to look into."""
    return lacking > 2 and lacking * 4 >= len(table.turns)


def _can_stand_in(session: Source, user: Source, table: Table) -> bool:
    """Not if a user signs in during a conversation: it would be split in two."""
    if user.fallback or user.scope == "trace" or (session.scope != user.scope and session.path != _TRACE_ID):
        return False
    states = {(session.read(turn), type(user.read(turn)) is str) for turn in table.turns}
    return len(states) == len({conversation for conversation, _ in states})


def _lacks_both(session: Source, user: Source, table: Table) -> bool:
    own = structs.replace(session, fallback="")
    return all(type(own.read(turn)) is not str for turn in table.turns if type(user.read(turn)) is not str)


def _share(count: int, table: Table) -> str:
    return f"{count} of {len(table.turns)} sampled turns {'has' if count == 1 else 'have'}"


def _unremembered_calls(table: Table) -> int:
    last = {turn.trace: turn for turn in table.turns}
    remembered = {first for first, _ in table.links}
    return sum(
        turn.kind == "llm" and turn is not last[turn.trace] and number not in remembered
        for number, turn in enumerate(table.turns)
    )


def _logs_whole_conversations(plan: Plan, table: Table, session: Source) -> bool:
    """Whether a span is logged once for a conversation, so that taking its last turn would lose the others."""
    path = plan.question.source.path
    dialogs = [dialog for turn in plan.turns[:_EXAMINED] if (dialog := turn.contents.dialogs.get(path))]
    lengths = [sum(role == USER for role, _ in dialog.said) for dialog in dialogs]
    if (
        max(lengths, default=0) < 2
        or table.links
        or session.scope == "trace"
        or plan.question.source.scope != "current"
    ):
        return False
    if len({session.read(turn) for turn in table.turns}) < len(table.turns):
        return False
    # Where every turn is logged, some of the sampled ones are early turns.
    return path == plan.answer.source.path or (min(lengths) >= _LONG_CONVERSATION and session.path != _TRACE_ID)
