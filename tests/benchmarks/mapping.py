"""Times the mapping engine, previews and proposals. Run with `python -m tests.benchmarks.mapping`."""

import os
import time
from statistics import median

import django

os.environ.setdefault("DJANGO_SETTINGS_MODULE", "tests.settings")
django.setup()

from apps.connections.providers.records import score_record  # noqa: E402
from apps.mappings.engine.preview import preview  # noqa: E402
from apps.mappings.engine.propose import propose  # noqa: E402
from apps.mappings.engine.run import map_records  # noqa: E402
from tests.mappings.engine import helpers  # noqa: E402
from tests.mappings.engine.helpers import NOW, agent, mapping, rule, span, traces_of, turn, user, where  # noqa: E402


def milliseconds(work, repeats=5):
    """The median CPU time."""
    times = []
    for _ in range(repeats):
        start = time.process_time()
        work()
        times.append(time.process_time() - start)
    return median(times) * 1000


def import_rate(label, compiled, records, *, page=None):
    def work():
        for records_of_page, traces in pages:
            outcomes = map_records(compiled, records_of_page, traces, earlier=lambda keys: {}, now=NOW, final=True)
            assert any(outcome.turn for outcome in outcomes)

    size = page or len(records)
    slices = (records[start : start + size] for start in range(0, len(records), size))
    pages = [(helpers.selected(part), traces_of(part)) for part in slices]
    elapsed = milliseconds(work, 3)
    print(f"{label:<52}{elapsed:8.0f} ms{len(records) / elapsed * 1000:10,.0f} records/s")


def simple_records(count):
    learnings = {"retrieved_learnings": [{"kind": "agent_playbook", "learning_id": "7"}]}
    labels = {"agent_version": "v2", "environment": "web", "reflexio": learnings}
    texts = {"input": "Where is it? " * 23, "output": "On its way. " * 80}
    return [turn(f"t{n}", at=n, metadata={"session_id": f"s{n // 3}", **labels}, **texts) for n in range(count)]


def session_trace(turns, *, steps):
    records = [span("root", name="conversation", metadata=helpers.IDS)]
    for n in range(turns):
        records.append(span(f"t{n}", parent="root", at=n, input=f"Question {n}?", output=f"Answer {n}."))
        records.append(score_record(id=str(n), trace_id="root", span_id=f"t{n}", name="good", value=1, created=None))
        for step in range(steps):
            kind = "tool" if step % 2 else "llm"
            texts = {"input": [user(f"Question {n}?")], "output": agent(f"Answer {n}.")}
            records.append(span(f"t{n}.{step}", parent=f"t{n}", trace="root", at=n, name=kind, type=kind, **texts))
    return records


def wide_sample():
    """The largest sample: 50 traces of 100 spans, in which only the model calls have text."""
    history = [message for n in range(10) for message in (user(f"Question {n}? " * 10), agent(f"Answer {n}. " * 50))]
    records = []
    for n in range(50):
        records.append(span(f"r{n}", name="request", metadata={"user_id": f"u{n}", "session_id": f"s{n}"}))
        for step in range(99):
            fields = {"name": f"step {chr(97 + step % 20)}", "metadata": {f"key{k}": f"v{k}" for k in range(30)}}
            if step % 10 == 8:
                answer = agent(f"Final answer {n}.") if step == 98 else agent("", tool_calls=[{"name": "search"}])
                fields |= {"name": "chat", "type": "llm", "input": [*history, user(f"Help me {n}")], "output": answer}
            records.append(span(f"r{n}.{step}", parent=f"r{n}", at=step, **fields))
    return records


def sample_times(records):
    sample, traces = helpers.roots_first(records)
    _, compiled = helpers.proposed(records, sample)
    return (
        milliseconds(lambda: propose(sample, traces), 3),
        milliseconds(lambda: preview(compiled, sample, traces, now=NOW)),
        milliseconds(lambda: preview(mapping(), sample, traces, now=NOW)),
    )


def main():
    import_rate("Default pointers, pages of 1,000", mapping(), simple_records(50_000), page=1000)
    on_root = {name: {"scope": "root", "path": f"/metadata/{name}_id"} for name in ("user", "session")}
    by_name = mapping(rule(on_root, when=[where("/span_attributes/name", "turn")]), unmatched="excluded")
    for turns, steps in ((200, 10), (2_000, 10), (8_000, 10)):
        records = session_trace(turns, steps=steps)
        import_rate(f"One trace of {turns:,} turns and {len(records):,} spans", by_name, records)
    every = [helpers.recording(case)[0] for case in helpers.CASES]
    pages = [(helpers.proposed(records)[1], helpers.copies(records, 20)) for records in every]
    elapsed = milliseconds(lambda: [helpers.run(compiled, records) for compiled, records in pages], 3)
    rate = sum(len(records) for _, records in pages) / elapsed * 1000
    print(f"{'Every recording, 20 times over':<52}{elapsed:8.0f} ms{rate:10,.0f} records/s")

    print(f"\n{'A sample of 50 records, in ms':<52}{'propose':>8}{'preview':>9}{'with the default mapping':>26}")
    recorded = [sample_times(helpers.copies(records, 5)) for records in every]
    rows = {
        "Default pointers": sample_times(simple_records(50)),
        "Recordings, median": map(median, zip(*recorded, strict=True)),
        "Recordings, worst": map(max, zip(*recorded, strict=True)),
        "50 traces of 100 spans": sample_times(wide_sample()),
    }
    for label, (proposing, previewing, unmapped) in rows.items():
        print(f"{label:<52}{proposing:8.1f}{previewing:9.1f}{unmapped:26.1f}")


if __name__ == "__main__":
    main()
