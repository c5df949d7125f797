"""Whatever is sent to a route, the answer is a result or a refusal in the API's own form."""

from apps.core.times import MINUTE
from tests.sources import Source, add_turn, mapping

ODD_NUMBERS = [2**31, 2**63, 10**400, 1e308, -1e308, 1e-320]
ODD_TEXTS = ["\0", "\ud83d", "9" * 99, "²", "-1"]


def test_odd_values_and_wrong_methods_never_cause_a_fault(api, braintrust, now):
    add_turn(braintrust, "a", now - MINUTE)
    add_turn(braintrust, "b", now - MINUTE, output=None)
    running, draft = (
        Source(api, braintrust.connection_body).activate(mapping()),
        Source(api, braintrust.connection_body),
    )
    held, revision = running.held()[0]["id"], draft.validate(mapping())
    sample = {"sample_id": draft.sample()["id"], "expected_revision": revision}
    history = {"revision": 1, "history_start": now - MINUTE, "history_end": now}
    retry = {"revision": 2, "mapping_revision": 1, "record_ids": [held]}
    routes = [
        ("PUT", f"{draft.path}/history-draft", history),
        ("POST", f"{draft.path}/preview", sample),
        ("POST", f"{draft.path}/mapping/validate", sample | {"sample_digest": "0" * 64}),
        ("POST", f"{draft.path}/mapping/upgrade", {"expected_revision": 9}),
        ("POST", f"{draft.path}/activate", history | {"mapping_revision": 9, "operation_key": "k"}),
        ("PUT", f"{draft.connection_path}/stream", {"revision": 2, "external_project_id": "none"}),
        ("POST", f"{running.path}/retry-preview", retry),
        ("POST", f"{running.path}/retry", retry | {"preview_digest": "x"}),
        ("POST", f"{running.path}/retry-all", {"revision": 2, "reason": "x"}),
        ("PUT", f"{running.path}/active-mapping", {"revision": 2, "mapping_revision": 9}),
        ("PUT", f"{running.path}/backfill-limit", {"revision": 2, "message_limit": 1}),
        ("DELETE", running.connection_path, {"revision": 2, "lifecycle_revision": 9}),
    ]
    requests = [("PATCH", path, body) for _, path, body in routes]
    for method, path, body in routes:
        for name, value in body.items():
            odd = {int: ODD_NUMBERS, str: ODD_TEXTS, list: [[text] for text in ODD_TEXTS]}[type(value)]
            requests += [(method, path, body | {name: one}) for one in odd]
    for text in ("%00", "%ED%A0%BD", "9" * 5000, "-1", "1e3"):
        requests += [("GET", f"{running.path}/held?{name}={text}", None) for name in ("reason", "cursor", "limit")]
    for start in ("0001-01-01T00:00:00+23:59", "1970-01-01T00:00:00Z"):
        for end in ("9999-12-31T23:59:59-23:59", "1970-01-01T00:00:00.000001Z"):
            window = {"start": start, "end": end}
            requests.append(("POST", f"{draft.path}/samples", {"revision": 1, "sample_window": window}))

    for request in requests:
        response = running.send(*request)
        assert response.status_code < 300 or response.json()["detail"]["code"], request
        assert response.status_code < 500, request
    running.work()
