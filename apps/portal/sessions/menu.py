"""What the filter menu offers."""

from collections.abc import Iterable
from typing import Any, NamedTuple

from apps.core.times import LATEST_TIME
from apps.evaluation.figures.rollups import read_days
from apps.evaluation.figures.tally import BIN_LABELS, Figures
from apps.evaluation.ledger import State
from apps.evaluation.sessions.filters import scope_of, to_label
from apps.portal.sessions.address import Address, failure_label
from apps.projects.models import Project

MOST_CHOICES = 200


class Select(NamedTuple):
    name: str
    label: str
    options: list[tuple[str, str, bool]]
    """Each is a value, its label, and whether it is chosen."""


def selects(project: Project, address: Address) -> list[Select]:
    """Sources, versions and failure types are those that occur in the chosen dates."""
    scope = scope_of(project, address.filters)
    days = read_days(project.pk, scope.start or 0, scope.end or LATEST_TIME, rules=False).values()
    cells = {cell for day in days for cell in day.tallies}
    failures = Figures(tally for day in days for tally in day.tallies.values()).failure_types
    chosen = dict(address.hidden_fields(without=()))

    def select(name: str, label: str, options: Iterable[tuple[Any, Any]]) -> Select:
        labels = {str(value): str(text) for value, text in list(options)[:MOST_CHOICES]}
        if name in chosen:
            labels.setdefault(chosen[name], chosen[name])
        return Select(name, label, [(value, text, value == chosen.get(name)) for value, text in labels.items()])

    def named(values: Iterable[str]) -> list[tuple[str, str]]:
        return [(label, label) for label in map(to_label, sorted(set(values)))]

    offered = [
        select("state", "State", State.choices),
        select("failure_type", "Failure", ((kind, failure_label(kind)) for kind in failures)),
        select("corrections", "Corrections", enumerate(BIN_LABELS)),
        select("escalated", "Escalated", [(1, "Yes"), (0, "No")]),
        select("holdout", "Holdout", [(1, "Only"), (0, "Left out")]),
        select("version", "Version", named(cell.version for cell in cells)),
    ]
    # One select cannot hold a set of sources; their chips can still be removed one by one.
    if len(address.filters.get("source", ())) <= 1:
        offered.append(select("source", "Source", named(cell.source for cell in cells)))
    return offered
