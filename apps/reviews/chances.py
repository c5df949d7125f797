"""Keeps each label's chance of having been drawn.

The chance in its own draw is not enough. A session that was there for a hundred draws is likelier to have a label than
one that arrived before the last ten, so the chance is that of being found by any answered draw, earlier or later.
"""

from functools import cache

from django.db.models import F, Max

from apps.evaluation.figures.days import Cell
from apps.evaluation.figures.scope import Scope
from apps.evaluation.sessions.transcript import verdicts_of
from apps.reviews.models import Label
from apps.reviews.pools import counts_in, scope_of_key
from apps.reviews.sampling import Stratum, either


def count_draw(label: Label) -> None:
    """Call once, at the first answer, under the project's lock. Sets the label's own chance without saving it."""
    everything = Scope(label.project)
    earlier = Label.objects.filter(project=label.project, chance__isnull=False)
    in_the_draw = earlier.within(scope_of_key(label.pool, everything)).unchanged()
    for stratum, odds in label.odds.items():
        in_the_draw.in_stratum(Stratum(stratum)).update(chance=either(F("chance"), odds))

    session = label.session
    assert session
    cell, newest = (
        Cell(session.source, session.agent_version, session.holdout),
        session.messages.aggregate(id=Max("pk")),
    )
    verdicts = list(verdicts_of(session).values_list("created_at", "is_success"))

    @cache
    def was_in(key: str) -> bool:
        scope = scope_of_key(key, everything)
        assert scope.start is not None and scope.end is not None
        return scope.start <= session.dated_at < scope.end and counts_in(scope, cell)

    def odds_in(drawn_at: float, odds: dict[str, float]) -> float:
        return odds.get(Stratum.of(next((success for at, success in verdicts if at <= drawn_at), None)), 0)

    # An outcome that was reported again leaves no trace of the one that this draw saw.
    label.chance = odds_in(label.drawn_at, label.odds) or min(label.odds.values())
    for key, drawn_at, odds in earlier.filter(last_message__gte=newest["id"]).values_list("pool", "drawn_at", "odds"):
        if was_in(key):
            label.chance = either(label.chance, odds_in(drawn_at, odds))
