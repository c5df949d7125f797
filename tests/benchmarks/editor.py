"""The mapping editor's round trip from an edit to its preview, in Chromium against the real server.

python -m tests.benchmarks.editor
"""

import json
import random
import shutil
import statistics
import tempfile
from pathlib import Path

from playwright.sync_api import sync_playwright

from tests.benchmarks.meter import Meter
from tests.e2e.checks import create_account
from tests.server import Turnlight

WORDS = ["order", "refund", "the", "delivery", "please", "check", "account", "is", "late", "17"]
EDITS = 40
RECORDING = Path(__file__).parents[1] / "data/traces/langsmith-langgraph"
ROUND_TRIP = """() => new Promise((done) => {
  const form = document.getElementById("editor"), start = performance.now();
  form.addEventListener("htmx:afterRequest", () => done(performance.now() - start), { once: true });
  document.getElementById("rules.0.fields.source.path").value += "/a";
  htmx.trigger(form, "refresh");
})"""


def row(id, number, **fields):
    ids = {"id": id, "span_id": id, "root_span_id": f"t{number}"}
    times = {"created": f"2026-03-01T10:{number:02}:00Z", "metrics": {"end": 1_772_400_000}}
    return ids | times | {"metadata": {"user_id": f"u{number // 10}", "session_id": f"s{number // 5}"}, **fields}


def large_traces():
    """Each has a history of 41 messages and 20 tool spans, in about 250 kB."""
    draw = random.Random(1)

    def text(words):
        return " ".join(draw.choices(WORDS, k=words))

    for number in range(50):
        id = f"t{number}"
        history = [{"role": ("user", "assistant")[place % 2], "content": text(150)} for place in range(41)]
        yield row(id, number, span_attributes={"name": "turn"}, input=json.dumps(history), output=text(100))
        step = {"span_parents": [id], "span_attributes": {"name": "search", "type": "tool"}}
        yield from (row(f"{id}-{place}", number, output=text(1_500), **step) for place in range(20))


def main():
    with tempfile.TemporaryDirectory() as folder, Turnlight(folder) as turnlight, sync_playwright() as playwright:
        large = Path(folder, "large.jsonl")
        large.write_text("\n".join(map(json.dumps, large_traces())))
        files = [next(path for path in RECORDING.iterdir() if path.name != "expected.json"), large]
        for file in files:
            turnlight.run("import", file)
        page = playwright.chromium.launch(executable_path=shutil.which("chromium")).new_page()
        create_account(page, turnlight.start())
        project = "/".join(page.url.split("/")[:5])
        for id, file in enumerate(files, 1):
            page.goto(f"{project}/sources/{id}/editor")
            page.evaluate(ROUND_TRIP)
            with Meter(turnlight) as meter:
                median = statistics.median(page.evaluate(ROUND_TRIP) for _ in range(EDITS))
            cpu = meter.cpu_seconds / EDITS * 1_000
            print(f"{file.stat().st_size / 1e6:5.2f} MB of traces: median {median:.0f} ms, server CPU {cpu:.0f} ms")


if __name__ == "__main__":
    main()
