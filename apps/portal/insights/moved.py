"""The page that says what moved the success rate."""

from dataclasses import replace
from typing import Any, NamedTuple
from urllib.parse import urlencode

from django.http import QueryDict
from rest_framework.exceptions import ValidationError

from apps.core.errors import InvalidInput
from apps.core.serializers import flatten_errors, validated
from apps.core.times import to_datetime
from apps.evaluation.figures.scope import Scope
from apps.evaluation.figures.statistics import Change
from apps.evaluation.judging.estimates import SAMPLE_SIZE, estimate_like
from apps.evaluation.models import JudgeVersion
from apps.evaluation.sessions.filters import to_label
from apps.insights.api.queries import ComparisonQuery, compared_scopes, days_scope
from apps.insights.moved.comparison import Comparison, compare
from apps.insights.moved.split import Obstacle, certainty
from apps.insights.rows import rows_of
from apps.portal.charts import interval_plots
from apps.portal.dashboard.metrics import SUCCESS, Difference, Reading, difference
from apps.portal.dashboard.selection import Selection, label_of
from apps.portal.insights.wording import CERTAINTY, conclusion, judge_evidence
from apps.portal.links import sessions_url
from apps.portal.sessions.address import failure_label
from apps.projects.models import Project

LISTED = 8


class Part(NamedTuple):
    name: str
    meaning: str
    lift: Difference | None
    certainty: str
    plot: dict[str, float]


def weeks_query(view: Selection) -> str:
    """The query string of the comparison that the dashboard's answer is about."""
    query: dict[str, Any] = {name: view.query[name] for name in ("source", "version") if name in view.query}
    for prefix, week in (("before_", view.overview.baseline), ("", view.overview.current)):
        query |= {f"{prefix}from": to_datetime(week.start).date(), f"{prefix}to": to_datetime(week.end - 1).date()}
    return urlencode(query)


def read_comparison(project: Project, parameters: QueryDict) -> tuple[Comparison, str]:
    """What the address asks for; or the default comparison, and why."""
    given = parameters.copy()
    by_version = given.pop("compare", None) == ["versions"]
    try:
        filters = validated(ComparisonQuery, given)
        if not filters.keys() & {"from", "to"}:
            filters["to"] = Selection.read(project, QueryDict()).last
        if by_version and len(versions := _versions(days_scope(project, filters))) > 1:
            filters |= {"before_version": versions[-2], "version": versions[-1]}
        elif by_version:
            raise InvalidInput("These dates have verdicts for fewer than two agent versions.")
        return compare(*compared_scopes(project, filters)), ""
    except ValidationError as error:
        problem = " ".join(f"{name}: {messages[0]}" for name, messages in flatten_errors(error.detail).items())
    except InvalidInput as error:
        problem = error.message
    return read_comparison(project, QueryDict())[0], problem


def describe(comparison: Comparison) -> dict[str, Any]:
    (before, after), split = comparison.scopes, comparison.split
    by_version, lists = before.version != after.version, [sessions_url(scope) for scope in comparison.scopes]
    everything = replace(after, start=min(before.start or 0, after.start or 0), sources=None, version=None)
    cells = {cell for _, cell, _ in rows_of(replace(everything, end=max(before.end or 0, after.end or 0)))}
    versions = {cell.version for cell in cells} | {s.version for s in (before, after) if s.version is not None}
    chosen = {"source": sorted(map(to_label, after.sources or ()))}
    judges = JudgeVersion.objects.in_bulk([pk for side in comparison.sides for pk in side.figures.judges])
    context = {
        "split": split,
        "answer": conclusion(split),
        "by_version": by_version,
        "sides": [
            {
                "name": name,
                "prefix": prefix,
                "dates": label_of(scope.start or 0, scope.end or 0),
                "first": to_datetime(scope.start or 0).date().isoformat(),
                "last": to_datetime((scope.end or 0) - 1).date().isoformat(),
                "version": None if scope.version is None else to_label(scope.version),
                "reading": Reading(SUCCESS, side.figures, url),
                "judges": [(judges[pk], n) for pk, n in side.figures.judges.items()],
            }
            for name, prefix, scope, side, url in zip(
                ("Before", "After"), ("before_", ""), comparison.scopes, comparison.sides, lists, strict=True
            )
        ],
        "chosen_sources": chosen["source"],
        "kept": urlencode(chosen | {"to": to_datetime((after.end or 0) - 1).date()}, doseq=True),
        "source_choices": sorted({to_label(cell.source) for cell in cells} | set(chosen["source"])),
        "version_choices": sorted(map(to_label, versions)),
        "parts": _parts(comparison),
        "sources": [
            (to_label(part.source), _source_sides(comparison, part.source), 100 * part.mix, 100 * part.within)
            for part in split.sources[:LISTED]
        ],
        "failure_types": [
            (
                failure_label(part.failure_type),
                [
                    (rate, f"{url}&{urlencode({'failure_type': part.failure_type})}")
                    for rate, url in zip((part.before, part.after), lists, strict=True)
                ],
                difference(SUCCESS, part.contribution, testable=not split.obstacle),
            )
            for part in split.failure_types[:LISTED]
        ],
    }
    if comparison.sample_size:
        some = [session for sessions in comparison.outdated_sessions() for session in sessions[:SAMPLE_SIZE]]
        context["estimate"] = estimate_like(after.project.pk, some[:SAMPLE_SIZE], comparison.sample_size)
    return context


def _versions(scope: Scope) -> list[str]:
    """In the order of their first verdicts."""
    return list(
        dict.fromkeys(to_label(c.version) for _, c, tally in rows_of(replace(scope, version=None)) if "n" in tally)
    )


def _parts(comparison: Comparison) -> list[Part]:
    split = comparison.split
    rows: list[tuple[str, str, Change | None]] = [
        ("Traffic mix", "More or fewer sessions from sources that are easy or hard.", split.mix),
        ("Agent", "The same sources, held to the same standard.", split.agent),
        ("Judge", judge_evidence(split), split.judge),
    ]
    if split.obstacle == Obstacle.JUDGES_NOT_COMPARED:
        rows[1:] = [("Agent or judge", judge_evidence(split), split.within)]
    elif split.obstacle:
        return []
    rows.append(("Whole change", "", split.total))
    plots = interval_plots([part for _, _, part in rows], least_reach=0.05)
    return [
        Part(name, meaning, difference(SUCCESS, part), CERTAINTY[certainty(part)], plot)
        for (name, meaning, part), plot in zip(rows, plots, strict=True)
    ]


def _source_sides(comparison: Comparison, source: str) -> list[tuple[float, Reading] | None]:
    """On each side, its share of the traffic and its success."""
    return [
        (side.share(source), Reading(SUCCESS, side.sources[source], sessions_url(replace(scope, sources=[source]))))
        if source in side.sources
        else None
        for scope, side in zip(comparison.scopes, comparison.sides, strict=True)
    ]
