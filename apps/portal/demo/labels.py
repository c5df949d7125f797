"""The demo's scripted labels, which make its verdicts look a little too generous."""

from random import Random

from apps.evaluation.figures.scope import Scope
from apps.reviews.models import Answer
from apps.reviews.pools import Pool
from apps.reviews.queue import answer_label, next_label

REVIEWER = "Scripted (demo)"


def script_labels(scope: Scope, count: int, random: Random) -> None:
    """A success that the customer had to put right is mostly labelled a failure."""
    pool = Pool(scope)
    for _ in range(count):
        if (label := next_label(pool, reviewer=REVIEWER, random=random, scripted=True)) and label.session:
            verdict = label.session.outcome
            chance = 0.05 if not verdict.is_success else 0.1 if verdict.corrections else 1
            answer = Answer.SUCCESS if random.random() < chance else Answer.FAILURE
            answer_label(scope.project, label.pk, reviewer=REVIEWER, answer=answer)
