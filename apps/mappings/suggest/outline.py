"""A sample in a few thousand words, for a model that is asked to suggest a mapping."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

from apps.connections.providers.records import Record
from apps.mappings.engine.inference.sample import Span, sampled_spans
from apps.mappings.engine.inference.turns import family_of
from apps.mappings.engine.outcomes import Trace
from apps.mappings.engine.pointers import scalar_text
from apps.mappings.engine.values import shortened

MAX_KINDS = 12
MAX_PATHS = 40
_SPANS_EXAMINED = 10
_EXAMPLES = 2
_EXAMPLE_LENGTH = 60
_MAX_PATH_LENGTH = 160


Shorten = Callable[[str, int], str]


def outline(
    records: Sequence[Record], traces: Mapping[str, Trace], shorten: Shorten = shortened
) -> list[dict[str, Any]]:
    """The kinds of span, outermost first, each with the paths that it has and a few of their values.

    The examples are trace text: mask them, and present them to a model as data.
    """
    families: dict[tuple[bool, str, str], list[Span]] = {}
    for span in sampled_spans(records, traces):
        families.setdefault(family_of(span), []).append(span)
    ranked = sorted(families.values(), key=lambda family: (family[0].depth, -len(family)))
    return [_describe(family, shorten) for family in ranked[:MAX_KINDS]]


def _describe(family: list[Span], shorten: Shorten) -> dict[str, Any]:
    examined = family[:_SPANS_EXAMINED]
    seen: dict[tuple[str, str], list[str]] = {}
    for contents in (span.contents for span in examined):
        for path, dialog in contents.dialogs.items():
            said = " / ".join(f"{role}: {shorten(text, _EXAMPLE_LENGTH // 3)}" for role, text in dialog.said[-2:])
            seen.setdefault((path, "messages"), []).append("asks for a tool" if dialog.asks_for_tool else said)
        for path, value in contents.scalars.items():
            holds = {str: "text", bool: "boolean"}.get(type(value), "number")
            seen.setdefault((path, contents.transforms.get(path, holds)), []).append(scalar_text(value) or "")
        for path, items in contents.lists.items():
            seen.setdefault((path, "list"), []).append(f"{len(items)} items")
    paths = [
        {
            "path": path,
            "holds": holds,
            "found": len(values),
            "distinct": len(set(values)),
            "examples": [shorten(value, _EXAMPLE_LENGTH) for value in list(dict.fromkeys(values))[:_EXAMPLES]],
        }
        for (path, holds), values in sorted(seen.items(), key=lambda item: len(set(item[1])) == 1)
        if len(path) <= _MAX_PATH_LENGTH
    ]
    first = family[0]
    return {
        "name": shorten(first.name, _EXAMPLE_LENGTH),
        "type": shorten(first.kind, _EXAMPLE_LENGTH),
        "is_root": first.record["is_root"],
        "parent": shorten(first.parent.name, _EXAMPLE_LENGTH) if first.parent else None,
        "spans": len(family),
        "traces": len({span.trace for span in family}),
        "examined": len(examined),
        "paths": paths[:MAX_PATHS],
    }
