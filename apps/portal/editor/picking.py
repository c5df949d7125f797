"""What a clicked value can be used for."""

from collections.abc import Iterator
from typing import Any, NamedTuple

from apps.connections.providers.records import Record
from apps.mappings.engine.dialects import read_message
from apps.mappings.engine.pointers import Pointer, opened, scalar_text
from apps.mappings.engine.values import Fault, shortened
from apps.mappings.language import Predicate
from apps.portal.editor.drafts import Draft
from apps.portal.editor.examples import Examples
from apps.portal.editor.rows import condition, new_rule
from apps.portal.editor.ways import Rule, Way, fits, ways_to_read
from apps.portal.editor.wording import CHOICES, FIELDS, scope_in_words

_MAX_LENGTH = Predicate().fields["path"].max_length  # type: ignore[attr-defined]
_SHOWN = 60


class Use(NamedTuple):
    key: str
    heading: str
    label: str
    detail: str
    rule: Rule
    """The rule as it would then be."""

    is_needed: bool = False
    """The example is held for the lack of it."""

    adds_rule: bool = False


def uses_of(path: str, draft: Draft, index: int, examples: Examples) -> list[Use]:
    span, rule = examples.span, draft["rules"][index]
    if not span or not path.startswith("/") or len(path) > _MAX_LENGTH or "\n" in path:
        return []
    if Pointer(path).get(span) is None:
        return []
    as_fields = sorted(_as_fields(path, rule, examples), key=lambda use: not use.is_needed)
    return [*as_fields, *_as_messages(path, rule, examples), *_as_conditions(path, draft, rule, examples)]


def is_inside_text(path: str, span: Record) -> bool:
    return Pointer(path, opens_text=False).get(span) is None


def _as_fields(path: str, rule: Rule, examples: Examples) -> Iterator[Use]:
    turn, record = examples.turn, examples.record
    assert turn and record
    turns = examples.of_rule(rule["name"]) or [record]
    unread = {"span": (), "history_append": ("input",)}.get(rule["turn_layout"], ("input", "output"))
    for name, label in FIELDS.items():
        if name in unread:
            continue
        errors = {fault.value.format(name) for fault in Fault} | ({"not_finished"} if name == "completion" else set())
        is_needed = turn["disposition"] == "held" and not errors.isdisjoint(turn["errors"])
        as_path, as_fallback = ways_to_read(name, path, rule, examples, turns)
        if as_path and as_fallback and as_fallback.found <= as_path.found:
            as_fallback = None
        for key, words, way in ((f"{name}-fallback", f"{label}, as a fallback", as_fallback), (name, label, as_path)):
            if way:
                changed = rule | {"fields": rule["fields"] | {name: way.field}, "related_sources": way.related_sources}
                yield Use(key, "Map it to", words, _how(way, len(turns)), changed, is_needed)


def _how(way: Way, turns: int) -> str:
    scope, transform = way.field["scope"], way.field["transform"]
    parts = (
        scope != "current" and scope_in_words(scope),
        transform != "none" and CHOICES["transform"][transform],
        f"found in {way.found} of {turns}",
    )
    return " · ".join(part for part in parts if part)


def _as_messages(path: str, rule: Rule, examples: Examples) -> Iterator[Use]:
    record, span = examples.record, examples.span
    assert record and span
    if not (
        span["is_root"] if (rule["layout"], rule["authority"]) == ("nested", "root") else span["id"] == record["id"]
    ):
        return
    value, layout = opened(Pointer(path).get(span)), rule["turn_layout"]
    unbranched = {"history_unbranched": rule["history_unbranched"] or not rule["history_branch_path"]}

    def use(key: str, label: str, **settings: Any) -> Use:
        return Use(key, "Read messages from it", label, "", rule | settings)

    if type(value) is list and any(read_message(item) or _has_role(item, rule) for item in value[:20]):
        has_ids = all(scalar_text(Pointer(rule["message_id_path"]).get(item)) for item in value)
        history = "history_ids" if has_ids else "history_append"
        yield use("history", "The history so far", turn_layout=history, messages_path=path, **unbranched)
        yield use("new-messages", "Only this turn's new messages", turn_layout="turn_array", messages_path=path)
    elif type(value) is dict and (read_message(value) or _has_role(value, rule)):
        yield use("event", "A span's only message", turn_layout="message_event", event_message_path=path, **unbranched)
    elif scalar_text(value) and layout not in ("span", "turn_array"):
        yield use("branch", "The branch id", history_branch_path=path, history_unbranched=False)
        if layout == "message_event":
            yield use("sequence", "The sequence number", event_sequence_path=path)


def _has_role(item: Any, rule: Rule) -> bool:
    return type(item) is dict and type(Pointer(rule["message_role_path"]).get(item)) is str


def _as_conditions(path: str, draft: Draft, rule: Rule, examples: Examples) -> Iterator[Use]:
    record, span = examples.record, examples.span
    assert record and span
    text = scalar_text(Pointer(path).get(span))
    text = text if text is not None and len(text) <= _MAX_LENGTH else None
    parent = path.rpartition("/")[0]
    # A condition on a list, such as the tags, holds if any item meets it.
    tested = parent if type(Pointer(parent).get(span)) is list else path
    quoted = f"“{shortened(text or '', _SHOWN)}”"

    def use(key: str, label: str, changed: Rule, *, adds_rule: bool = False) -> Use:
        return Use(key, "Make it a condition", label, "", changed, adds_rule=adds_rule)

    if scope := "current" if span["id"] == record["id"] else "root" if span["is_root"] else None:
        where = "where this" if scope == "current" else "whose root's value"
        same = [each for each in rule["when"] if (each["scope"], each["path"]) == (scope, tested) and each["values"]]
        others = [each for each in rule["when"] if each not in same]
        if text is not None:
            only = condition(tested, text, scope=scope)
            yield use("only", f"Only spans {where} is {quoted}", rule | {"when": [*others, only]})
            if same and text not in same[0]["values"]:
                wider = only | {"op": "in", "values": [*same[0]["values"], text]}
                yield use("also", f"Also spans {where} is {quoted}", rule | {"when": [*others, wider]})
        if (present := condition(path, scope=scope)) not in rule["when"]:
            yield use("present", f"Only spans {where} is present", rule | {"when": [*rule["when"], present]})
    if text is None:
        return
    for place, source in enumerate(sources := rule["related_sources"]):
        if span["id"] != record["id"] and fits(source, span):
            narrower = source | {"when": [*source["when"], condition(tested, text)]}
            changed = rule | {"related_sources": [*sources[:place], narrower, *sources[place + 1 :]]}
            yield use(f"related-{place}", f"Only related “{source['name']}” spans where this is {quoted}", changed)
    added = new_rule(draft, rule, name=text, when=condition(tested, text))
    yield use("rule", f"A new rule for spans where this is {quoted}", added, adds_rule=True)
