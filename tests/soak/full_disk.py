"""A disk that really fills up, under SQLite and under PostgreSQL, and then has room again.

    mount -t tmpfs -o size=200m tmpfs FOLDER
    SMALL_DISK=FOLDER pytest -s tests/soak/full_disk.py

PostgreSQL keeps its write-ahead log elsewhere. With that on a full disk it stops, which `crashes` covers.
"""

import os
import shutil
import tempfile
from contextlib import ExitStack, suppress
from itertools import count
from pathlib import Path

import httpx2
import pytest

from tests.server import Turnlight, wait_for
from tests.soak.cluster import Cluster
from tests.soak.traffic import Publish, Push, Upload, stored
from tests.standins.model import ModelStandIn

FULL = "disk is full"


@pytest.fixture
def disk():
    root = Path(os.environ["SMALL_DISK"])
    assert shutil.disk_usage(root).total < 2**30, "SMALL_DISK is filled up, so it must be a small disk of its own"
    with tempfile.TemporaryDirectory(dir=root) as folder:
        yield Path(folder)


def fill(path):
    with suppress(OSError), path.open("ab", buffering=0) as ballast:
        while ballast.write(bytes(2**16)):
            pass


def signed_in(turnlight):
    browser = httpx2.Client(base_url=turnlight.url, trust_env=False, timeout=60)
    browser.get(turnlight.setup_link)
    form = {"username": "ana", "password": "correct horse battery"}
    assert post(browser, turnlight.setup_link, form).status_code == 302
    return browser


def post(browser, path, form):
    return browser.post(path, data=form | {"csrfmiddlewaretoken": browser.cookies["turnlight_csrf"]})


@pytest.mark.timeout(900)
@pytest.mark.parametrize("database", ["sqlite", "postgresql"])
def test_a_full_disk_is_named_acknowledges_nothing_falsely_and_passes(disk, tmp_path, database, monkeypatch):
    monkeypatch.delenv("DATABASE_URL", raising=False)
    with ExitStack() as stack:
        turnlight = Turnlight(disk / "home")
        turnlight.log = tmp_path / "server.log"
        if database == "postgresql":
            wal = stack.enter_context(tempfile.TemporaryDirectory())
            turnlight.env["DATABASE_URL"] = stack.enter_context(Cluster(disk, wal=wal)).url
        model = stack.enter_context(ModelStandIn())
        turnlight.env |= {"TURNLIGHT_JUDGE_URL": model.base_url, "TURNLIGHT_JUDGE_MODEL": model.name}
        turnlight.env["TURNLIGHT_QUIET_SECONDS"] = "0"
        api = stack.enter_context(turnlight).start().api()
        browser, ways = signed_in(turnlight), [way(api) for way in (Push, Upload, Publish)]

        fill(disk / "ballast")
        refused = {}
        for way in ways:
            # Files have some room left inside them, so the first requests may succeed.
            number, answer = next((n, one) for n in count(1) if not (one := way.send(api, n)).is_success)
            refused[way] = number
            assert (answer.status_code, FULL in answer.text, "Retry-After" in answer.headers) == (503, True, True)
        pages = (post(browser, "/projects/new", {"name": f"Project {number}"}) for number in range(500))
        page = next(page for page in pages if page.status_code != 302)
        assert (page.status_code, FULL in page.text) == (503, True)
        rows = tmp_path / "rows.jsonl"
        rows.write_text("".join(f'{{"session_id": "c{n}", "role": "user", "content": "Hi"}}\n' for n in range(9_000)))
        for command in (["import", rows, "--project", "Other"], ["backup", disk / "copy"]):
            done = turnlight.run(*command, check=False)
            print(done.stderr.strip())
            assert done.returncode == 1
            assert FULL in done.stderr or "No space left" in done.stderr
            assert "Traceback" not in done.stderr
        assert not list(disk.glob("copy*"))

        (disk / "ballast").unlink()
        expected = {}
        for way, number in refused.items():
            assert way.send(api, number).is_success
            expected |= way.expected(range(number + 1))
        wait_for(lambda: [bool(one["verdict"]) for one in turnlight.export()] == [True] * len(expected), timeout=200)
        assert stored(turnlight) == expected
        log = turnlight.log.read_text()
        assert 'File "' not in log, log[-3000:]

        turnlight.stop()
        turnlight.run("backup", tmp_path / "copy")
        fill(disk / "ballast")
        assert FULL in turnlight.run("restore", "--replace", tmp_path / "copy", check=False).stderr
        (disk / "ballast").unlink()
        assert stored(turnlight) == expected
        print(f"{database}: refused from requests {list(refused.values())}; {len(log.splitlines())} log lines")
