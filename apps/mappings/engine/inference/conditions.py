"""The fewest and most general conditions that tell some spans from the rest."""

from collections.abc import Iterator, Sequence
from typing import Any

from ..compile import compile_predicate
from ..pointers import child_path, scalar_text
from .contents import FLATTENED, MAX_PATH_LENGTH
from .names import words
from .sample import Span

Condition = dict[str, Any]

_MAX_CONDITIONS = 10
_MAX_NAMES = 20
_MAX_VALUE_LENGTH = 512
_MAX_TRIED = 80
_KIND_WORDS = frozenset({"kind", "type", "operation", "node", "name", "purpose", "integration"})


def separate(wanted: Sequence[Span], others: Sequence[Span], needed_path: str) -> tuple[list[Condition], list[Span]]:
    """Conditions that all the wanted spans meet, and the other spans that meet them too.

    `needed_path` is a path that every wanted span has.
    """
    chosen: list[Condition] = []
    first: list[Condition] = []
    rest = list(others)
    for _, condition in zip(range(_MAX_TRIED), _conditions(wanted, needed_path), strict=False):
        if len(meeting([condition], wanted)) < len(wanted):
            continue
        first = first or [condition]
        if len(remaining := meeting([condition], rest)) < len(rest):
            chosen.append(condition)
            rest = remaining
        if not rest or len(chosen) == _MAX_CONDITIONS:
            break
    for condition in reversed(chosen.copy()):
        without = [other for other in chosen if other is not condition]
        # That a value merely exists says little about spans unlike any in the sample.
        if any(other["op"] != "exists" for other in without) and len(meeting(without, others)) == len(rest):
            chosen = without
    return chosen or first, rest


def meeting(conditions: Sequence[Condition], spans: Sequence[Span]) -> list[Span]:
    kept = list(spans)
    for test in map(compile_predicate, conditions):
        if test.on_root:
            kept = [span for span in kept if (root := span.trace.root_of(span)) and test.holds(root.record)]
        else:
            kept = [span for span in kept if test.holds(span.record)]
    return kept


def in_words(condition: Condition) -> str:
    if condition["path"] == "/is_root":
        return "it is the root of its trace" if condition["values"] == ["true"] else "it is not a root"
    subject = f"its root's {condition['path']}" if condition.get("scope") == "root" else condition["path"]
    if condition["op"] == "exists":
        return f"{subject} is present"
    return f"{subject} is " + " or ".join(f"“{value[:60]}”" for value in condition["values"])


def _conditions(wanted: Sequence[Span], needed_path: str) -> Iterator[Condition]:
    """From those that later turns are surest to meet, broken ones included, to those that merely fit the sample."""
    example = wanted[0]
    names = sorted({span.name for span in wanted})
    # The name of a model call often has the model in it, and that of a request may have an id.
    is_stable = example.kind != "llm" and not any(character.isdigit() for name in names for character in name)
    by_name = _one_of("/span_attributes/name", names) if len(names) == 1 or len(names) * 2 <= len(wanted) else []
    yield from _one_of("/is_root", ["true"])
    yield from by_name if is_stable else ()
    yield from _one_of("/span_attributes/type", [example.kind])
    if example.kind == "llm":
        yield {"path": needed_path, "op": "exists"}
    constants = {
        path: text
        for path, value in example.contents.scalars.items()
        if path.startswith("/metadata/")
        and path.count("/") < 4
        and (text := scalar_text(value))
        and all(span.contents.scalars.get(path) == value for span in wanted[:50])
    }
    for path, text in constants.items():
        if not _KIND_WORDS.isdisjoint(words(path)[-2:]) and "model" not in words(path):
            yield from _one_of(path, [text])
    if not example.record["is_root"]:
        roots = {root.name for span in wanted if (root := span.trace.root_of(span))}
        for condition in _one_of("/span_attributes/name", sorted(roots)) if len(roots) == 1 else ():
            yield condition | {"scope": "root"}
    yield {"path": needed_path, "op": "exists"}
    yield from () if is_stable else by_name
    yield from _one_of("/is_root", ["false"])
    yield from _one_of("/native/scope", [scalar_text(example.record["native"].get("scope")) or ""])
    present = [*_keys(example, "input"), *_keys(example, "metadata")]
    for path in sorted(present, key=lambda path: {"tools", "tool", "functions"}.isdisjoint(words(path)))[:30]:
        yield {"path": path, "op": "exists"}
    for path, text in constants.items():
        yield from _one_of(path, [text]) if "model" in words(path) else ()
    for step in ("/0/content", "/0/0/content", "/0/parts/0/content", "/0/0/kwargs/content"):
        test = compile_predicate({"path": needed_path + step, "op": "exists"})
        if len(wanted) > 1 and len(test.pointer.path) <= MAX_PATH_LENGTH:
            prompts = {scalar_text(test.pointer.get(span.record)) or "" for span in wanted}
            yield from _one_of(test.pointer.path, sorted(prompts)) if len(prompts) * 2 <= len(wanted) else ()


def _keys(span: Span, part: str) -> list[str]:
    keys = span.record[part] if type(span.record[part]) is dict else ()
    return [
        child_path(f"/{part}", key)
        for key in keys
        if len(key) < 200 and key.isprintable() and not FLATTENED.search(key)
    ]


def _one_of(path: str, values: list[str]) -> list[Condition]:
    if not 0 < len(values) <= _MAX_NAMES or not all(0 < len(value) <= _MAX_VALUE_LENGTH for value in values):
        return []
    return [{"path": path, "op": "eq" if len(values) == 1 else "in", "values": values}]
