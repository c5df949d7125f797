"""A week in plain words. It is here, above `operations`, to give the same answer as the dashboard."""

from urllib.parse import urlencode

from django.db.models import F, Sum
from django.urls import reverse

from apps.core.times import day_of, to_datetime
from apps.evaluation.figures.overview import Overview
from apps.evaluation.figures.periods import WEEK
from apps.evaluation.figures.scope import Scope
from apps.evaluation.figures.statistics import Estimate
from apps.evaluation.ledger import State
from apps.llm.models import Usage
from apps.operations.models import DIGEST
from apps.operations.notices.notice import Notice
from apps.operations.watching import digested_until
from apps.operations.wording import one_line, quoted
from apps.portal.dashboard.answer import answer
from apps.portal.dashboard.selection import label_of
from apps.portal.formats import number, percent, signed
from apps.portal.sessions.address import failure_label
from apps.projects.models import Project

MOST_NAMED = 3


def compose_digest(project: Project) -> Notice:
    end = digested_until()
    start = end - WEEK
    overview = Overview(Scope(project, start, end))
    said, dates = answer(overview), {"from": str(to_datetime(start).date()), "to": str(to_datetime(end - 1).date())}
    lines = [
        said.detail if overview.figures.n else "No session of this week has a verdict.",
        _success(overview),
        _failures(overview),
        _rules(overview),
        _coverage(overview),
        _spend(project, start, end),
        _incidents(project),
    ]
    path = f"{reverse('dashboard', args=[project.slug])}?{urlencode(dates)}"
    rates = {"success": overview.current.figures.success, "success_before": overview.baseline.figures.success}
    facts = {
        name: {part: getattr(rate, part) for part in ("value", "low", "high", "n")} for name, rate in rates.items()
    }
    return Notice(DIGEST, f"{label_of(start, end)}: {said.headline}", lines, path, facts=dates | facts)


def _success(overview: Overview) -> str:
    def rate(estimate: Estimate) -> str:
        if estimate.value is None:
            return "unknown"
        interval = f"probably {percent(estimate.low)} to {percent(estimate.high)}"
        return f"{percent(estimate.value)} of {_sessions(estimate.n)} ({interval})"

    tile = overview.tiles["success"]
    return f"Success: {rate(tile.current)}. The week before: {rate(tile.baseline)}."


def _failures(overview: Overview) -> str:
    types = [f"{one_line(failure_label(name))} ({number(n)})" for name, n in overview.figures.failure_types.items()]
    return f"Top failures: {', '.join(types[:MOST_NAMED]) or ('none' if overview.figures.n else 'unknown')}."


def _rules(overview: Overview) -> str:
    clear = [(rule, rule.lift.value) for rule in overview.rules if rule.lift and rule.lift.is_clear]
    sides = {
        "Probably harmful": [pair for pair in reversed(clear) if pair[1] < 0],
        "Probably helpful": [pair for pair in clear if pair[1] > 0],
    }
    sentences = []
    for side, rules in sides.items():
        named = [f"{quoted(rule.title or rule.learning_id)} ({signed(lift * 100, 0)} points)" for rule, lift in rules]
        if named:
            sentences.append(f"{side}: {_first_few(named)}.")
    if not sentences:
        sentences = ["too early to tell for any of them." if overview.rules else "no session with a verdict used one."]
    return f"Rules{'.' if clear else ':'} {' '.join(sentences)}"


def _coverage(overview: Overview) -> str:
    coverage = overview.coverage
    if not coverage.total:
        return "Coverage: no sessions arrived."
    rest = [f"{state.label.lower()} {number(n)}" for state, n in coverage.states.items() if n and state != State.JUDGED]
    judged = f"{number(coverage.states[State.JUDGED])} of {_sessions(coverage.total)} judged"
    held_out = f" The rate leaves out {_sessions(overview.holdout.n)} of the holdout." if overview.holdout.n else ""
    return f"Coverage: {'; '.join([judged, *rest])}.{held_out}"


def _spend(project: Project, start: int, end: int) -> str:
    used = Usage.objects.filter(project=project, day__gte=day_of(start), day__lt=day_of(end)).aggregate(
        tokens=Sum(F("input_tokens") + F("output_tokens")), unpriced=Sum("unpriced_tokens"), dollars=Sum("cost")
    )
    if not used["tokens"]:
        return "Spend: no model was called."
    spend = f"Spend: {number(used['tokens'])} tokens"
    if used["unpriced"] == used["tokens"]:
        return f"{spend}. Their cost is unknown, since no prices are set."
    dollars = "under $0.01" if 0 < used["dollars"] < 0.01 else f"${number(used['dollars'], 2)}"
    unpriced = f", plus an unknown cost for the {number(used['unpriced'])} without a price" if used["unpriced"] else ""
    return f"{spend}, {dollars}{unpriced}."


def _incidents(project: Project) -> str:
    titles = list(project.incidents.filter(resolved_at=None).values_list("title", flat=True))
    return f"Open incidents: {_first_few(titles) or 'none'}."


def _first_few(items: list[str]) -> str:
    return "; ".join(items[:MOST_NAMED]) + (f"; and {len(items) - MOST_NAMED} more" if items[MOST_NAMED:] else "")


def _sessions(n: int) -> str:
    return f"{number(n)} session{'' if n == 1 else 's'}"
