import errno
import json
import logging
from io import StringIO

import pytest
from django.template import Template
from django.test import Client
from prometheus_client.parser import text_string_to_metric_families

from apps.core.background import run_due_work
from apps.operations import metrics
from apps.projects.services import create_key, first_account_token
from config.logs import JsonFormatter, QuietOutages, TextFormatter
from tests.llm.conftest import use
from tests.sources import Source, mapping, row


def scrape(client):
    response = client.get("/metrics", headers={"Authorization": "Bearer scraper"})
    samples = (one for family in text_string_to_metric_families(response.text) for one in family.samples)
    return {(one.name.removeprefix("turnlight_"), *one.labels.values()): one.value for one in samples}


def test_metrics_are_for_the_operators_token_alone(portal, project, settings):
    assert portal.get("/metrics", headers={"Authorization": "Bearer "}).status_code == 404

    settings.TURNLIGHT_METRICS_TOKEN = "scraper"
    for token in ("", "scrape", create_key(project, name="Key")):
        assert portal.get("/metrics", headers={"Authorization": f"Bearer {token}"}).status_code == 401
    assert scrape(portal)["workers",] == 0


def test_metrics_follow_records_from_arrival_to_verdict(api, client, project, model, allow, settings, monkeypatch):
    settings.TURNLIGHT_METRICS_TOKEN = "scraper"
    source = Source(api)
    source.upload([row("a"), row("b", session="s2"), row("c", session=None)])
    source.activate(mapping(), work=False)
    labels = (project.slug, source.stream["id"])
    assert scrape(client)["source_records_pending", *labels] == 3
    with monkeypatch.context() as patch:
        patch.setattr(metrics, "MOST_COUNTED", 2)
        assert scrape(client)["source_records_pending", *labels] == 2

    source.work()
    figures = scrape(client)
    names = ("active", "messages", "records_pending", "records_held")
    assert [figures[f"source_{name}", *labels] for name in names] == [1, 4, 0, 1]
    assert figures["sessions_waiting", project.slug] == 2
    assert ("source_last_read_timestamp_seconds", *labels) not in figures

    use(project, allow(model))
    run_due_work()
    figures = scrape(client)
    assert figures["sessions_waiting", project.slug] == 0
    assert sum(value for key, value in figures.items() if key[0] == "model_calls_total") == len(model.calls)
    assert sum(value for key, value in figures.items() if key[0].endswith("_tokens_total")) == model.tokens
    assert figures["database_bytes",] > 100_000


@pytest.fixture
def logged():
    """What is logged during the test, as JSON and as text."""
    handlers = [logging.StreamHandler(StringIO()) for _ in range(2)]
    for handler, formatter in zip(handlers, (JsonFormatter(), TextFormatter()), strict=True):
        handler.setFormatter(formatter)
        logging.root.addHandler(handler)
    yield lambda: (
        [json.loads(line) for line in handlers[0].stream.getvalue().splitlines()],
        handlers[1].stream.getvalue(),
    )
    for handler in handlers:
        logging.root.removeHandler(handler)


def test_logs_name_routes_and_errors_but_no_link_and_no_text(db, logged, caplog, monkeypatch):
    def fail_once(*arguments, **options):
        monkeypatch.undo()
        try:
            int(said)
        except ValueError as error:
            raise KeyError(said) from error

    said, token = "my card is 4111", first_account_token()
    caplog.set_level(logging.INFO, "apps")
    client = Client(enforce_csrf_checks=True, raise_request_exception=False)

    assert client.post(f"/setup/{token}?q=4111").status_code == 403
    assert client.get(f"/setup/{token}/é").status_code == 404
    monkeypatch.setattr(Template, "render", fail_once)
    assert client.get(f"/setup/{token}").status_code == 500

    lines, text = logged()
    assert not [secret for secret in (token, "card is", "q=4111") if secret in text + json.dumps(lines)]
    answered = [(one["method"], one["route"], one["status"]) for one in lines if "ms" in one]
    assert answered == [("POST", "/setup/<str:token>", 403), ("GET", None, 404), ("GET", "/setup/<str:token>", 500)]
    [fault] = [one for one in lines if "error" in one]
    assert (fault["level"], fault["error"]) == ("ERROR", "KeyError")
    assert "int(said)\n    ~~~^^^^^^\nValueError\nwhich led to" in fault["traceback"]
    assert fault["traceback"] in text


def test_an_outage_is_logged_now_and_then_but_a_fault_every_time(clock):
    def passes(error):
        return quiet.filter(logging.makeLogRecord({"exc_info": (type(error), error, None)}))

    quiet, full = QuietOutages(), OSError(errno.ENOSPC, "No space left on device")

    assert [passes(error) for error in (full, full, KeyError(), KeyError())] == [True, False, True, True]
    clock.shift(11)
    assert passes(full)
