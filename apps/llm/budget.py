"""Tokens are reserved before a call and settled after it, so that calls in parallel cannot pass the daily budget."""

import time
from typing import NamedTuple

from django.db import transaction
from django.db.models import F

from apps.core.times import DAY, day_of
from apps.llm.errors import OverBudget
from apps.llm.models import BudgetDay, Usage
from apps.llm.values import Model

IN_FLIGHT_WAIT_SECONDS = 5


class Reservation(NamedTuple):
    project_id: int
    day: int
    tokens: int


class Spent(NamedTuple):
    input_tokens: int = 0
    output_tokens: int = 0
    estimated: bool = False


def spent_today(project_id: int) -> int:
    """Calls in flight are not counted."""
    today = BudgetDay.objects.filter(project_id=project_id, day=day_of(time.time()))
    return today.values_list("spent", flat=True).first() or 0


def tokens_left(model: Model, project_id: int) -> int | None:
    """None without a budget."""
    return None if model.daily_budget is None else max(0, model.daily_budget - spent_today(project_id))


@transaction.atomic
def reserve(model: Model, project_id: int, tokens: int) -> Reservation:
    now, budget = time.time(), model.daily_budget
    day = day_of(now)
    row = BudgetDay.objects.filter(project_id=project_id, day=day)
    with_room = row if budget is None else row.filter(reserved__lte=budget - tokens - F("spent"))
    if not with_room.update(reserved=F("reserved") + tokens):
        today, _ = BudgetDay.objects.get_or_create(project_id=project_id, day=day)
        if not with_room.update(reserved=F("reserved") + tokens):
            assert budget is not None
            raise OverBudget(
                f"The daily budget of {budget:,} tokens has no room for a call of up to {tokens:,}. "
                "It starts afresh at midnight UTC, and can be raised in the judge settings.",
                retry_after=IN_FLIGHT_WAIT_SECONDS if today.spent + tokens <= budget else (day + 1) * DAY - now,
            )
    return Reservation(project_id, day, tokens)


@transaction.atomic
def settle(reservation: Reservation, model: Model, spent: Spent, *, purpose: str) -> None:
    tokens = spent.input_tokens + spent.output_tokens
    day = {"project_id": reservation.project_id, "day": reservation.day}
    # This update also locks the day, so two threads cannot both find the usage row missing.
    still_there = BudgetDay.objects.filter(**day).update(
        spent=F("spent") + tokens, reserved=F("reserved") - reservation.tokens
    )
    if not (tokens and still_there):
        return
    cost = model.cost(spent.input_tokens, spent.output_tokens)
    amounts = {
        "calls": 1,
        "input_tokens": spent.input_tokens,
        "output_tokens": spent.output_tokens,
        "estimated_tokens": tokens if spent.estimated else 0,
        "unpriced_tokens": tokens if cost is None else 0,
        "cost": cost or 0.0,
    }
    if not Usage.objects.filter(**day, purpose=purpose).update(**{name: F(name) + n for name, n in amounts.items()}):
        Usage.objects.create(**day, purpose=purpose, **amounts)
