"""The counts of a run of days, regrouped by cell."""

from collections import defaultdict
from collections.abc import Mapping

from apps.evaluation.figures.days import Cell, Day
from apps.evaluation.figures.tally import Tally, total


class Stretch:
    """A filter visits only its own cells, and a cell's days are added up once however many figures it is in."""

    def __init__(self, days: Mapping[int, Day]) -> None:
        self.days = days
        self.cells: dict[Cell, dict[int, Tally]] = defaultdict(dict)
        for number, day in days.items():
            for cell, tally in day.tallies.items():
                self.cells[cell][number] = tally
        self._totals: dict[Cell, Tally] = {}

    def total(self, cell: Cell) -> Tally:
        if cell not in self._totals:
            self._totals[cell] = total(self.cells[cell].values())
        return self._totals[cell]
