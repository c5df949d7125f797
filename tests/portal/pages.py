"""Reads a page as a person would, and makes projects for it to show."""

import csv
import io
import time
from dataclasses import dataclass
from html.parser import HTMLParser
from random import Random

from apps.conversations.admission import admit
from apps.conversations.models import Message
from apps.conversations.turns import LearningUse
from apps.core.times import DAY, day_of
from apps.evaluation.outcomes.reported import report_outcomes
from apps.evaluation.outcomes.scripted import (
    ScriptedComparison,
    ScriptedLearningVerdict,
    script_comparisons,
    script_learning_verdicts,
)
from tests.evaluation.data import turn

ODD = """<script>alert(1)</script> $x$ & "q" مرحبا eu/chat #4?x=50%"""


@dataclass
class Element:
    tag: str
    attributes: dict
    content: str = ""

    @property
    def text(self):
        return " ".join(self.content.split())

    def __getitem__(self, name):
        return self.attributes.get(name) or ""


class Page(HTMLParser):
    def __init__(self, response):
        super().__init__()
        assert response.status_code == 200
        self.elements, self._open = [], []
        self.feed(response.text)

    def handle_starttag(self, tag, attributes):
        self.elements.append(element := Element(tag, dict(attributes)))
        if tag not in ("input", "link", "meta", "img", "hr", "br"):
            self._open.append(element)

    def handle_endtag(self, tag):
        assert self._open.pop().tag == tag
        if tag in ("td", "th", "dt"):
            self.handle_data(" ")

    def handle_data(self, data):
        for element in self._open:
            element.content += data

    def all(self, tag=None, **attributes):
        """An attribute matches if it has the value among its words. `cls` is the class."""
        wanted = {name.replace("_", "-").replace("cls", "class"): value for name, value in attributes.items()}
        found = [element for element in self.elements if tag in (None, element.tag)]
        return [element for element in found if all(value in element[name].split() for name, value in wanted.items())]

    def one(self, tag=None, **attributes):
        [element] = self.all(tag, **attributes)
        return element

    @property
    def text(self):
        return self.one("main").text


def listed(client, url):
    """The rows of the export of the sessions list at this address."""
    response = client.get(url.replace("/sessions?", "/sessions.csv?"))
    return list(csv.DictReader(io.StringIO(response.getvalue().decode("utf-8-sig"))))


def days_ago(days):
    return (day_of(time.time()) - days) * DAY


def crowd(project, size, *, kinds=12, days=20, first=0):
    """Sessions in which every label is long, odd and one of many."""
    random, numbers = Random(size), range(first, first + size)
    labels = ["", *(f"{number} {ODD} {'wide' * number * 3}" for number in range(1, kinds))]
    rules = [LearningUse("agent_playbook", f"rule {label}", title=label, text=label * 5) for label in labels]
    turns = [
        turn(
            f"{ODD} {number}",
            days_ago(number % days),
            f"{ODD} " * (1 + number % 9),
            ODD,
            source=random.choice(labels),
            agent_version=labels[(days - 1 - number % days) * kinds // days],
            learnings=tuple(random.sample(rules, 2)),
            shadow=ODD if number % 3 == 0 else "",
            scores={random.choice(labels[1:]): random.random() * 1000},
            holdout=number % 11 == 0,
        )
        for number in numbers
    ]
    admit(project.pk, turns)
    outcomes = [
        {
            "session_id": each.session_id,
            "is_success": (success := random.random() < 0.6),
            "failure_type": random.choice([*labels, "system_error"]),
            "is_escalated": random.random() < 0.2,
            "number_of_correction_per_session": random.randrange(8),
            "user_turns_to_resolution": 2 if success else None,
        }
        for each in turns[size // 10 :]
    ]
    report_outcomes(project.pk, outcomes)
    replies = list(Message.objects.filter(session__project=project, role="Agent"))
    script_comparisons(project.pk, [ScriptedComparison(r.pk, random.randint(-2, 2), ODD) for r in replies if r.shadow])
    verdicts = [
        ScriptedLearningVerdict(r.pk, learning, True, random.choice(["positive", "negative"]), ODD, ODD, "unknown")
        for r in replies
        for learning, _ in r.learnings
    ]
    script_learning_verdicts(project.pk, verdicts)
