"""Times the pages and routes that read: `figures`, `million` and `shapes`.

KEEP_SEEDED names a folder in which seeded installations stay for the next run. Their PostgreSQL databases stay too.
"""

import json
import os
import random
import statistics
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path

import httpx2

from tests.benchmarks.rig import Figure, installation, milliseconds, p95, peer_module
from tests.server import Turnlight

workload = peer_module("workload")

SIZES = (1_000, 10_000, 100_000)
ORIGINALS, COPIES = 10_000, 100
SHAPES = {
    "learnings": ((500, 5_000), {"sessions": 10_000}),
    "sources": ((20, 200), {"sessions": 10_000}),
    "days": ((36, 365), {"sessions": 10_000}),
    "sessions": ((10_000, 100_000), {"learnings": 5_000, "sources": 200, "days": 365}),
    "words": ((700, 7_000), {"sessions": 100}),
    "turns": ((1_000, 10_000), {"sessions": 1}),
}
"""By what grows: its two sizes, and the rest of the shape. 7,000 words are 50 KB."""

MONTH = "from=2026-09-01&to=2026-09-30"
MILLION_NOTE = "copies of 10,000 imported sessions of one turn and 18 words"
RUNS = 7

dice = random.Random(1)
WORDS = ["".join(dice.choices("abcdefghijklmnoprstuw", k=dice.randint(4, 9))) for _ in range(30_000)]
dice.seed()


@contextmanager
def seeded(name):
    """A running installation, and what `seeding` says of it."""
    with _kept(name) if "KEEP_SEEDED" in os.environ else installation() as turnlight:
        command = [sys.executable, "-m", "tests.benchmarks.seeding", name]
        facts = json.loads(subprocess.check_output(command, env=os.environ | turnlight.env))
        yield turnlight.start(), facts


@contextmanager
def _kept(name):
    turnlight = Turnlight(
        Path(os.environ["KEEP_SEEDED"], f"{name}-{'postgresql' if os.getenv('DATABASE_URL') else 'sqlite'}")
    )
    if not (saved := turnlight.home / "environment.json").exists():
        saved.write_text(json.dumps(turnlight.__enter__().env))
    turnlight.env |= json.loads(saved.read_text())
    try:
        yield turnlight
    finally:
        turnlight.stop()


class Visitor:
    """Reads one project of `size` sessions, through the API and as a signed-in browser."""

    def __init__(self, turnlight, facts, project, size):
        self.turnlight, self.project, self.size, self.rows = turnlight, project, size, facts["projects"][project]
        self.api = turnlight.api(project)
        self.browser = httpx2.Client(base_url=turnlight.url, cookies=facts["cookies"], trust_env=False, timeout=120)

    def get(self, path):
        """A path without a leading slash is one of the project's pages."""
        client = self.api if path.startswith("/api/") else self.browser
        return client.get(path if path.startswith("/") else f"/p/{self.project}/{path}").raise_for_status()

    def new_verdicts(self):
        """For 30 sessions from all over the project's days."""
        numbers = dice.sample(range(self.size), min(30, self.size))
        results = [{"session_id": self._name(number), "is_success": dice.random() < 0.72} for number in numbers]
        self.api.post("/api/evaluations/results", json={"results": results}).raise_for_status()

    def first_after_verdicts(self, name, request, check=lambda answer: True, note=""):
        times, answers = [], []
        for _ in range(1 + RUNS):  # The server's very first answer of a kind also loads code and templates.
            self.new_verdicts()
            times.append(milliseconds(lambda: answers.append(request())))
            assert check(answers.pop().raise_for_status()), f"{name}: the answer does not count every session"
        return Figure(name, statistics.median(times[1:]), "ms median", f"slowest {max(times[1:]):,.0f} ms {note}")

    def overview(self, name, note="", *, counted=None, **changes):
        def counts_all(answer):
            found = answer.json()
            listed = sum(len(source["sessions"]) for source in found["source_set_comparison"]["source_sessions"])
            n = sum(bucket["regular_n"] for bucket in found["hero"]["buckets"])
            return n == (counted or self.size) and listed == (n if body.get("include_session_ids", True) else 0)

        body = workload.overview_request() | changes
        return self.first_after_verdicts(
            name, lambda: self.api.post("/api/get_evaluation_overview", json=body), counts_all, note
        )

    def dashboard(self, name, note=""):
        return self.first_after_verdicts(name, lambda: self.get("?range=all"), self._shows_all, note)

    def page(self, name, path, note=""):
        return self.first_after_verdicts(name, lambda: self.get(path), note=note)

    def lists(self, name, groups, note=""):
        """The p95 of the slowest group of addresses. Each group is asked for at least ten times."""
        self.new_verdicts()
        times = {}
        for label, paths in groups.items():
            self.get(paths[0])
            times[label] = p95(
                [milliseconds(lambda path=path: self.get(path)) for path in paths * -(-10 // len(paths))]
            )
        worst = max(times, key=times.get)
        detail = f"slowest of {len(times)} kinds: {worst}; their median {statistics.median(times.values()):.0f} ms"
        return Figure(name, times[worst], "ms p95", f"{detail} {note}")

    def dashboard_during_import(self, name, sessions):
        """The imported sessions fall on all the days that the dashboard shows."""
        path = self.turnlight.home / "import.jsonl"
        spans = workload.braintrust_spans(workload.sessions(sessions, seed=dice.randrange(2, 10**9)))
        path.write_text("".join(json.dumps(span) + "\n" for span in spans))
        times, answers = [], []
        with ThreadPoolExecutor() as pool:
            importing = pool.submit(self.turnlight.run, "import", path, "--project", self.project)
            while not importing.done():
                times.append(milliseconds(lambda: answers.append(self.get("?range=all"))))
                assert self._shows_all(answers.pop())
        assert f"{3 * sessions:,} imported" in importing.result().stdout
        path.unlink()
        return Figure(name, p95(times), "ms p95", f"{len(times)} requests while {3 * sessions:,} records came in")

    def _shows_all(self, answer):
        return f'verdict=any">{self.size:,}</a>' in answer.text

    def _name(self, number):
        if self.project != "million":
            return f"s1-{number:07}"
        copy, original = divmod(number, ORIGINALS)
        return f"s{original}c{copy}".removesuffix("c0")


def figures():
    with seeded("peers") as (turnlight, facts):
        for size in SIZES:
            visitor = Visitor(turnlight, facts, f"peers-{size}", size)
            yield visitor.overview(f"Overview of {size:,} sessions, with id lists")
            yield visitor.overview("  with two source sets", source_sets=workload.SOURCE_SETS)
        yield visitor.overview(f"Overview of {size:,} sessions, without id lists", include_session_ids=False)
        yield visitor.dashboard(f"Dashboard of {size:,} sessions")
        yield visitor.dashboard_during_import("  during an import", 15_000)


def million():
    with seeded("million") as (turnlight, facts):
        visitor, half = Visitor(turnlight, facts, "million", ORIGINALS * COPIES), workload.DAY // 2
        yield visitor.overview(
            "Overview of a million sessions, without id lists", MILLION_NOTE, include_session_ids=False
        )
        noons = {"from_ts": workload.WINDOW_START + half, "to_ts": workload.WINDOW_END - half - 1}
        yield visitor.overview("  from noon to noon", counted=966_667, include_session_ids=False, **noons)
        yield visitor.dashboard("Dashboard of a million sessions")
        for name, path in slow_pages(visitor.rows).items():
            yield visitor.page(name, path)
        for name, groups in lists(facts["projects"]).items():
            yield visitor.lists(f"{name}, at a million", groups)
        yield visitor.dashboard_during_import("Dashboard of a million sessions during an import", 10_000)


def slow_pages(rows):
    window = f"from_ts={workload.WINDOW_START}&to_ts={workload.WINDOW_END}"
    return {
        "  of one source": f"?{MONTH}&source=source-1",
        "Rules by lift at a million, API": f"/api/evaluations/rules?{window}",
        "  page of all rules": f"learnings?{MONTH}",
        "  page of one rule": f"learnings/{rows['learnings']['7']}?{MONTH}",
        "What moved it at a million, with a new judge, API": "/api/insights/what-moved?to=2026-09-30",
        "  page": "what-moved?to=2026-09-30",
        "What moved it between two versions, page": "what-moved?to=2026-09-30&compare=versions",
        "Failure themes at a million, page": f"themes?{MONTH}",
    }


def lists(projects):
    """Groups of like addresses. A rare value is that of one session in 10,000, and an absent one that of none."""
    rows = projects["million"]
    source, ids = rows["source"], [rows["session"] + dice.randrange(ORIGINALS * COPIES) for _ in range(10)]
    moments = [dice.uniform(workload.WINDOW_START, workload.WINDOW_END) for _ in range(5)]
    names = [f"s{dice.randrange(ORIGINALS)}c{dice.randrange(1, COPIES)}" for _ in range(5)]
    filters = {
        "all": [""],
        "deep pages": [f"cursor={moment}_1" for moment in moments],
        "deep pages of failures": [f"cursor={moment}_1&verdict=failure&source=source-1" for moment in moments],
        "a day's failures": [f"verdict=failure&from=2026-09-{day:02}&to=2026-09-{day:02}" for day in (1, 15, 30)],
        "one session": [f"session_id={name}" for name in names],
        "one user": [f"user_id=u{dice.randrange(ORIGINALS // 5):06}c{copy}" for copy in range(1, 6)],
        "a common learning": [f"learning={rows['learnings']['7']}"],
        "a rare learning": [f"learning={rows['learnings']['rare']}"],
        "a theme": [f"theme={rows['theme']}"],
    }
    for name in ("source", "version", "failure_type", "score"):
        filters |= {f"{value} {name}": [f"{name}={value}"] for value in ("rare", "absent")}
    others = "verdict=failure source=source-1&source=source-2 version=v1 escalated=1 corrections=5 holdout=1"
    others += " state=judged state=judge_error state=not_sampled state=incomplete state=active unfinished=1"
    others += " verdict=success&failure_type=wrong_tool source=source-1&version=v1"
    filters |= {query: [query] for query in others.split()}

    def words(low, high, count=1):
        return [f"q={'+'.join(dice.sample(WORDS[low:high], count))}" for _ in range(5)]

    searches = {
        "a common word": words(0, 30),
        "a middling word": words(30, 3_000),
        "a rare word": words(3_000, None),
        "two middling words": words(30, 3_000, 2),
        "three common words": words(0, 30, 3),
        "an id": [f"q={name}" for name in names],
        "no match": ["q=qqqqx"],
        "a word in failures": [f"{query}&verdict=failure" for query in words(30, 3_000)],
        "a common word in a rare source": [f"{query}&source=rare" for query in words(0, 30)],
    }

    def under(*paths, queries):
        return {label: [f"{path}?{one}" for path in paths for one in each] for label, each in queries.items()}

    held = {
        "held": [""],
        "a deep page": [f"cursor={ORIGINALS * COPIES}"],
        "a rare reason": ["reason=missing_output"],
    }
    tables = {
        "conversations/session": "project",
        "conversations/turn": "session__project",
        "conversations/message": "session__project",
        "conversations/sessionlearning": "session__project",
        "evaluation/verdict": "session__project",
        "evaluation/shadowcomparison": "project",
        "search/entry": "session__project",
    }
    admin = {f"records {query}": [f"/admin/streams/inboxrecord/?{query}"] for query in ("", "state__exact=7", "q=x")}
    for table, field in tables.items():
        queries = ["", "p=200", f"q={names[0]}", *(f"{field}__id__exact={each['id']}" for each in projects.values())]
        admin |= {f"{table} {query}": [f"/admin/{table}/?{query}"] for query in queries}
    return {
        "Session list": under("sessions", "/api/sessions", queries=filters),
        "Its count and filter menu": under("sessions/count", queries=filters) | {"menu": ["sessions/choices"]},
        "Search": under("sessions", "/api/sessions", queries=searches),
        "Transcript": {"page": [f"sessions/{id}" for id in ids], "API": [f"/api/sessions/{id}" for id in ids]},
        "Held list": under(f"sources/{source}/held", f"/api/data-sources/streams/{source}/held", queries=held),
        "Sources and their counts": {
            path: [path] for path in ("sources", f"sources/{source}", f"/api/data-sources/streams/{source}/status")
        },
        "Admin lists": admin,
    }


def shapes():
    with seeded("shapes") as (turnlight, facts):
        for name, (sizes, rest) in SHAPES.items():
            for size in sizes:
                count = rest.get("sessions", size)
                visitor, label = Visitor(turnlight, facts, f"{name}-{size}", count), f"{size:,} {name}"
                if name in ("words", "turns"):
                    session, label = visitor.rows["session"], f"{label} a {'reply' if name == 'words' else 'session'}"
                    yield visitor.page(f"{label}: transcript page", f"sessions/{session}")
                    yield visitor.page(f"{label}: whole transcript, API", f"/api/sessions/{session}")
                    yield visitor.page(f"{label}: session list", "sessions")
                    yield visitor.page(f"{label}: search", f"sessions?q={WORDS[300]}")
                else:
                    year = {"from_ts": workload.WINDOW_END - 365 * workload.DAY, "include_session_ids": False}
                    note = f"({', '.join(f'{n:,} {what}' for what, n in rest.items())})"
                    yield visitor.overview(f"{label}: overview", note, **year)
                    if sources := size if name == "sources" else rest.get("sources"):
                        sets = [{"label": str(n), "sources": [f"source-{n}"]} for n in range(sources)]
                        yield visitor.overview("  with a set for each source", note, source_sets=sets, **year)
                    yield visitor.dashboard(f"{label}: dashboard", note)
                    yield visitor.page(f"{label}: rules by lift", "learnings?range=all", note)
