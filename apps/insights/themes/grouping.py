"""Background work: the project's model gives failures their themes, a batch at a time."""

import time
from collections.abc import Mapping

from django.db import transaction
from django.db.models import Q, QuerySet

from apps.core.background import time_slice, wake
from apps.core.errors import Conflict
from apps.core.leases import Lease, LeaseLost, claim, holding
from apps.core.times import DAY, HOUR, MINUTE, day_of
from apps.evaluation.judges.asking import Bench
from apps.evaluation.judging.attempts import ATTEMPT_FIELDS, as_model_error, note_failure, note_success
from apps.evaluation.models import EvaluationSettings
from apps.evaluation.pauses import current_pause
from apps.insights.models import Grouper, Grouping, Theme
from apps.insights.themes.backlog import Failure, store_themes, ungrouped
from apps.insights.themes.question import BUDGET_SHARE, MOST_THEMES, Named, next_batch
from apps.llm import errors
from apps.llm.client import ask
from apps.llm.models import Usage
from apps.llm.services import projects_with_a_model
from apps.projects.models import Project
from apps.projects.services import lock_project

PURPOSE = "themes"
MIN_FAILURES = 20
"""Fewer would give poor first themes. Later, fewer are grouped once one has waited `LONGEST_WAIT`."""

LONGEST_WAIT = HOUR
REST = 5 * MINUTE
REST_AFTER_ERRORS = HOUR
RETIRED_AFTER_DAYS = 28

_ABOUT_THE_BATCH = (errors.MalformedReply, errors.ContradictoryReply, errors.Refusal, errors.CutOff)


def grouped_projects() -> QuerySet[Project]:
    """Those with a model that may be called unasked."""
    return projects_with_a_model().exclude(pk__in=EvaluationSettings.objects.filter(enabled=False).values("pk"))


def projects_to_group() -> list[int]:
    now = time.time()
    due = Q(grouper=None) | Q(grouper__retry_at__lte=now, grouper__lease_until__lte=now)
    return list(grouped_projects().filter(due).values_list("pk", flat=True))


def group_failures(project_id: int) -> None:
    if not grouped_projects().filter(pk=project_id).exists():
        return
    Grouper.objects.bulk_create([Grouper(pk=project_id)], ignore_conflicts=True)
    if lease := claim(Grouper.objects.filter(retry_at__lte=time.time()), project_id):
        with holding(lease):
            _Run(lease).go()


def last_error(project_id: int) -> Grouper | None:
    failed = Grouper.objects.filter(pk=project_id, project__in=grouped_projects()).exclude(error_code="")
    return failed.first()


@transaction.atomic
def start_over(project_id: int) -> None:
    """Forget the themes, and have the failures grouped afresh. A run in flight loses its lease, and stores nothing."""
    lock_project(project_id)
    if not grouped_projects().filter(pk=project_id).exists():
        raise Conflict("Grouping failures takes a model, with judging turned on.", code="no_model")
    for model in (Grouper, Grouping, Theme):
        model.objects.filter(project_id=project_id).delete()
    wake()


class _Run:
    def __init__(self, lease: Lease) -> None:
        self.lease, self.project_id = lease, lease.pk
        if (grouper := Grouper.objects.select_related("project").filter(pk=lease.pk).first()) is None:
            raise LeaseLost
        self.grouper = grouper
        self.themes = Theme.objects.filter(project_id=lease.pk).exclude(name=Theme.OTHER)

    def go(self) -> None:
        waiting = ungrouped(self.grouper)
        overdue = any(failure.judged_at < time.time() - LONGEST_WAIT for failure in waiting)
        if len(waiting) < MIN_FAILURES and not (overdue and self.themes.exists()):
            note_success(self.grouper)
            self._store({}, rest=REST)
            return
        for _ in time_slice():
            if not waiting or (done := self._group_some(waiting)) is None:
                return
            waiting = [failure for failure in waiting if failure not in done]

    def _group_some(self, waiting: list[Failure]) -> Mapping[Failure, Named | None] | None:
        """None if the run must end."""
        bench = Bench.of(self.project_id)
        if not bench or not bench.settings.enabled or current_pause(self.project_id, bench.model):
            self._store({}, rest=REST)
            return None
        recent = self.themes.filter(last_day__gte=max(failure.day for failure in waiting) - RETIRED_AFTER_DAYS)
        themes, asked = list(recent.order_by("-last_day", "pk")[:MOST_THEMES]), list[str]()
        try:
            self._check_share(bench)
            asked, question = next_batch(bench, themes, dict.fromkeys(failure.reason for failure in waiting))
            answer = ask(
                bench.model,
                self.project_id,
                system=question.system,
                user=question.user,
                schema=question.schema,
                validate=question.read,
                purpose=PURPOSE,
                answer_tokens=question.answer_tokens,
            ).value
        except errors.OverBudget as error:
            self.grouper.error_code, self.grouper.error_message = error.code, error.message
            self._store({}, rest=REST)
        except Exception as error:
            if note_failure(self.grouper, as_model_error(error), project_id=self.project_id):
                self._store({})
            else:
                # Left waiting, a reason that the model cannot cope with would hold up all later ones.
                lost = asked if isinstance(error, _ABOUT_THE_BATCH) else []
                self._store({each: None for each in waiting if each.reason in lost}, rest=REST_AFTER_ERRORS)
        else:
            note_success(self.grouper)
            self._store(done := {each: answer[each.reason] for each in waiting if each.reason in answer})
            return done
        return None

    def _check_share(self, bench: Bench) -> None:
        now = time.time()
        today = Usage.objects.filter(project_id=self.project_id, day=day_of(now), purpose=PURPOSE).first()
        budget = bench.model.daily_budget
        if today and budget is not None and today.input_tokens + today.output_tokens >= BUDGET_SHARE * budget:
            raise errors.OverBudget(
                f"Themes have used their {BUDGET_SHARE:.0%} of today's token budget; the rest is kept for the judges.",
                retry_after=DAY - now % DAY,
            )

    @transaction.atomic
    def _store(self, chosen: Mapping[Failure, Named | None], *, rest: float = 0) -> None:
        lock_project(self.project_id)
        self.lease.fence()
        if chosen:
            store_themes(self.project_id, chosen)
        if rest:
            self.grouper.retry_at = time.time() + rest
        self.grouper.save(update_fields=[*ATTEMPT_FIELDS, "finished_days"])
