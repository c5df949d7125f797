"""What the templates show of a workbench."""

from collections import deque
from typing import Any

from apps.imports.held import reason_for
from apps.mappings.engine.pointers import Pointer
from apps.mappings.engine.values import shortened
from apps.portal.editor.actions import TABS
from apps.portal.editor.controls import rule_controls, settings_controls
from apps.portal.editor.differences import changes
from apps.portal.editor.drafts import as_json
from apps.portal.editor.examples import DISPOSITIONS, Examples, handle
from apps.portal.editor.rows import name_of
from apps.portal.editor.tree import Node, record_tree
from apps.portal.editor.wording import FIELDS, scope_in_words
from apps.portal.editor.workbench import Workbench

_FIRST_KEYS = ("input", "output", "metadata", "span_attributes", "tags", "error", "is_root", "created", "metrics")
_OPEN_LINES = 60
_OPEN_ITEMS = 10
_MAX_REVISIONS = 50
_MAX_INDENT = 8


def result_panel(bench: Workbench) -> dict[str, Any]:
    examples, turn = bench.examples, bench.examples.turn
    result, names = examples.result, [rule["name"] for rule in bench.state.draft["rules"]]
    coverage = result["rule_coverage"] if bench.checked.definition else [None] * len(names)
    panel = {
        "counts": [(name, result[name]) for name in DISPOSITIONS],
        "rule_tabs": list(zip(names, coverage, strict=True)),
        "is_unsaved": bench.checked.definition != bench.base,
        "turn": turn,
    }
    if not turn:
        return panel
    members = [handle(each) for each in examples.members(examples.group)]
    place = members.index(handle(turn)) if handle(turn) in members else None
    really_held = examples.really_held.get(turn["id"])
    return panel | {
        "example": handle(turn),
        "position": None if place is None else place + 1,
        "members": len(members),
        "previous": members[(place or 0) - 1],
        "next": members[0 if place is None else (place + 1) % len(members)],
        "group_title": examples.group.capitalize() if examples.group in DISPOSITIONS else reason_for(examples.group)[0],
        "errors": [(code, reason_for(code)) for code in turn["errors"]],
        "diagnostics": [(code, reason_for(code)) for code in turn["diagnostics"]],
        "really_held": really_held and really_held not in turn["errors"] and reason_for(really_held),
        "said": turn["messages"] or _halves(turn),
        "facts": _facts(examples, turn),
        "blockers": [each | {"title": reason_for(each["code"]).title} for each in result["blockers"]],
        "guidance": [
            each | {"candidates": [_candidate(one, names) for one in each["candidates"] if one["rule_name"] in names]}
            for each in result["field_guidance"]
        ],
    }


def drawing_key(examples: Examples) -> str:
    """Changes when the tree must be drawn again. Otherwise it is left as the user has opened and scrolled it."""
    shown = [handle(each) for each in (examples.record, examples.span) if each]
    return "-".join([str(examples.sample.pk), examples.sample.status, *shown])


def record_panel(examples: Examples) -> dict[str, Any]:
    record, span = examples.record, examples.span
    if not (record and span):
        return {}
    tree = examples.tree_of(record)
    depths: list[int] = []
    for parent in tree.outline.parents:
        depths.append(0 if parent < 0 else depths[parent] + 1)
    spans = [
        {
            "handle": handle(each),
            "label": "\u2003" * min(depth, _MAX_INDENT) + shortened(name_of(each) or each["id"], 60),
            "role": "this record" if each["id"] == record["id"] else "root" if each["is_root"] else "",
        }
        for each, depth in zip(tree.outline.spans, depths, strict=True)
    ]
    nodes = sorted(record_tree(span), key=_rank)
    return {
        "spans": spans,
        "span": handle(span),
        "is_partial": not tree.complete,
        "nodes": nodes,
        "open_paths": _open_paths(nodes),
    }


def settings_panel(bench: Workbench) -> dict[str, Any]:
    state = bench.state
    panel: dict[str, Any] = {"tabs": TABS.items(), "signed_state": bench.signed_state}
    if state.tab == "json":
        return panel | {"json": as_json(state.draft) if bench.json_text is None else bench.json_text}
    if state.tab == "history":
        newest = list(bench.source.stream.mappings.reverse()[: _MAX_REVISIONS + 1])
        history = [
            (each, changes(older.definition, each.definition) if older else None)
            for each, older in zip(newest, [*newest[1:], None], strict=False)
        ]
        return panel | {"history": history[:_MAX_REVISIONS], "unsaved": changes(bench.base, state.valid)}
    return panel | {
        "rule": rule_controls(state.draft, state.rule, bench.reasons),
        "settings": settings_controls(state.draft),
    }


def _halves(turn: dict[str, Any]) -> list[dict[str, str]]:
    return [{"role": role, "content": turn[key]} for role, key in (("User", "input"), ("Agent", "output")) if turn[key]]


def _facts(examples: Examples, turn: dict[str, Any]) -> list[dict[str, Any]]:
    """Each field's value and where it came from. `mark` is its path, if that leads into the span on show."""
    span, facts = examples.span, []
    assert span
    for name, label in {**FIELDS, "messages": "Messages"}.items():
        scope, _, path = turn["provenance"].get(name, "").partition(":")
        is_own = span["id"] == turn["id"]
        on_show = {"current": is_own, "root": span["is_root"], "trace": True}.get(scope, not is_own)
        facts.append(
            {
                "name": name,
                "label": label,
                "value": turn[name] if name in ("user", "session", "version", "source") else None,
                "scope": "" if scope in ("", "current") else "Constant" if not path else scope_in_words(scope),
                "path": path,
                "mark": path if path and on_show and Pointer(path).get(span) is not None else "",
            }
        )
    return facts


def _candidate(candidate: dict[str, Any], rule_names: list[str]) -> dict[str, Any]:
    parts = [candidate[key] for key in ("field", "scope", "transform", "path")]
    return candidate | {
        "label": FIELDS[candidate["field"]],
        "where": "" if candidate["scope"] == "current" else scope_in_words(candidate["scope"]),
        "action": ":".join(["candidate", str(rule_names.index(candidate["rule_name"])), *parts]),
    }


def _rank(node: Node) -> tuple[bool, int]:
    return not (node.size or node.text), _FIRST_KEYS.index(node.key) if node.key in _FIRST_KEYS else len(_FIRST_KEYS)


def _open_paths(nodes: list[Node]) -> set[str]:
    """The branches that usually matter, as far as they fit a few screens. Of a list, that is its end."""
    is_blank = not any(node.size or node.text for node in nodes if node.key in _FIRST_KEYS[:4])
    queue = deque(node for node in nodes if node.key in (("native",) if is_blank else _FIRST_KEYS[:4]))
    paths, room = set(), _OPEN_LINES
    while queue:
        node = queue.popleft()
        fits = (
            node.size <= min(room, _OPEN_ITEMS)
            if node.kind == "array"
            else node.size <= room or node.path.count("/") == 1
        )
        if node.children and fits:
            paths.add(node.path)
            room -= len(node.children)
            queue.extend(node.children[-2:] if node.kind == "array" else node.children)
    return paths
