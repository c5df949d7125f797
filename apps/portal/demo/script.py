"""The shape of script.toml."""

from importlib.resources import files
from typing import Any

import msgspec
from msgspec import Struct


class Rule(Struct, forbid_unknown_fields=True):
    title: str
    text: str
    effect: float
    """What the rule adds to a conversation's chance of success."""

    diagnosis: str
    kind: str = "agent_playbook"


class Language(Struct, forbid_unknown_fields=True):
    weekdays: list[str]
    thanks: list[str]
    welcome: list[str]
    sorry: str
    objections: list[str]
    repeats: list[str]
    wants_person: list[str]
    hand_off: str
    outage: str


class Intent(Struct, kw_only=True, forbid_unknown_fields=True):
    """One thing that customers want, with the ways in which it goes right and wrong."""

    language: str = "en"
    weight: int
    ease: float = 0
    rules: list[str]
    asks: list[str]
    tool: str
    arguments: dict[str, Any] = {}
    result: dict[str, Any]
    answer: str
    mistake: str
    objection: str
    shadow: str
    failure: str
    failed_tool: str = ""
    failed_result: dict[str, Any] = {}
    reason: str
    follow_ups: list[tuple[str, str]] = []


class Script(Struct):
    items: list[str]
    rules: dict[str, Rule]
    languages: dict[str, Language]
    intents: list[Intent]


def load_script() -> Script:
    return msgspec.toml.decode((files(__package__) / "script.toml").read_bytes(), type=Script)
