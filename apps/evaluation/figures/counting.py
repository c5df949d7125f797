"""Counts sessions from their rows. Rollups, their corrections and the raw edges of a window all come from here."""

from collections import defaultdict
from collections.abc import Sequence
from typing import Any, NamedTuple

from django.db import connection

from apps.conversations.models import Score, Session, SessionLearning, Turn
from apps.core.times import DAY
from apps.evaluation.figures.days import Cell
from apps.evaluation.figures.lift import Uses
from apps.evaluation.figures.tally import LAST_BIN, Pair, Tally, add
from apps.evaluation.ledger import State, lasting_state
from apps.evaluation.models import Origin, Verdict


class Part(NamedTuple):
    """The sessions of a day that have an outcome, or those that have none."""

    day: int
    has_outcome: bool


Counts = dict[Part, dict[Cell, tuple[Tally, Uses]]]

# Plain SQL, because every stored verdict runs these twice and the ORM takes longer to write them than they take to run.
# CROSS JOIN makes SQLite start from the sessions. The span of their ids keeps PostgreSQL from reading whole tables.
_CELL = f"floor(s.dated_at / {DAY}), s.has_outcome, s.source, s.agent_version, s.holdout"
_SESSIONS = f"{Session._meta.db_table} s"
_OUTCOMES = f"{Verdict._meta.db_table} v"
_KIND = "s.judging, s.hold, s.reported, v.origin, v.judge_id, v.failure_kind, v.is_escalated, v.corrections"
_TALLIES = f"""
    SELECT {_CELL}, {_KIND}, count(*), count(v.turns_to_resolution),
        sum(v.turns_to_resolution), sum(1.0 * v.turns_to_resolution * v.turns_to_resolution)
    FROM {_SESSIONS} LEFT JOIN {_OUTCOMES} ON v.outcome_of_id = s.id AND v.outcome_of_id {{span}}
    WHERE {{chosen}} GROUP BY {_CELL}, {_KIND}
"""
# A learning that was both retrieved and cited has two rows, and its session counts once.
_USES = f"""
    SELECT {_CELL}, u.learning_id, count(DISTINCT s.id), count(DISTINCT CASE WHEN v.is_success THEN s.id END),
        count(CASE WHEN u.cited THEN 1 END), count(*)
    FROM {_SESSIONS} CROSS JOIN {_OUTCOMES} CROSS JOIN {SessionLearning._meta.db_table} u
    WHERE v.outcome_of_id = s.id AND u.session_id = s.id AND v.outcome_of_id {{span}} AND u.session_id {{span}}
        AND {{chosen}}
    GROUP BY u.learning_id, {_CELL}
"""
# Of an earlier judge's verdicts on the same messages, the newest. The zeros steer the planner to the session's rows.
_PAIR = "e.judge_id, v.judge_id, e.is_success, v.is_success"
_PAIRS = f"""
    SELECT {_CELL}, {_PAIR}, count(*)
    FROM {_SESSIONS} CROSS JOIN {Verdict._meta.db_table} e CROSS JOIN {_OUTCOMES}
    WHERE e.session_id = s.id AND e.session_id {{span}} AND e.outcome_of_id + 0 IS NULL AND {{chosen}}
        AND v.outcome_of_id = s.id AND v.outcome_of_id {{span}} AND v.revision = e.revision AND v.judge_id <> e.judge_id
        AND e.id = (
            SELECT max(a.id + 0) FROM {Verdict._meta.db_table} a
            WHERE a.session_id = e.session_id AND a.judge_id + 0 = e.judge_id AND a.revision = e.revision
        )
    GROUP BY {_CELL}, {_PAIR}
"""
# PostgreSQL raises an error where a sum or a square would leave the range of a float.
_SCORES = f"""
    SELECT {_CELL}, c.name, count(*), sum(c.value),
        sum(CASE WHEN abs(c.value) > 1e-100 THEN c.value * c.value ELSE 0 END)
    FROM {_SESSIONS} CROSS JOIN {Turn._meta.db_table} t CROSS JOIN {Score._meta.db_table} c
    WHERE t.session_id = s.id AND c.turn_id = t.id AND abs(c.value) < 1e100 AND t.session_id {{span}} AND {{chosen}}
    GROUP BY {_CELL}, c.name
"""


def count_period(project_id: int, start: float, end: float, *, has_outcome: bool, rules: bool = True) -> Counts:
    dated = "s.project_id = %s AND s.dated_at >= %s AND s.dated_at < %s"
    chosen, parameters = f"{dated} AND {'' if has_outcome else 'NOT'} s.has_outcome", [project_id, start, end]
    with connection.cursor() as cursor:
        # Adding zero keeps PostgreSQL from walking the primary key until it meets the period.
        cursor.execute(f"SELECT min(s.id + 0), max(s.id + 0) FROM {_SESSIONS} WHERE {chosen}", parameters)
        span = cursor.fetchone()
    return {} if span[0] is None else _count(chosen, parameters, span, rules)


def count_sessions(ids: Sequence[int]) -> Counts:
    return _count(f"s.id IN ({', '.join(['%s'] * len(ids))})", ids, (min(ids), max(ids)), True)


def _count(chosen: str, parameters: Sequence[Any], span: tuple[int, int], rules: bool) -> Counts:
    cells: defaultdict[tuple[Any, ...], tuple[Tally, Uses]] = defaultdict(lambda: ({}, {}))
    with connection.cursor() as cursor:

        def rows(query: str) -> list[Any]:
            cursor.execute(query.format(chosen=chosen, span="BETWEEN {:d} AND {:d}".format(*span)), parameters)
            return cursor.fetchall()

        for row in rows(_TALLIES):
            tally, (n, with_turns, turns, turns_squared) = cells[row[:5]][0], row[-4:]
            add(tally, _one_session(*row[5:-4]), n)
            if with_turns:
                add(tally, {"with_turns": with_turns, "turns": turns, "turns_squared": int(turns_squared)})
        if rules and any(tally.get("n") for tally, _ in cells.values()):
            for row in rows(_USES):
                learning, n, successes, cited, references = row[5:]
                cells[row[:5]][1][learning] = (n, successes, cited, references - cited)
        if any(f"origin:{Origin.JUDGE}" in tally for tally, _ in cells.values()):
            for row in rows(_PAIRS):
                cells[row[:5]][0][Pair._make(row[5:-1]).name] = row[-1]
        if cells and Score.objects.exists():
            for row in rows(_SCORES):
                name, n, total, squares = row[5:]
                sums = {f"scores:{name}": n, f"score_sum:{name}": total, f"score_squared:{name}": squares}
                cells[row[:5]][0].update(sums)

    counts: Counts = {}
    for (day, has_outcome, source, version, holdout), counted in cells.items():
        counts.setdefault(Part(int(day), bool(has_outcome)), {})[Cell(source, version, bool(holdout))] = counted
    return counts


def _one_session(
    judging: str,
    hold: str,
    reported: bool,
    origin: str | None,
    judge: int | None,
    failure: str,
    escalated: bool,
    corrections: int,
) -> Tally:
    state = lasting_state(judging, hold, reported)
    tally: Tally = {"sessions": 1, f"state:{state.value}": 1}
    if origin is None:
        return tally
    return tally | {
        "n": 1,
        f"failure:{failure}" if failure else "successes": 1,
        "stale": int(state != State.JUDGED),
        "escalated": int(escalated),
        "corrections": corrections,
        "corrections_squared": corrections**2,
        f"bin:{min(corrections, LAST_BIN)}": 1,
        f"origin:{origin}": 1,
        **({f"judge:{judge}": 1, f"judge_successes:{judge}": int(not failure)} if judge else {}),
    }
