"""An `Overview` as the API gives it. Here a rate over nothing is 0, with `n` of 0 and no interval to tell."""

from typing import Any

from apps.core.times import to_datetime
from apps.evaluation.api.session_ids import SessionIds
from apps.evaluation.figures.overview import Overview
from apps.evaluation.figures.periods import WEEK, Step, Tile
from apps.evaluation.figures.rules import NetRule
from apps.evaluation.figures.scope import Scope
from apps.evaluation.figures.shadows import Contest, ShadowTrend
from apps.evaluation.figures.statistics import Change, Estimate
from apps.evaluation.figures.tally import BIN_LABELS
from apps.evaluation.outcomes.results import session_results
from apps.projects.models import Project

RECENT_RESULTS = 100
TOP_RULES = 5
PERCENT = 100

Answer = dict[str, Any]


def overview_answer(
    project: Project,
    *,
    from_ts: int,
    to_ts: int,
    bucket: Step,
    include_shadow: bool,
    include_session_ids: bool,
    source_sets: list[dict[str, Any]],
) -> Answer:
    scope = Scope(project, from_ts, to_ts + 1)
    whole = Overview(scope, bucket=bucket, current_start=to_ts - WEEK)
    parts = [whole.of_sources(each["sources"]) for each in source_sets]
    top = {part: part.rules_by_net(TOP_RULES) for part in (whole, *parts)}
    ids = SessionIds(scope, {rule.pk for rules in top.values() for rule in rules}, wanted=include_session_ids)

    def panels(part: Overview) -> Answer:
        return {
            "context_tiles": _tiles(part),
            "score_distribution": {
                "current_bins": part.current.figures.histogram,
                "baseline_bins": part.baseline.figures.histogram,
                "labels": BIN_LABELS,
            },
            "rule_attribution": [_rule(rule, ids.using(rule.pk, part.scope)) for rule in top[part]],
            "braintrust_tiles": [{"scorer_name": name, **_tile(tile, "delta")} for name, tile in part.scorers.items()],
        }

    sets = [
        {
            **asked,
            "session_count": part.figures.n,
            "session_ids": ids.within(part.scope),
            "success_rate_pp": (part.figures.success.value or 0.0) * PERCENT,
            "success_interval_pp": _interval(part.figures.success, PERCENT),
            "buckets": _buckets(part, include_shadow),
            **panels(part),
        }
        for asked, part in zip(source_sets, parts, strict=True)
    ]
    matched = {source for each in source_sets for source in each["sources"]}
    unmatched = sum(n for source, n in whole.evaluated_sources.items() if source not in matched)
    pinned = scope.settings.shadow_prompt_version
    return {
        "hero": _hero(whole, include_shadow),
        **panels(whole),
        "shadow_win_rate_trend": _shadow_trend(whole.shadow if include_shadow else ShadowTrend(pinned)),
        "recent_results": list(
            session_results(scope.find(), shadow_prompt_version=pinned, limit=RECENT_RESULTS).values()
        ),
        "source_set_comparison": {
            "available_sources": list(whole.evaluated_sources),
            "source_sessions": [ids.of_source(source) for source in whole.evaluated_sources],
            "sets": sets,
            "unmatched_session_count": unmatched if sets else 0,
        },
        "coverage": {"total": (c := whole.coverage).total, **c.states, "stale": c.stale, "errors": c.errors},
        "judge_versions": [{"number": j.number, "model": j.model, "n": n} for j, n in whole.judges.items()],
    }


def _hero(overview: Overview, include_shadow: bool) -> Answer:
    regular, holdout = overview.figures.success, overview.holdout.success
    shown = include_shadow and holdout.value is not None
    difference = overview.holdout_change if shown else None
    return {
        "state": overview.state if include_shadow or overview.state == "empty" else "shadow_off",
        "regular_success_rate_pp": (regular.value or 0.0) * PERCENT,
        "regular_n": regular.n,
        "regular_interval_pp": _interval(regular, PERCENT),
        "shadow_success_rate_pp": (holdout.value or 0.0) * PERCENT if shown else None,
        "shadow_n": holdout.n if shown else 0,
        "shadow_interval_pp": _interval(holdout, PERCENT) if shown else None,
        "delta_pp": difference.value * PERCENT if difference else None,
        "delta_interval_pp": _interval(difference, PERCENT),
        "buckets": _buckets(overview, include_shadow),
    }


def _buckets(overview: Overview, include_shadow: bool) -> list[Answer]:
    return [
        {
            "ts": bucket.ts,
            "regular_rate": (success := bucket.figures.success).value or 0.0,
            "regular_n": success.n,
            "regular_interval": _interval(success),
            "shadow_rate": (holdout := bucket.holdout.success).value if include_shadow else None,
            "shadow_n": holdout.n if include_shadow else 0,
            "shadow_interval": _interval(holdout) if include_shadow else None,
            "avg_corrections": bucket.figures.corrections.value or 0.0,
            "escalation_rate": (escalation := bucket.figures.escalation).value or 0.0,
            "escalation_interval": _interval(escalation),
        }
        for bucket in overview.series(overview.bucket, gaps=False)
        if bucket.figures.n or (include_shadow and bucket.holdout.n)
    ]


def _tiles(overview: Overview) -> Answer:
    counts = ("corrections", "turns")
    tiles = {name: _tile(tile, "delta" if name in counts else "delta_pp") for name, tile in overview.tiles.items()}
    behavior = tiles["behavior_success"]
    behavior |= {"eligible_sessions": behavior["n"], "excluded_system_errors": overview.current.figures.system_errors}
    if not behavior["n"]:
        behavior["current"] = None
    if not behavior["has_baseline"]:
        behavior["delta_pp"] = None
    return tiles


def _tile(tile: Tile, delta: str) -> Answer:
    scale, change = PERCENT if delta == "delta_pp" else 1, tile.change
    return {
        "current": (tile.current.value or 0.0) * scale,
        delta: change.value * scale if change else 0.0,
        "has_baseline": change is not None,
        "n": tile.current.n,
        "interval": _interval(tile.current, scale),
        "baseline_n": tile.baseline.n,
        "delta_interval": _interval(change, scale),
    }


def _rule(rule: NetRule, session_ids: list[str]) -> Answer:
    return {
        "rule_id": rule.learning_id,
        "kind": rule.kind,
        "title": rule.title,
        "successes_with": rule.successes,
        "failures_with": rule.failures,
        "net_sessions": rule.successes - rule.failures,
        "cited_session_ids": session_ids,
    }


def _shadow_trend(trend: ShadowTrend) -> Answer:
    def counts(contest: Contest) -> Answer:
        return {"n": contest.n, "wins": contest.wins, "losses": contest.losses, "ties": contest.ties}

    total = trend.total
    return {
        "daily": [{"date": to_datetime(ts).date().isoformat(), **counts(day)} for ts, day in trend.daily.items()],
        "window_total": {
            **counts(total),
            "win_rate": total.win_rate.value or 0.0,
            "win_interval": _interval(total.win_rate),
            "net_win": (total.wins - total.losses) / total.n if total.n else 0.0,
        },
        "judge_prompt_version": trend.prompt_version,
        "waiting": trend.unjudged - trend.failed,
        "failed": trend.failed,
    }


def _interval(estimate: Estimate | Change | None, scale: int = 1) -> list[float] | None:
    if estimate is None or estimate.low is None or estimate.high is None:
        return None
    return [estimate.low * scale, estimate.high * scale]
