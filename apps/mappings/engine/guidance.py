"""Advice on a mapping's fields, with the values in the sample that could fill them."""

from collections.abc import Iterator, Sequence
from typing import Any

from .compile import CompiledMapping, Rule
from .inference.identities import Table
from .inference.sample import SampledTrace, Span
from .inference.texts import Candidate, text_candidates
from .reading import Reading
from .reasons import explain
from .spans import SpanTree
from .values import shortened

_EXAMINED = 8
_MAX_CANDIDATES = 5
_EXAMPLE_LENGTH = 120
_GUIDED = ("user", "session", "input", "output")


def field_guidance(mapping: CompiledMapping, readings: Sequence[Reading]) -> list[dict[str, Any]]:
    guidance = []
    for rule in mapping.rules:
        own = [reading for reading in readings if reading.rules == (rule,) and not reading.excluded]
        finder = _Finder(rule)
        for code, message, fields, examples in _concerns(rule, own):
            candidates = [candidate for field in fields for candidate in finder.candidates(field, examples)]
            prefix = f"{rule.name}: " if len(mapping.rules) > 1 else ""
            guidance.append({"code": code, "message": prefix + message, "candidates": candidates})
    return guidance


def _concerns(rule: Rule, readings: list[Reading]) -> Iterator[tuple[str, str, Sequence[str], list[Reading]]]:
    """Each is a code, a message, the fields that it is about and the readings that show it."""
    user, session = rule.fields["user"], rule.fields["session"]
    turns = [reading.turn for reading in readings if reading.turn]
    effect = "so each user has exactly one conversation. Map separate ids if the traces have them."
    if (
        user.pointers
        and session.pointers
        and (user.scope, user.pointers[0].path) == (session.scope, session.pointers[0].path)
    ):
        yield "identity_path_collision", f"User and session read the same path, {effect}", _GUIDED[:2], readings
    elif turns and all(turn.user_id == turn.session_id for turn in turns):
        yield "identity_equals_session", f"User and session are always equal here, {effect}", _GUIDED[:2], readings
    for field in _GUIDED:
        for code in (f"missing_{field}", f"invalid_{field}", f"ambiguous_{field}"):
            if lacking := [reading for reading in readings if code in reading.errors]:
                title, advice = explain(code)
                yield code, f"{title} in {len(lacking)} of {len(readings)} records. {advice}", [field], lacking
    if turns and not any(turn.agent_version for turn in turns):
        message = "No turn has an agent version, so versions cannot be compared. Map one, or set a constant."
        yield "missing_version", message, ["version"], readings


class _Finder:
    def __init__(self, rule: Rule) -> None:
        self.rule = rule
        self.traces: dict[SpanTree, SampledTrace] = {}
        self.tables: dict[tuple[Reading, ...], Table] = {}

    def candidates(self, field: str, readings: list[Reading]) -> list[dict[str, Any]]:
        examined = tuple(readings[:_EXAMINED])
        if examined not in self.tables:
            self.tables[examined] = Table([self._span(reading) for reading in examined])
        table, current = self.tables[examined], self.rule.fields[field]
        in_use = {(current.scope, pointer.path) for pointer in current.pointers}
        return [
            {
                "rule_name": self.rule.name,
                "field": field,
                "scope": each.source.scope,
                "path": each.source.path,
                "transform": each.source.transform,
                "example": shortened(each.example, _EXAMPLE_LENGTH),
                "found": each.found,
                "examined": len(examined),
                "reason": each.why,
            }
            for each in _search(table, field)
            if field in ("input", "output")
            or (each.source.scope, each.source.path) not in in_use
            or each.source.transform != "none"
        ][:_MAX_CANDIDATES]

    def _span(self, reading: Reading) -> Span:
        if reading.tree not in self.traces:
            self.traces[reading.tree] = SampledTrace(reading.tree)
        return self.traces[reading.tree].span(reading.speaker)


def _search(table: Table, field: str) -> list[Candidate]:
    if field in ("input", "output"):
        return text_candidates(table.turns, field)
    return table.sessions() if field == "session" else table.users(None) if field == "user" else table.labels(field)
