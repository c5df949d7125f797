"""What changed between two definitions, and joining two people's changes to the same one."""

from collections.abc import Hashable
from typing import Any, NamedTuple

from apps.mappings.services import Definition
from apps.portal.editor.drafts import blank_field
from apps.portal.editor.wording import CHOICES, FIELDS, LABELS, scope_in_words

Place = tuple[Hashable, ...]


class Change(NamedTuple):
    place: str
    before: str
    after: str


def changes(before: Definition, after: Definition) -> list[Change]:
    return _changes(_keyed(before, before), _keyed(after, before), ())


def merge(base: Definition, mine: Definition, theirs: Definition) -> tuple[Definition, list[Change]]:
    """Where both changed one thing, mine is kept, and listed as a change from theirs. The result may be invalid."""
    overlaps: list[Change] = []
    version = max(mine["version"], theirs["version"])
    old, ours, others = (_keyed(each, base) | {"version": version} for each in (base, mine, theirs))
    merged = _merge(old, ours, others, (), overlaps)
    return {**merged, "rules": list(merged["rules"].values()) or mine["rules"]}, overlaps


def surviving_reasons(reasons: dict[str, str], explained: Definition, now: Definition) -> dict[str, str]:
    """A proposal's reasons for those choices that still stand, under the rules' present names."""
    kept = {}
    for key, rule in _keyed(now, explained)["rules"].items():
        if type(key) is int:
            old = explained["rules"][key]
            same = [f".{name}" for name, field in rule["fields"].items() if field == old["fields"].get(name)]
            for suffix in same + [""] * (rule["when"] == old["when"]):
                if why := reasons.get(old["name"] + suffix):
                    kept[rule["name"] + suffix] = why
    return kept


def _keyed(definition: Definition, base: Definition) -> dict[str, Any]:
    """Rules under the index of the base's rule that each descends from; a new one under its name."""
    rules = definition["rules"]
    free = dict(enumerate(base["rules"]))
    keys: dict[int, Hashable] = {}
    for traits in (("name", "when", "fields"), ("name",), ("when", "fields"), ("when",), ("fields",)):
        for place, rule in enumerate(rules):
            alike = [index for index, old in free.items() if all(old[trait] == rule[trait] for trait in traits)]
            if place not in keys and alike:
                keys[place] = alike[0]
                del free[alike[0]]
    for place, rule in enumerate(rules):
        if place not in keys and len(rules) == len(base["rules"]) and free.pop(place, None):
            keys[place] = place
        elif place not in keys:
            keys[place] = (rule["name"], [each["name"] for each in rules[:place]].count(rule["name"]))
    return {**definition, "rules": {keys[place]: rule for place, rule in enumerate(rules)}}


def _has_parts(place: Place, *values: Any) -> bool:
    """A field is one thing: its scope, path and transform only make sense together."""
    return all(type(value) is dict for value in values) and place[-2:-1] != ("fields",)


def _merge(base: Any, mine: Any, theirs: Any, place: Place, overlaps: list[Change]) -> Any:
    if mine == base:
        return theirs
    if theirs in (base, mine):
        return mine
    if _has_parts(place, base, mine, theirs):
        parts = {
            key: _merge(base.get(key), mine.get(key), theirs.get(key), _into(place, key, mine, theirs, base), overlaps)
            for key in {**mine, **theirs}
        }
        return {key: part for key, part in parts.items() if part is not None}
    if type(base) is list and base == mine[: len(base)] == theirs[: len(base)]:
        return mine + [row for row in theirs[len(base) :] if row not in mine]
    overlaps += _changes(theirs, mine, place)
    return mine


def _changes(before: Any, after: Any, place: Place) -> list[Change]:
    if before == after:
        return []
    if _has_parts(place, before, after):
        return [
            change
            for key in {**before, **after}
            for change in _changes(before.get(key), after.get(key), _into(place, key, after, before))
        ]
    return [Change(_in_words(place), _described(before, place), _described(after, place))]


def _into(place: Place, key: Hashable, *holders: dict[Any, Any]) -> Place:
    if place == ("rules",):
        key = "“" + next(holder[key]["name"] for holder in holders if key in holder) + "”"
    return (*place, key)


def _in_words(place: Place) -> str:
    names = {"fields": FIELDS, "related_sources": {}, "role_map": {}}
    steps = [str(step) for step in place]
    return " › ".join(
        names.get(before, LABELS).get(step, step)
        for before, step in zip(["", *steps], steps, strict=False)
        if step not in ("rules", "fields")
    )


def _described(value: Any, place: Place) -> str:
    if value is None or value == "" or value == [] or value == blank_field():
        return ""
    if type(value) is bool:
        return "yes" if value else "no"
    if type(value) is list:
        return " and ".join(_described(row, place) for row in value)
    if type(value) is not dict:
        return CHOICES.get(str(place[-1]), {}).get(value, str(value))
    if "op" in value:
        subject = ("the root's " if value["scope"] == "root" else "") + value["path"]
        return f"{subject} {CHOICES['op'][value['op']]} {', '.join(f'“{each}”' for each in value['values'])}".strip()
    if "current_path" in value:
        return f"{value['current_path']} equals the related {value['related_path']}"
    if "when" in value:
        return "spans where " + _described(value["when"], place) if value["when"] else "every span"
    details = (
        value["scope"] != "current" and scope_in_words(value["scope"]).lower(),
        value["transform"] != "none" and CHOICES["transform"][value["transform"]].lower(),
        value["fallback"] and f"else {value['fallback']}",
        value["constant"] and f"always “{value['constant']}”",
    )
    return ", ".join(filter(None, (value["path"], *details)))
