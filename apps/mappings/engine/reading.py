"""One record on its way through a rule: what was read, from where, and what stands in its way."""

from typing import Any, NamedTuple

from apps.connections.providers.records import Record
from apps.conversations.turns import NewMessage, NewTurn

from .compile import Field, Rule
from .outcomes import Disposition, Outcome
from .pointers import Pointer
from .references import MALFORMED, NOT_CAPTURED, Captured, capture
from .spans import SpanTree, has_ended
from .values import Fault

_FIELDS_OF_THE_SPEAKER = ("input", "output", "shadow", "timestamp", "completion")


class Reading:
    """The class attributes are the state of a record that nothing has happened to yet."""

    rules: tuple[Rule, ...] = ()
    """Those that the record matched."""

    errors: tuple[str, ...] = ()
    diagnostics: tuple[str, ...] = ()
    waiting = False
    """Whether something that has yet to arrive may remove the errors."""

    excluded = False
    retry_at: float | None = None
    turn: NewTurn | None = None
    captured = NOT_CAPTURED
    branch = ""
    sequence: int | None = None
    already_known = 0
    """How many of a history's messages other records had."""

    def __init__(self, record: Record, tree: SpanTree) -> None:
        self.record = record
        self.speaker = record
        """The span that holds the turn's messages."""
        self.tree = tree
        self.messages: list[NewMessage] = []
        self.values: dict[str, tuple[Any, Pointer | None]] = {}

    def hold(self, code: str) -> None:
        if code not in self.errors:
            self.errors += (code,)

    def wait(self, code: str) -> None:
        self.waiting = True
        if code not in self.errors:
            self.errors = (code, *self.errors)

    def exclude(self, code: str) -> None:
        self.excluded, self.errors = True, (code,)

    def note(self, code: str) -> None:
        if code not in self.diagnostics:
            self.diagnostics += (code,)

    def outcome(self, *, final: bool) -> Outcome:
        if not self.errors:
            return Outcome(disposition=Disposition.READY, turn=self.turn)
        if self.excluded:
            return Outcome(disposition=Disposition.EXCLUDED, errors=self.errors[:1])
        if self.waiting and not final:
            return Outcome(disposition=Disposition.PENDING, errors=self.errors, retry_at=self.retry_at)
        return Outcome(disposition=Disposition.HELD, errors=self.errors)

    def required(self, field: Field, *, may_be_absent: bool = False) -> Any:
        """The field's value. Without one it gives None, and the record does not become ready."""
        if field.scope == "current" and self.speaker is self.record:
            value, _ = self.values[field.name] = field.read(self.record)
            if type(value) is not Fault:
                return value
            may_arrive = False
        else:
            value, may_arrive = self._read(field)
            if type(value) is _Lack:
                (self.wait if may_arrive else self.hold)(value.code)
                return None
            if type(value) is not Fault:
                return value
        if value is Fault.TOOL_STEP:
            self.exclude(value.value)
        elif value is Fault.MISSING and field.name == "completion" and field.pointers:
            self.wait("not_finished")
        elif value not in (Fault.MISSING, Fault.FAILED) or may_arrive or not may_be_absent:
            (self.wait if may_arrive else self.hold)(value.value.format(field.name))
        return None

    def optional(self, field: Field) -> str:
        if field.constant or not field.pointers:
            return field.constant
        value, _ = self._read(field)
        if type(value) is str:
            return value
        if value is not Fault.MISSING:
            self.note(value.code if type(value) is _Lack else value.value.format(field.name))
        return ""

    def references(self, rule: Rule) -> Captured:
        field = rule.fields["references"]
        if not field.pointers:
            return NOT_CAPTURED
        value, _ = self._read(field)
        if type(value) is _Lack:
            self.note(value.code)
            return ("ambiguous" if value.code.endswith("_ambiguous") else "unresolvable"), ()
        if value is Fault.MISSING:
            return NOT_CAPTURED
        if type(value) is Fault:
            return ("ambiguous", ()) if value is Fault.AMBIGUOUS else MALFORMED
        if field.related and (rule.response_id and rule.response_id.get(self.span_of(field))) != self._answer_id(rule):
            return "unresolvable", ()
        return capture(value, rule)

    def span_of(self, field: Field) -> Record | None:
        """The span that a field's scope names, if it names exactly one."""
        spans = self._spans(field)
        return spans[0] if len(spans) == 1 else None

    def _answer_id(self, rule: Rule) -> str:
        return (self.span_of(rule.fields["output"]) or self.speaker)["span_id"]

    def _spans(self, field: Field) -> list[Record]:
        if field.related:
            return self.tree.related_to(self.record, field.related)
        return self.tree.roots_of(self.record) if field.scope == "root" else [self.speaker]

    def _read(self, field: Field) -> tuple[Any, bool]:
        """A value, a Fault or a _Lack, and whether waiting may change that."""
        if field.scope == "current" or not field.pointers:
            if self.speaker is self.record:
                found = field.read(self.record)
            else:
                found = self.tree.read(field, self.speaker)
                if found[0] is Fault.MISSING and field.name not in _FIELDS_OF_THE_SPEAKER:
                    found = field.read(self.record)
            self.values[field.name] = found
            return found[0], False
        if field.scope == "trace":
            value, _ = found = self.tree.single_value(field)
            if not self.tree.complete and value is not Fault.AMBIGUOUS:
                return _Lack("trace_incomplete"), True
            self.values[field.name] = found
            return value, value is Fault.MISSING
        spans = self._spans(field)
        kind = "related" if field.related else "root"
        if len(spans) > 1:
            return _Lack(f"{kind}_ambiguous"), False
        if not self.tree.complete and (field.related or not spans):
            return _Lack("trace_incomplete"), True
        if not spans:
            return _Lack(f"{kind}_missing"), True
        span = spans[0]
        value, _ = self.values[field.name] = self.tree.read(field, span)
        return value, value is Fault.MISSING and not has_ended(span)


class _Lack(NamedTuple):
    """A scope that names no single span."""

    code: str
