from random import Random

from apps.core.times import DAY
from apps.evaluation.figures.scope import Scope
from apps.reviews.findings import Findings
from apps.reviews.pools import Pool
from apps.reviews.queue import answer_label, next_label
from tests.evaluation.data import MONDAY


def week(project, **filters):
    return Pool(Scope(project, MONDAY, MONDAY + 7 * DAY, **filters))


def findings(project, **filters):
    return Findings(week(project, **filters))


def by_name(session):
    return "failure" if session.session_id.startswith("bad") else "success"


def label(project, count, *, truth=by_name, random=None, **filters):
    """Answers the queue's next sessions."""
    pool, random, labels = week(project, **filters), random or Random(1), []
    for _ in range(count):
        drawn = next_label(pool, reviewer="ana", random=random)
        labels.append(answer_label(project, drawn.pk, reviewer="ana", answer=truth(drawn.session)))
    return labels
