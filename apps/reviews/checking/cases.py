"""The labelled sessions and pairs of a JSON Lines file."""

import re
from collections.abc import Iterator
from pathlib import Path
from typing import Annotated, Any

import msgspec
from msgspec import Meta, Struct

from apps.conversations.turns import AGENT_ROLES
from apps.core import jsontext
from apps.core.errors import InvalidInput
from apps.evaluation.judges.transcript import Line

_ROLES = {"user": "user", **dict.fromkeys(AGENT_ROLES, "agent")}


class _Message(Struct):
    role: str
    content: str | None
    tool_calls: list[dict[str, Any]] | None = None

    def __post_init__(self) -> None:
        if not (role := _ROLES.get(self.role.strip().lower())):
            raise ValueError(f"The role is {self.role[:40]!r}, not User or Agent")
        self.role = role


class _Labels(Struct):
    is_success: bool
    is_escalated: bool | None = None
    corrections: Annotated[int, Meta(ge=0)] | None = None


class Case(Struct, kw_only=True):
    id: str | int
    group: str | int | None = None
    """Cases that share a task or a person are not independent."""

    @property
    def part(self) -> str:
        """`natural` for `natural-12`."""
        return re.split(r"[-_ ]?\d", str(self.id), maxsplit=1)[0]


class LabelledSession(Case):
    messages: Annotated[list[_Message], Meta(min_length=1)]
    labels: _Labels

    @property
    def lines(self) -> list[Line]:
        return [
            Line(number, number, message.role, message.content or "", 0, message.tool_calls or [], [])
            for number, message in enumerate(self.messages, 1)
        ]


class LabelledPair(Case):
    prompt: str
    a: str
    b: str
    winner: str

    def __post_init__(self) -> None:
        if (winner := self.winner.strip().lower()) not in ("a", "b"):
            raise ValueError(f"The winner is {self.winner[:40]!r}, not a or b")
        self.winner = winner


def read_cases(path: Path) -> list[Case]:
    """The whole file is checked here, so that no token is spent on one that turns out to be faulty."""
    cases: dict[str, Case] = {}
    for number, line in _lines(path):
        try:
            case = _case(jsontext.decode(line))
            if str(case.id) in cases:
                raise InvalidInput(f"The id {case.id} was used on an earlier line.")
            if type(case) is not type(next(iter(cases.values()), case)):
                raise InvalidInput("The file mixes sessions and pairs. Put each kind in a file of its own.")
        except jsontext.InvalidJSON as error:
            raise InvalidInput(f"{path}, line {number}: {error}. Each line must be one JSON object.") from None
        except (InvalidInput, msgspec.ValidationError) as error:
            raise InvalidInput(f"{path}, line {number}: {error}") from None
        cases[str(case.id)] = case
    if not cases:
        raise InvalidInput(f"{path} holds no sessions or pairs.")
    return list(cases.values())


def _lines(path: Path) -> Iterator[tuple[int, str]]:
    try:
        with path.open(encoding="utf-8-sig") as file:
            yield from ((number, line) for number, line in enumerate(file, 1) if line.strip())
    except UnicodeDecodeError:
        raise InvalidInput(f"{path} is not UTF-8 text. Save it as JSON Lines in UTF-8.") from None
    except OSError as error:
        raise InvalidInput(f"{path} cannot be read: {error.strerror}.") from None


def _case(row: Any) -> Case:
    if not isinstance(row, dict) or row.keys().isdisjoint({"messages", "labels", "prompt", "winner"}):
        raise InvalidInput("Expected a session (id, messages, labels) or a pair (id, prompt, a, b, winner).")
    kind: type[Case] = LabelledPair if row.keys().isdisjoint({"messages", "labels"}) else LabelledSession
    return msgspec.convert(row, kind, strict=False)
