"""One day's counts, split into cells, and how they are packed into a rollup."""

import operator
from collections.abc import Collection, Sequence
from functools import cached_property
from itertools import repeat
from typing import Any, NamedTuple

from msgspec import Raw, msgpack

from apps.evaluation.figures import tally
from apps.evaluation.figures.lift import TermsByRule, Uses, stratum_terms, sum_terms
from apps.evaluation.figures.tally import Tally


class Cell(NamedTuple):
    source: str
    version: str
    holdout: bool


Packed = bytes | memoryview

_TALLIES = msgpack.Decoder(dict[Cell, dict[str, Any]])
_USES = msgpack.Decoder(dict[Cell, Raw])
_EMPTY = msgpack.encode({})


class Day:
    """The counts of rules are far larger than the rest, so they are unpacked only as far as they are needed."""

    def __init__(self, tallies: Packed = _EMPTY, rules: Packed = _EMPTY, uses: Packed = _EMPTY) -> None:
        self.tallies: dict[Cell, Tally] = _TALLIES.decode(tallies)
        self._packed_rules, self._packed_uses = rules, uses

    @cached_property
    def _rules(self) -> TermsByRule:
        """The sum over the cells that are not holdouts: what an unfiltered read needs."""
        return msgpack.decode(self._packed_rules)

    @cached_property
    def _uses(self) -> dict[Cell, Raw]:
        return _USES.decode(self._packed_uses)

    @cached_property
    def _regular_cells(self) -> int:
        return sum(not cell.holdout for cell in self.tallies)

    def terms(self, cells: Collection[Cell]) -> list[TermsByRule]:
        """Of some of its cells, none of them a holdout. Ask only once the day is complete."""
        return [self._rules] if self._are_all(cells) else [self._cell_terms(c, self._cell_uses(c)) for c in cells]

    def uses(self, cells: Collection[Cell]) -> Sequence[Uses | TermsByRule]:
        """Like `terms`, where only the counts that each row starts with are needed."""
        return [self._rules] if self._are_all(cells) else [self._cell_uses(cell) for cell in cells]

    def add(self, changes: dict[Cell, tuple[Tally, Uses]]) -> None:
        """Amounts may be negative."""
        gained, lost = [], []
        for cell, (counts, more_uses) in changes.items():
            uses = self._cell_uses(cell)
            if uses and not cell.holdout:
                lost.append(self._cell_terms(cell, uses))
            tally.add(total := self.tallies.pop(cell, {}), counts)
            self._uses.pop(cell, None)
            if total.get("sessions"):
                self.tallies[cell] = {name: amount for name, amount in total.items() if amount}
                add_rows(uses, more_uses)
                self._uses[cell] = Raw(msgpack.encode(uses))
                if not cell.holdout:
                    gained.append(self._cell_terms(cell, uses))
        add_rows(self._rules, sum_terms(lost), sign=-1)
        add_rows(self._rules, sum_terms(gained))

    def include(self, rest: Day) -> None:
        """Takes in sessions without an outcome, which leave the rules as they are."""
        for cell, counts in rest.tallies.items():
            tally.add(self.tallies.setdefault(cell, {}), counts)

    def pack(self) -> dict[str, bytes]:
        parts = {"tallies": self.tallies, "rules": self._rules, "uses": self._uses}
        return {name: msgpack.encode(part) for name, part in parts.items()}

    def _are_all(self, cells: Collection[Cell]) -> bool:
        return len(cells) == self._regular_cells

    def _cell_uses(self, cell: Cell) -> Uses:
        return msgpack.decode(self._uses.get(cell, _EMPTY))

    def _cell_terms(self, cell: Cell, uses: Uses) -> TermsByRule:
        counts = self.tallies[cell]
        return stratum_terms(uses, n=counts.get("n", 0), successes=counts.get("successes", 0))


def add_rows(target: dict[int, Sequence[Any]], other: dict[int, Sequence[Any]], sign: int = 1) -> None:
    """A row that comes to stand for no session is dropped, and any rounding error with it."""
    combine = operator.add if sign > 0 else operator.sub
    for rule, amounts in other.items():
        row = tuple(map(combine, target.pop(rule, None) or repeat(0), amounts, strict=False))
        if any(row[:4]):
            target[rule] = row
