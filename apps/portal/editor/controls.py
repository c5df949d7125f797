"""A draft as the controls of the form."""

from typing import Any, NamedTuple

from apps.mappings.engine.compile import RELATED_PREFIX, SPOKEN_FIELDS
from apps.portal.editor.drafts import Draft, shown
from apps.portal.editor.wording import CHOICES, FIELDS, HELP, LABELS, scope_in_words


class Control(NamedTuple):
    name: str
    kind: str
    value: str
    label: str
    help: str
    choices: list[tuple[str, str]]


def settings_controls(draft: Draft) -> dict[str, Any]:
    return _controls({key: value for key, value in draft.items() if key != "rules"}, "")


def rule_controls(draft: Draft, index: int, reasons: dict[str, str]) -> dict[str, Any]:
    """The rule's own shape, with a control in place of each value and the dotted `key` of each object."""
    rule, key = draft["rules"][index], f"rules.{index}"
    scopes = [*CHOICES["scope"], *(RELATED_PREFIX + source["name"] for source in rule["related_sources"])]
    fields = [
        {
            **_controls(field := rule["fields"][name], f"{key}.fields.{name}", scopes, _transforms(name)),
            "name": name,
            "label": label,
            "why": reasons.get(f"{rule['name']}.{name}"),
            "takes_constant": name in ("source", "version") or field["constant"],
        }
        for name, label in FIELDS.items()
    ]
    others = {name: value for name, value in rule.items() if name != "fields"}
    return _controls(others, key) | {
        "fields": fields,
        "why": reasons.get(rule["name"]),
        "has_fallbacks": any(field["fallback"] or field["constant"] for field in rule["fields"].values()),
    }


def _transforms(field: str) -> list[str]:
    if field in SPOKEN_FIELDS:
        return list(CHOICES["transform"])
    return {"references": ["none", "json"], "timestamp": ["none"], "completion": ["none"]}.get(
        field, ["none", "string"]
    )


def _controls(
    node: dict[str, Any], key: str, scopes: list[str] | None = None, transforms: list[str] | None = None
) -> dict[str, Any]:
    controls: dict[str, Any] = {"key": key}
    for step, value in node.items():
        name = f"{key}.{step}".lstrip(".")
        if type(value) is list and step != "values":
            controls[step] = [_controls(row, f"{name}.{place}") for place, row in enumerate(value)]
        elif step in LABELS:
            offered = {"scope": scopes or ["current", "root"], "transform": transforms}.get(step) or CHOICES.get(step)
            choices = (
                [(each, _choice(step, each)) for each in dict.fromkeys([*offered, shown(value)])] if offered else []
            )
            controls[step] = Control(name, _kind(step, value), shown(value), LABELS[step], HELP.get(step, ""), choices)
    return controls


def _choice(step: str, value: str) -> str:
    return scope_in_words(value) if step == "scope" else CHOICES[step].get(value, value)


def _kind(step: str, value: Any) -> str:
    if step in CHOICES:
        return "select"
    if step.endswith(("path", "Field", "fallback")):
        return "path"
    return "lines" if step == "values" else "check" if type(value) is bool else "text"
