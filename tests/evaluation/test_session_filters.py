"""A list and its length are the same whether they come from a filter's index, the rollups or every session in order."""

import random
from itertools import combinations

import pytest
from django.http import QueryDict

from apps.conversations.admission import admit
from apps.conversations.holds import mark_incomplete
from apps.core.serializers import validated
from apps.core.times import DAY
from apps.evaluation.configuration import update_settings
from apps.evaluation.figures.rollups import refresh_rollups
from apps.evaluation.ledger import State
from apps.evaluation.outcomes.reported import report_outcomes
from apps.evaluation.sessions import listing, rarities
from apps.evaluation.sessions.filters import SessionFilters, filtered, scope_of
from apps.projects.services import create_project
from tests.evaluation.data import CHANNEL, MONDAY, rule, store, turn

LONG = "".join(random.Random(1).choices([chr(0x20000 + number) for number in range(5_000)], k=999))
FILTERS = [
    *(f"state={state}" for state in State),
    *(f"verdict={kind}" for kind in ("any", "success", "failure")),
    *(f"{name}={value}" for name in ("escalated", "has_turns", "holdout") for value in "01"),
    *(f"corrections={number}" for number in (0, 1, 5)),
    *("failure_type=wrong_tool", "without_failure_type=wrong_tool", "score=helpful", "version=v1", "source=control"),
    "from=2026-03-03&to=2026-03-03",
]


def fill(project, dice):
    update_settings(project.pk, holdout_sources=["control"])
    turns = [
        turn(
            f"s{number}",
            MONDAY + dice.randrange(12) * DAY / 4,
            dice.choice(["A refund", "An order"]),
            source=dice.choice(["web", "web", "control"]),
            agent_version=dice.choice(["v1", "v2"]),
            holdout=dice.random() < 0.2,
            scores=dice.choice([{}, {"helpful": 1.0}]),
            learnings=(rule(dice.choice("xy")),),
        )
        for number in range(50)
    ]
    admit(project.pk, turns[:45])
    admit(project.pk, turns[45:], channel=CHANNEL, awaited=True)
    mark_incomplete(project.pk, [("u", "s44")], channel=CHANNEL)
    results = [
        {
            "session_id": f"s{number}",
            "is_success": dice.random() < 0.5,
            "failure_type": dice.choice(["wrong_tool", "wrong_answer"]),
            "is_escalated": dice.random() < 0.3,
            "number_of_correction_per_session": dice.choice([0, 1, 5, 7]),
            "user_turns_to_resolution": dice.choice([None, 2]),
        }
        for number in range(35)
    ]
    report_outcomes(project.pk, results)
    refresh_rollups(project.pk)


def filters_of(query):
    return validated(SessionFilters, QueryDict(query))


@pytest.mark.parametrize("rare", [0, rarities.RARE])
def test_every_way_to_a_list_gives_the_same_sessions(project, monkeypatch, rare):
    monkeypatch.setattr(rarities, "RARE", rare)
    monkeypatch.setattr(listing, "DATES_PER_QUERY", 5)
    dice = random.Random(1)
    fill(create_project(name="Other"), dice)
    fill(project, dice)
    singles = [*FILTERS, f"learning={project.learnings.first().pk}"]

    for query in ["", *singles, *map("&".join, dice.sample(list(combinations(singles, 2)), 60))]:
        filters = filters_of(query)
        expected = list(filtered(scope_of(project, filters), filters).values_list("pk", flat=True))
        listed = listing.SessionList(project, filters)

        assert [position.pk for page in listed.pages(20) for position in page] == expected, query
        assert [position.pk for position in listed.positions(99, older=False)] == expected[::-1], query
        assert listed.count() == len(expected), query


def test_a_search_among_rare_sessions_finds_only_those_with_its_words(project):
    fill(project, random.Random(1))
    wanted = project.sessions.filter(turns__scores__name="helpful", messages__content="A refund")

    found = listing.SessionList(project, filters_of("score=helpful&q=refund")).positions(99)

    assert {position.pk for position in found} == {session.pk for session in wanted} != set()


def test_labels_too_long_for_an_index_are_stored_and_told_apart(project):
    for end in "ab":
        label = LONG + end
        session = store(project, turn(end, source=label, agent_version=label, scores={label: 1.0}))
        report_outcomes(project.pk, [{"session_id": end, "is_success": False, "failure_type": label}])

    for name in ("source", "version", "score", "failure_type"):
        listed = listing.SessionList(project, filters_of(f"{name}={label}"))
        assert ([position.pk for position in listed.positions(9)], listed.count()) == ([session.pk], 1)
