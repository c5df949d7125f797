"""Schemathesis's hooks: they point generated requests at things that exist, and every address at a stand-in."""

import atexit
import json
import os
import random
import time
import zlib
from collections import Counter, defaultdict
from pathlib import Path

import httpx2
import schemathesis

SCENE = json.loads(os.environ["SCENE"])
STAND_IN = SCENE["provider"]["base_url"]
SOURCES = "/api/data-sources"
AIMED_SHARE = 0.9

api = httpx2.Client(base_url=SCENE["url"], headers={"Authorization": SCENE["key"]}, trust_env=False, timeout=60)
answers = defaultdict(Counter)
atexit.register(lambda: Path("answers.json").write_text(json.dumps(answers)))


@schemathesis.hook
def before_call(context, case, kwargs):
    # Seeded by the request, so that one which is sent again is aimed alike.
    rng = random.Random(zlib.crc32(ascii((case.path_parameters, case.query, case.body)).encode()))
    if rng.random() < AIMED_SHARE:
        real = _real_values(case, rng)
        for part in (case.path_parameters, case.body):
            if isinstance(part, dict):
                part.update({key: real[key] for key in part if key in real and type(part[key]) is type(real[key])})
    if isinstance(body := case.body, dict):
        _keep_on_loopback(case.path, body, rng)


@schemathesis.hook
def after_call(context, case, response):
    if case.method.upper() == case.operation.method.upper():
        answers[case.operation.label][response.status_code] += 1


def _keep_on_loopback(path, body, rng):
    pulled = path.endswith(("/connections", "/credentials")) and body.get("provider") not in ("file", "otel")
    if pulled or "base_url" in body:
        body["base_url"] = STAND_IN
    if "address" in body:
        name = f"n{rng.randrange(10**6)}"
        body["address"] = f"{name}@example.com" if body.get("type") == "email" else f"{STAND_IN}/{name}"


def _real_values(case, rng):
    path, now = case.path, int(time.time())
    if path.startswith(SOURCES):
        return _of_a_source(case, rng)
    if "/erasures" in path:
        return _of_an_erasure(path, rng)
    session = rng.choice(_get("/api/sessions")["results"] or [{"id": 0}])
    real = {key: session.get(key) for key in ("id", "session_id", "user_id", "agent_version")}
    real |= {"id": str(session["id"]), "session": session["id"], "reviewer": "ana"}
    if rng.random() < 0.5:
        real |= {"from_ts": now - 400 * 86_400, "to_ts": now}
    if "/channels/{id}" in path:
        api.post("/api/alerts/channels", json={"type": "webhook", "address": f"{STAND_IN}/hook"})
        real["id"] = str(rng.choice(_get("/api/alerts/channels")["channels"])["id"])
    elif "/labels/{id}" in path:
        api.post("/api/reviews/labels", json={"reviewer": "ana", "session": session["id"], "answer": "success"})
        real["id"] = str(rng.choice(_get("/api/reviews/labels")["results"] or [{"label_id": 0}])["label_id"])
    elif "{job_id}" in path:
        job = api.post("/api/evaluations/regenerate", json={"from_ts": now - 86_400, "to_ts": now})
        real["job_id"] = job.json().get("job_id")
    return real


def _of_an_erasure(path, rng):
    """Someone spare, since the other operations need the scene's sessions."""
    ids = dict.fromkeys(("user_id", "session_id"), f"spare-{rng.randrange(3)}")
    api.post("/api/publish_interaction", json=ids | {"interaction_data_list": [{"role": "User", "content": "Hi"}]})
    return {"id": str(api.post("/api/privacy/erasures", json=ids).json()["id"])} if "{id}" in path else ids


def _of_a_source(case, rng):
    path, listing = case.path, _get(SOURCES)
    if case.operation.method.upper() == "DELETE":
        return {"id": api.post(f"{SOURCES}/connections", json={"name": "Spare", "provider": "file"}).json().get("id")}
    stream = rng.choice([each for each in listing["streams"] if each["id"] in SCENE["streams"]])
    connection = next(each for each in listing["connections"] if each["id"] == stream["connection_id"])
    base = f"{SOURCES}/streams/{stream['id']}"
    status = _get(f"{base}/status")
    real = {"lifecycle_revision": status["revision"], "stream_revision": stream["revision"]}
    if "/connections" in path:
        real |= {"id": connection["id"], "revision": connection["revision"], "api_key": SCENE["provider"]["api_key"]}
        return real | {"external_project_id": stream["external_project_id"]}
    of_stream = path.endswith(("/activate", "/history-draft", "/samples"))
    mapping, held = _get(f"{base}/mapping"), [each["id"] for each in _get(f"{base}/held").get("records", ())]
    real |= {
        "id": stream["id"],
        "revision": stream["revision"] if of_stream else status["revision"],
        "expected_revision": mapping["revision"],
        "mapping_revision": mapping["validated_revision"],
        "record_id": str(held[0]) if held else None,
        "record_ids": held,
    }
    if any(word in path for word in ("/mapping/", "/preview", "/samples/{id}")):
        real["sample_id"] = _sample(base, stream, listing["samples"])
        choice = {key: real[key] for key in ("sample_id", "expected_revision")}
        real["sample_digest"] = api.post(f"{base}/preview", json=choice).json().get("sample_digest")
        real["id"] = real["sample_id"] if "/samples/" in path else real["id"]
    return real


def _sample(base, stream, samples):
    sample = next((each for each in samples if each["stream_id"] == stream["id"]), None)
    sample = sample or api.post(f"{base}/samples", json={"revision": stream["revision"]}).json()
    return sample.get("id")


def _get(path):
    return api.get(path).json()
