from apps.evaluation.figures.days import Cell
from apps.evaluation.figures.rollups import read_days
from apps.evaluation.figures.scope import Scope
from apps.evaluation.figures.tally import Tally

Row = tuple[int, Cell, Tally]
"""A day, a cell of it, and the cell's counts."""


def rows_of(scope: Scope) -> list[Row]:
    """From the rollups, without the holdouts. The scope needs a start and an end."""
    assert scope.start is not None and scope.end is not None
    return [
        (number, cell, tally)
        for number, day in read_days(scope.project.pk, scope.start, scope.end, rules=False).items()
        for cell, tally in day.tallies.items()
        if scope.includes(cell) and not scope.is_holdout(cell.source, cell.holdout)
    ]
