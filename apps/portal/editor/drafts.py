"""A definition as the form holds it: valid or not, and with its keyed objects as lists of rows."""

import json
from collections.abc import Iterator, Mapping
from copy import deepcopy
from functools import cache
from typing import Any, NamedTuple

from rest_framework.exceptions import ValidationError

from apps.core import jsontext
from apps.core.serializers import flatten_errors
from apps.mappings.engine.compile import RELATED_PREFIX
from apps.mappings.engine.pointers import children
from apps.mappings.language import VERSIONS, FieldRule, expand_definition
from apps.mappings.services import Definition
from apps.portal.editor.wording import CHOICES, place_in_words

Draft = dict[str, Any]

_MAX_PROBLEMS = 20
_LABELLED = {
    "“eq”": "“is”",
    "“in”": "“is one of”",
    "set history_unbranched": "say that conversations never branch",
    "Ensure this field has no more than": "There can be at most",
    **{f"{layout} layout": f"layout “{label}”" for layout, label in CHOICES["turn_layout"].items()},
}


class Problem(NamedTuple):
    key: str
    """The dotted path of the value, which is also the id of its control."""

    place: str
    message: str


class Checked(NamedTuple):
    definition: Definition | None
    problems: list[Problem]


@cache
def blank_field() -> Mapping[str, str]:
    return FieldRule().run_validation({})


def to_draft(definition: Definition) -> Draft:
    draft = {"hold_lookalikes": False, **deepcopy(definition)}
    for rule in draft["rules"]:
        rule["related_sources"] = [{"name": name, **source} for name, source in rule["related_sources"].items()]
        rule["role_map"] = [{"logged": logged, "role": role} for logged, role in rule["role_map"].items()]
        rule["lists_shadow"] = "shadow" in rule["fields"]
        rule["fields"].setdefault("shadow", dict(blank_field()))
    return draft


def from_draft(draft: Draft) -> dict[str, Any]:
    written = deepcopy(draft)
    if not written["hold_lookalikes"]:
        del written["hold_lookalikes"]
    for rule in written["rules"]:
        rule["related_sources"] = {source.pop("name"): source for source in rule["related_sources"]}
        rule["role_map"] = {row["logged"]: row["role"] for row in rule["role_map"]}
        if not rule.pop("lists_shadow") and rule["fields"]["shadow"] == blank_field():
            del rule["fields"]["shadow"]
    return written


def as_json(draft: Draft) -> str:
    return json.dumps(from_draft(draft), indent=2, ensure_ascii=False)


def shown(value: Any) -> str:
    """A value as its control holds it. Browsers drop the line breaks of an input, and respell those of a textarea."""
    if type(value) is list:
        return unix_lines("\n".join(value))
    return str(int(value) if type(value) is bool else value).replace("\r", "").replace("\n", "")


def unix_lines(text: str) -> str:
    return text.replace("\r\n", "\n").replace("\r", "\n")


def apply_form(draft: Draft, posted: Mapping[str, Any]) -> None:
    """Take each control that was changed. An untouched one keeps its exact value, even one that it cannot show."""
    names = [[source["name"] for source in rule["related_sources"]] for rule in draft["rules"]]
    _apply(draft, posted, "")
    for rule, before in zip(draft["rules"], names, strict=True):
        renamed = {
            RELATED_PREFIX + old: RELATED_PREFIX + source["name"]
            for old, source in zip(before, rule["related_sources"], strict=True)
        }
        for field in rule["fields"].values():
            field["scope"] = renamed.get(field["scope"], field["scope"])


def check(draft: Draft) -> Checked:
    """Also raises the draft's version to the lowest that allows its settings."""
    problems = list(_repeated_names(draft))
    written, errors = from_draft(draft), {}
    for version in VERSIONS[VERSIONS.index(draft["version"]) :] if draft["version"] in VERSIONS else VERSIONS:
        try:
            definition = expand_definition({**written, "version": version})
        except ValidationError as error:
            errors = flatten_errors(error.detail)
        else:
            draft["version"] = version
            return Checked(None if problems else definition, problems)
    return Checked(None, problems + _problems({_control_of(key, draft): each for key, each in errors.items()}))


def check_json(text: str) -> Checked:
    text = text.removeprefix("\ufeff")
    try:
        try:
            jsontext.check_containers(text.encode())
            written = jsontext.decode(text)
        except jsontext.InvalidJSON as error:
            if error.code == jsontext.InvalidJSON.code:
                # The standard parser is the one that counts lines.
                json.loads(text, parse_int=str)
            return Checked(None, [Problem("json", "JSON", error.message)])
        return Checked(expand_definition(written), [])
    except json.JSONDecodeError as error:
        return Checked(None, [Problem("json", f"Line {error.lineno}, column {error.colno}", f"{error.msg}.")])
    except RecursionError:
        return Checked(None, [Problem("json", "JSON", "It is nested too deeply.")])
    except ValidationError as error:
        found = list(flatten_errors(error.detail).items())[:_MAX_PROBLEMS]
        return Checked(None, [Problem("json", "JSON" if key == "body" else key, texts[0]) for key, texts in found])


def _apply(node: Any, posted: Mapping[str, Any], prefix: str) -> None:
    op = node.get("op") if type(node) is dict else None
    for key, old in children(node):
        name = f"{prefix}{key}"
        if key == "values":
            continue
        if type(old) in (dict, list):
            _apply(old, posted, f"{name}.")
        elif name in posted and (text := jsontext.storable(posted[name])) != shown(old):
            node[key] = _typed(key, old, text)
    if op is not None:
        text = unix_lines(jsontext.storable(posted.get(f"{prefix}values", shown(node["values"]))))
        if node["op"] != op or text != shown(node["values"]):
            lines = [line for line in text.split("\n") if line]
            node["values"] = [] if node["op"] == "exists" else lines or [""] * (node["op"] == "eq")


def _typed(key: Any, old: Any, text: str) -> Any:
    if type(old) is bool:
        return text == "1"
    is_number = key in ("version", "event_settle_seconds") and text.isascii() and text.isdigit() and len(text) < 10
    return int(text) if is_number else text


def _repeated_names(draft: Draft) -> Iterator[Problem]:
    for index, rule in enumerate(draft["rules"]):
        for rows, key in (("related_sources", "name"), ("role_map", "logged")):
            names = [row[key] for row in rule[rows]]
            for place, name in enumerate(names):
                if name in names[:place]:
                    yield from _problems({f"rules.{index}.{rows}.{place}.{key}": ["Another row has this name."]})


def _control_of(key: str, draft: Draft) -> str:
    for index, rule in enumerate(draft["rules"]):
        rows = f"rules.{index}.related_sources"
        for place, source in enumerate(rule["related_sources"]):
            if key.startswith(named := f"{rows}.{source['name']}."):
                return f"{rows}.{place}.{key.removeprefix(named)}"
    return key


def _problems(errors: dict[str, list[str]]) -> list[Problem]:
    return [
        Problem(key, place_in_words(key.split(".")), _plainly(messages[0]))
        for key, messages in list(errors.items())[:_MAX_PROBLEMS]
    ]


def _plainly(message: str) -> str:
    if message.startswith("Must match") and "/.*" in message:
        return "A path starts with a slash, as in /metadata/user_id."
    for spelled, labelled in _LABELLED.items():
        message = message.replace(spelled, labelled)
    return message
