"""Schemathesis against a real server that has one of everything."""

import json
import os
import subprocess
import sys
import time
from pathlib import Path
from urllib.parse import urlsplit

from tests.mappings.test_suggest import answer as suggestion
from tests.server import wait_for
from tests.sources import Source, add_turn, mapping, row
from tests.standins.braintrust import BraintrustStandIn
from tests.standins.model import ModelStandIn, plainest

HERE = Path(__file__).resolve().parent
CHECKS = "not_a_server_error,status_code_conformance,content_type_conformance,response_schema_conformance"


def fuzz(turnlight, *options):
    """Fails on any finding. Returns how often each operation answered with each status."""
    with BraintrustStandIn() as provider, ModelStandIn(_answer) as model:
        ports = (urlsplit(url).port for url in (provider.url, model.url, turnlight.url))
        turnlight.env |= {
            "TURNLIGHT_JUDGE_URL": model.base_url,
            "TURNLIGHT_JUDGE_MODEL": model.name,
            "TURNLIGHT_QUIET_SECONDS": "0",
            "TURNLIGHT_ALLOWED_PRIVATE_HOSTS": provider.host,
            # The hooks replace the addresses that they know of. This catches one in a field that they do not.
            "PYTHONPATH": str(HERE / "offline"),
            "ONLY_PORTS": ",".join(map(str, ports)),
        }
        with turnlight.start().api() as api:
            scene = {"url": turnlight.url, "key": api.headers["Authorization"], **_populate(api, provider)}
        command = [sys.executable, "-m", "schemathesis.cli", "run", f"{turnlight.url}/api/schema", "--checks", CHECKS]
        command += ["--header", f"Authorization: {scene['key']}", "--generation-with-security-parameters", "false"]
        command += ["--suppress-health-check", "all", "--generation-database", "none"]
        command += ["--warnings", "off", "--no-color", *options]
        hooks = {"SCHEMATHESIS_HOOKS": str(HERE / "api_fuzz_hooks.py"), "SCENE": json.dumps(scene)}
        done = subprocess.run(command, cwd=turnlight.home, env=os.environ | hooks, capture_output=True, text=True)
    log = turnlight.log.read_text()
    faults = [line for line in log.splitlines() if "Traceback" in line or "Tried to reach" in line]
    assert done.returncode == 0 and not faults, done.stdout + done.stderr + log[-20_000:]
    return json.loads((turnlight.home / "answers.json").read_text())


def _answer(call):
    """A model that fails is a 503, which would count as a finding."""
    return suggestion() if "rules" in call.fields else plainest(call.schema)


def _populate(api, provider):
    now = int(time.time())
    for number in range(12):
        add_turn(provider, f"t{number}", now - 3_600 + number, session=f"s{number % 6}")
    add_turn(provider, "held", now - 3_000, user=None)
    pulled = Source(api, provider.connection_body).activate(mapping(), history_start=now - 7_200)
    file = Source(api)
    file.upload([row("a", session="f"), row("b", metadata={})])
    file.activate(mapping())
    draft = Source(api, provider.connection_body)
    draft.validate(mapping())
    wait_for(lambda: pulled.held() and file.held() and api.get("/api/sessions?verdict=success").json()["results"])
    return {"provider": provider.connection_body, "streams": [each.stream["id"] for each in (pulled, file, draft)]}
