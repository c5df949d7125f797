"""What masking costs and what it hides: `python -m tests.benchmarks.masking`."""

import json
import re
import statistics
import time
from collections import Counter
from pathlib import Path

from apps.llm.masking import mask
from tests.benchmarks.rig import Figure

DATA = Path(__file__).resolve().parents[3] / "shared" / "data"
HOSTILE = (
    *("1", "1 ", "4111 ", "+1", "(1)", "415-555-0132 ", "1234567 x ", "call 1234567 ", "phone? 123456789 x", "a", "a@"),
    *("a@a.", "a@aa.aa ", "@", "\\", "\\n", "\\u0041", "%40", "sk-", "eyJ", "eyJaaaaaaaaaaaaa.", "token", "token:"),
    *(
        "pwd=",
        'pwd":"',
        "bearer ",
        "bearer basic ",
        "://a:",
        "-----BEGIN PRIVATE KEY-----",
        "-----END PRIVATE KEY-----",
    ),
)


def seconds(text):
    started = time.process_time()
    mask(text)
    return time.process_time() - started


def figures():
    for path in sorted(DATA.glob("labelled/*-sessions.jsonl")):
        sessions = [json.loads(line)["messages"] for line in path.open()]
        texts = ["\n".join(json.dumps(message, ensure_ascii=False) for message in each) for each in sessions]
        size = f"{statistics.median(map(len, texts)):,.0f} characters"
        yield Figure(f"Median of {path.stem}", statistics.median(map(seconds, texts)) * 1e6, "CPU µs", size)
    for folder in ("labelled", "exports", "traces"):
        text = "\n".join(path.read_text() for path in (DATA / folder).rglob("*.json*"))
        kinds = Counter(re.findall(r"\[([A-Z]+)_\d+\]", mask(text)))
        yield Figure(f"Values hidden in {folder}", kinds.total(), "values", f"{len(text):,} characters: {dict(kinds)}")
    costs = {unit: [seconds(unit * (size // len(unit))) for size in (50_000, 200_000)] for unit in HOSTILE}
    for unit, (small, large) in sorted(costs.items(), key=lambda item: -item[1][1])[:3]:
        yield Figure(f"200,000 characters of {unit!r}", large * 1e3, "CPU ms", f"{large / small:.1f} times 50,000")


if __name__ == "__main__":
    print(*figures(), sep="\n")
