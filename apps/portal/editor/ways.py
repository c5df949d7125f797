"""Works out how a field should read a value that was clicked, by trying the ways on the sample."""

import re
from collections.abc import Iterator
from functools import cache
from typing import Any, NamedTuple

from apps.connections.providers.records import Record
from apps.mappings.engine.compile import RELATED_PREFIX, SPOKEN_FIELDS, Field, compile_mapping
from apps.mappings.engine.dialects import read_message
from apps.mappings.engine.pointers import Pointer, opened
from apps.mappings.engine.reading import Reading
from apps.mappings.engine.values import TEXT_TRANSFORMS, Fault
from apps.mappings.language import expand_definition
from apps.portal.editor.drafts import blank_field
from apps.portal.editor.examples import Examples
from apps.portal.editor.rows import CHILD_OF_THE_TURN, condition, name_of, same_name_as, unused

Rule = dict[str, Any]


class Way(NamedTuple):
    field: dict[str, str]
    related_sources: list[dict[str, Any]]
    value: Any
    """What it reads in the span that was clicked."""

    found: int
    """In how many of the rule's sampled records it finds a value."""


def ways_to_read(name: str, path: str, rule: Rule, examples: Examples, turns: list[Record]) -> tuple[Way | None, ...]:
    """As the field's path, and as its fallback. Either is None where it would not read the value."""
    record, span = examples.record, examples.span
    assert record and span

    def read(field: Field, turn: Record) -> Any:
        return Reading(turn, examples.tree_of(turn)).required(field)

    def tried(field: dict[str, str], sources: list[dict[str, Any]]) -> tuple[bool, int]:
        compiled = _compiled(name, field, sources)
        return read(compiled, record) == value, sum(read(compiled, turn) is not None for turn in turns)

    for where, transform in _readers(name, path, span):
        own = {**blank_field(), "path": where, "transform": transform}
        if type(value := _compiled(name, own, []).read(span)[0]) is not Fault:
            break
    else:
        return None, None
    scored = [
        (tried(field := own | {"scope": scope}, sources), field, sources)
        for scope, sources in _scopes(name, where, rule, examples)
    ]
    (_, found), field, sources = max(scored, key=lambda each: each[0])
    old = rule["fields"][name]
    if (old["scope"], old["transform"]) == (field["scope"], transform) and old["fallback"] != where:
        field["fallback"] = old["fallback"]
    as_path = Way(field, sources, value, found)
    if not old["path"] or old["path"] == where or old["transform"] not in TEXT_TRANSFORMS:
        return as_path, None
    works, found = tried(both := old | {"fallback": where}, rule["related_sources"])
    is_needed = works and not tried(old, rule["related_sources"])[0]
    return as_path, Way(both, rule["related_sources"], value, found) if is_needed else None


def _readers(name: str, path: str, span: Record) -> Iterator[tuple[str, str]]:
    """Paths and transforms to try, the best first."""
    logged = Pointer(path).get(span)
    value = opened(logged)
    is_text = type(logged) is str
    if name == "references":
        if type(value) is list and not any(map(read_message, value[:20])):
            yield path, "json" if is_text else "none"
    elif name in SPOKEN_FIELDS:
        of_messages = "last_user_message" if name == "input" else "last_agent_message"
        if listed := _list_around(path, span, of_messages):
            yield listed, of_messages
        elif type(value) in (dict, list):
            yield from [(path, "text_blocks")] * (not is_text)
            yield path, of_messages
        elif type(value) is not bool:
            yield path, "string" if not is_text else "none" if value == logged else "json"
    elif name in ("timestamp", "completion"):
        yield path, "none"
    elif type(value) not in (dict, list, bool):
        yield path, "none" if is_text else "string"


def _list_around(path: str, span: Record, transform: str) -> str | None:
    """The list of messages that the value was said in. Its index would fit only conversations of this length."""
    convert, value = TEXT_TRANSFORMS[transform], Pointer(path).get(span)
    text = value if type(value) is str and opened(value) == value else convert(value)
    # A flattened attribute, such as `prompt.3.content`, is also in the record as a list at `prompt`.
    steps = re.sub(r"\.([0-9]+)\.", r"/\1/", path, count=1).split("/")
    for end in range(2, len(steps)):
        if type(opened(Pointer(outer := "/".join(steps[:end])).get(span))) is list:
            item = Pointer(f"{outer}/{steps[end]}").get(span)
            said = convert([item]) if type(opened(item)) is not str else None
            if type(said) is str and type(text) is str and text.strip() in said:
                return outer
    return None


def _scopes(name: str, path: str, rule: Rule, examples: Examples) -> Iterator[tuple[str, list[dict[str, Any]]]]:
    """Scopes that may reach the span on show, each with the related sources that the rule then needs."""
    record, span, sources = examples.record, examples.span, rule["related_sources"]
    assert record and span
    if span["id"] == record["id"]:
        yield "current", sources
        return
    if [root["id"] for root in examples.tree_of(record).roots_of(record)] == [span["id"]]:
        yield "root", sources
        return
    # An id is the same all over a trace, while text belongs to one span.
    if name not in SPOKEN_FIELDS or rule["turn_layout"] != "span":
        yield "trace", sources
    if rule["turn_layout"] == "span":
        label = re.sub(r"^[^a-z]+|_+$", "", re.sub(r"[^a-z0-9]+", "_", name_of(span).lower())[:36]) or "span"
        label = unused(label, [source["name"] for source in sources])
        named = same_name_as(span)
        fresh = [
            (RELATED_PREFIX + label, [*sources, {"name": label, "when": when, "correlations": correlations}])
            for when in ([named], [named, condition(path)])
            for correlations in ([], [dict(CHILD_OF_THE_TURN)])
        ]
        yield from ((RELATED_PREFIX + source["name"], sources) for source in sources if fits(source, span))
        yield from fresh
        yield "trace", sources


def fits(source: dict[str, Any], span: Record) -> bool:
    related = _compiled("user", {**blank_field(), "scope": RELATED_PREFIX + source["name"]}, [source]).related
    return related is not None and all(test.holds(span) for test in related.when)


def _compiled(name: str, field: dict[str, str], sources: list[dict[str, Any]]) -> Field:
    definition = _plain_definition()
    related = {source["name"]: source for source in sources}
    rule = definition["rules"][0] | {"fields": {name: field}, "related_sources": related}
    return compile_mapping(definition | {"rules": [rule]}).rules[0].fields[name]


@cache
def _plain_definition() -> dict[str, Any]:
    return expand_definition({"version": 3})
