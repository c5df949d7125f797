"""Adding and removing a draft's rules and the rows inside them."""

from collections.abc import Collection
from copy import deepcopy
from itertools import count
from typing import Any

from apps.connections.providers.records import Record
from apps.core.errors import InvalidInput
from apps.mappings.engine.compile import RELATED_PREFIX
from apps.mappings.engine.pointers import Pointer, scalar_text
from apps.portal.editor.drafts import Draft

NAME_PATH = "/span_attributes/name"
CHILD_OF_THE_TURN = {"current_path": "/span_id", "related_path": "/span_parents/0"}

_LISTS = ("rules", "when", "related_sources", "correlations", "role_map")


def condition(path: str, *values: str, scope: str = "current") -> dict[str, Any]:
    return {"scope": scope, "path": path, "op": "eq" if values else "exists", "values": list(values)}


def name_of(span: Record | None) -> str:
    return scalar_text(Pointer(NAME_PATH).get(span)) or ""


def same_name_as(span: Record | None) -> dict[str, Any]:
    return condition(NAME_PATH, name) if (name := name_of(span)) else condition("/id")


def unused(name: str, taken: Collection[str], separator: str = "_") -> str:
    return name if name not in taken else next(each for n in count(2) if (each := f"{name}{separator}{n}") not in taken)


def new_rule(draft: Draft, like: dict[str, Any], *, name: str, when: dict[str, Any]) -> dict[str, Any]:
    taken = [rule["name"] for rule in draft["rules"]]
    return {**deepcopy(like), "name": unused(" ".join(name.split())[:90] or "Turn", taken, " "), "when": [when]}


def add_row(draft: Draft, key: str, *, rule: dict[str, Any], span: Record | None) -> int:
    """Adds to the list with this dotted key, and gives the new row's index. `rule` and `span` are those on show."""
    rows, kind = _rows(draft, key)
    match kind:
        case "rules":
            rows.append(new_rule(draft, rule, name=name_of(span), when=same_name_as(span)))
        case "when":
            rows.append(same_name_as(span))
        case "related_sources":
            name = unused("span", [row["name"] for row in rows])
            rows.append({"name": name, "when": [same_name_as(span)], "correlations": []})
        case "correlations":
            rows.append(dict(CHILD_OF_THE_TURN))
        case _:
            rows.append({"logged": unused("customer", [row["logged"] for row in rows]), "role": "User"})
    return len(rows) - 1


def remove_row(draft: Draft, key: str, *, rule: dict[str, Any]) -> None:
    parent, _, index = key.rpartition(".")
    rows, kind = _rows(draft, parent)
    if index not in map(str, range(len(rows))) or (kind == "rules" and len(rows) == 1):
        raise InvalidInput("That cannot be removed.")
    removed = rows.pop(int(index))
    if kind == "related_sources" and all(row["name"] != removed["name"] for row in rows):
        for field in rule["fields"].values():
            if field["scope"] == RELATED_PREFIX + removed["name"]:
                field["scope"] = "current"


def _rows(draft: Draft, key: str) -> tuple[list[dict[str, Any]], str]:
    rows, kind = Pointer("/" + key.replace(".", "/"), opens_text=False).get(draft), key.rpartition(".")[2]
    if type(rows) is not list or kind not in _LISTS:
        raise InvalidInput("That list is no longer in the form.")
    return rows, kind
