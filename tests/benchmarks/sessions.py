"""The sessions list, its search and a transcript, as whole pages rendered in this process.

python -m tests.benchmarks.sessions [SESSIONS [DAYS]]

Set TURNLIGHT_HOME to a scratch folder, and DATABASE_URL to an empty database for PostgreSQL. A second run there
reuses the sessions.
"""

import os
import random
import statistics
import sys
import time
from itertools import accumulate
from pathlib import Path

import django

if "TURNLIGHT_HOME" not in os.environ:
    sys.exit(__doc__)
os.environ["DJANGO_SETTINGS_MODULE"] = "config.settings"
django.setup()

from django.contrib.auth.models import User  # noqa: E402
from django.db import connection  # noqa: E402
from django.test import Client  # noqa: E402

from apps.conversations.admission import admit  # noqa: E402
from apps.core.commands import prepare_database  # noqa: E402
from apps.core.times import DAY, to_iso  # noqa: E402
from apps.evaluation.figures.rollups import refresh_rollups  # noqa: E402
from apps.evaluation.outcomes.reported import report_outcomes  # noqa: E402
from apps.projects.services import ensure_project  # noqa: E402
from apps.search.indexing import due_indexers, index_changes  # noqa: E402
from tests.evaluation.data import MONDAY, store, turn  # noqa: E402

draw = random.Random(1)
WORDS = ["".join(draw.choices("abcdefghijklmnoprstuw", k=draw.randint(4, 9))) for _ in range(30_000)]
ZIPF = list(accumulate(1 / rank for rank in range(1, len(WORDS) + 1)))
HAN = [chr(0x4E00 + number) for number in range(1_500)]


def text(words):
    return " ".join(draw.choices(WORDS, cum_weights=ZIPF, k=words))


def fill(project, size, days):
    """A session has a question of 15 words and an answer of 45. One in 50 is Chinese, and one in 5 has an outcome."""
    for first in range(0, size, 5_000):
        turns = []
        for number in range(first, min(size, first + 5_000)):
            question = text(14) if number % 50 else "".join(draw.choices(HAN, cum_weights=ZIPF[:1_500], k=30))
            answer = text(45) + (" outage" if number < size / 50 else "")
            at, source = MONDAY + number * days * DAY / size, "rare" if number == 7 else f"source-{number % 4}"
            turns.append(
                turn(f"s-{number}", at, f"{question} FW-{number}", answer, user=f"u{number // 3}", source=source)
            )
        admit(project.pk, turns)
        report_outcomes(
            project.pk, [{"session_id": t.session_id, "is_success": draw.random() < 0.8} for t in turns[::5]]
        )
    store(project, *(turn("long", MONDAY + number, text(15), text(45)) for number in range(2_000)))
    refresh_rollups(project.pk)
    started = time.perf_counter()
    while due := due_indexers():
        index_changes(due[0])
    print(f"indexed {size / (time.perf_counter() - started):,.0f} sessions a second")
    if connection.vendor == "postgresql":
        connection.cursor().execute("VACUUM ANALYZE")


def cpu_seconds():
    """Of this process and, on Linux, of a PostgreSQL server on the same machine."""
    backend = connection.vendor == "postgresql" and Path(f"/proc/{connection.connection.info.backend_pid}/schedstat")
    return time.process_time() + (int(backend.read_text().split()[0]) / 1e9 if backend and backend.exists() else 0)


def report(client, name, urls):
    client.get(urls[0])
    wall, cpu = [], []
    for url in urls:
        started, spent = time.perf_counter(), cpu_seconds()
        assert client.get(url).status_code == 200, url
        wall.append((time.perf_counter() - started) * 1_000)
        cpu.append((cpu_seconds() - spent) * 1_000)
    wall_p95, cpu_p95 = (statistics.quantiles(times, n=20, method="inclusive")[-1] for times in (wall, cpu))
    print(f"{name:38} median {statistics.median(wall):4.0f} ms  p95 {wall_p95:4.0f} ms  CPU p95 {cpu_p95:4.0f} ms")


def main(size=100_000, days=90):
    prepare_database()
    project = ensure_project("Benchmark")
    if not project.sessions.exists():
        fill(project, size, days)
    client = Client(HTTP_HOST="localhost")
    client.force_login(User.objects.get_or_create(username="benchmark", is_superuser=True, is_staff=True)[0])
    base, pick = f"/p/{project.slug}/sessions", random.Random()
    long = project.sessions.identified_by(session_id="long").get().pk

    def words(low, high, count=1):
        return [f"{base}?q={'+'.join(pick.sample(WORDS[low:high], count))}" for _ in range(20)]

    moments = [MONDAY + pick.random() * days * DAY for _ in range(20)]
    for name, urls in {
        "list": [base] * 20,
        "list, any later page": [f"{base}?cursor={moment}_1" for moment in moments],
        "list, a day's failures": [
            f"{base}?verdict=failure&from={(day := to_iso(at)[:10])}&to={day}" for at in moments
        ],
        "list, a source with one old session": [f"{base}?source=rare"] * 5,
        "list, one user": [f"{base}?user_id=u{pick.randrange(size // 3)}" for _ in range(5)],
        "count of failures": [f"{base}/count?verdict=failure"] * 5,
        "search, common word": words(0, 30),
        "search, middling word": words(30, 3_000),
        "search, rare word": words(3_000, None),
        "search, two middling words": words(30, 3_000, 2),
        "search, three common words": words(0, 100, 3),
        "search, an id": [f"{base}?q=FW-{pick.randrange(size)}" for _ in range(20)],
        "search, two Chinese characters": [f"{base}?q={''.join(pick.sample(HAN[:100], 2))}" for _ in range(20)],
        "search, a word of the oldest days": [f"{base}?q=outage"] * 20,
        "search, no match": [f"{base}?q=qqqq{number}x" for number in range(20)],
        "search, middling word in failures": [f"{url}&verdict=failure" for url in words(30, 3_000)],
        "transcript": [f"{base}/{pick.randrange(1, size)}" for _ in range(20)],
        "transcript of 2,000 turns": [f"{base}/{long}"] * 20,
    }.items():
        report(client, name, urls)


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
